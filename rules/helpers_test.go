package rules

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/assay/assay/schemas"
)

var testNow = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)

// columnsOf reads "id:BIGINT NOT NULL, name:STRING".
func columnsOf(t testing.TB, ddl string) []schemas.Field {
	t.Helper()
	typ, _, err := schemas.ParseType("STRUCT<" + ddl + ">")
	if err != nil {
		t.Fatal(err)
	}
	return typ.Fields
}

func compile(t testing.TB, spec Spec) *Ruleset {
	t.Helper()
	rs, problems := Compile(spec)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return rs
}

func judgeOf(t testing.TB, spec Spec) *Judge {
	t.Helper()
	return compile(t, spec).NewJudge(Options{})
}

func verdictOn(t testing.TB, j *Judge, r *Record) *Verdict {
	t.Helper()
	v, err := j.Judge(t.Context(), r, testNow)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func record(text string) *Record { return &Record{Value: []byte(text)} }

// outcome is "route rule:outcome ...".
func outcome(v *Verdict) string {
	text := v.Route.String()
	for _, violation := range v.Violations() {
		text += " " + violation.Rule + ":" + violation.Outcome.String()
	}
	return text
}

func messages(v *Verdict) string {
	var list []string
	for _, violation := range v.Violations() {
		list = append(list, violation.Message)
	}
	return strings.Join(list, " | ")
}

// example is a record and its verdict. An empty value means untouched, and an
// empty message is not checked.
type example struct{ record, outcome, value, message string }

// expect judges each record twice, since a Judge learns from those before.
func expect(t *testing.T, j *Judge, examples ...example) {
	t.Helper()
	for _, e := range slices.Repeat(examples, 2) {
		r := record(e.record)
		v := verdictOn(t, j, r)
		if got := outcome(v); got != e.outcome {
			t.Errorf("%s: got %s (%s), want %s", e.record, got, messages(v), e.outcome)
		}
		if v.Changed != (e.value != "") || v.Changed && string(v.Value) != e.value || !v.Changed && string(v.Value) != e.record {
			t.Errorf("%s: changed is %t, and the value\n%s, want\n%s", e.record, v.Changed, v.Value, e.value)
		}
		if got := messages(v); e.message != "" && got != e.message {
			t.Errorf("%s: the message is\n%s, want\n%s", e.record, got, e.message)
		}
		if string(r.Value) != e.record {
			t.Errorf("%s: the original became %s", e.record, r.Value)
		}
	}
}

func mustParse(t testing.TB, text string) schemas.Value {
	t.Helper()
	v, err := schemas.ParseJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}
