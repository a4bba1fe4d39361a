package rules

import (
	"fmt"
	"strings"
	"testing"

	"github.com/assay/assay/schemas"
)

const peopleColumns = "id:BIGINT NOT NULL, age:INT, home:STRUCT<city:STRING NOT NULL,floor:INT>, pets:ARRAY<STRUCT<name:STRING>>"

func TestEnforcementListsEveryDifference(t *testing.T) {
	const refused = "quarantine _schema:error"
	expect(t, judgeOf(t, Spec{Columns: columnsOf(t, peopleColumns), Rules: []Rule{{Name: "r", SQL: "id > 0"}}}),
		example{record: `{"id":1,"age":null,"home":{"city":"Oslo"},"pets":[{},null]}`, outcome: "silver"},
		example{record: `{"id":null}`, outcome: refused, message: "id: expected BIGINT NOT NULL, found NULL"},
		example{record: `{"id":"1"}`, outcome: refused, message: "id: expected BIGINT, found STRING '1'"},
		example{record: `{"id":1,"ID":2}`, outcome: refused, message: "ID: the schema spells it id"},
		example{record: `{"id":1,"team":null}`, outcome: refused, message: "team: not in the schema, found NULL"},
		example{
			record: `{"age":5000000000,"home":{"Floor":1},"pets":[{"name":"a"},{"name":7}],"unit price":1.5}`, outcome: refused,
			message: "age: expected INT, found BIGINT 5000000000; home.Floor: the schema spells it floor; " +
				"home.city: expected STRING NOT NULL, found NULL; pets[1].name: expected STRING, found BIGINT 7; " +
				"`unit price`: not in the schema, found DOUBLE 1.5; id: expected BIGINT NOT NULL, found NULL",
		},
	)
}

func TestSchemaOnViolation(t *testing.T) {
	spec := Spec{Columns: columnsOf(t, peopleColumns), OnSchemaViolation: Warn, Rules: []Rule{
		{Name: "age", SQL: "age > 0", OnViolation: Warn},
		{Name: "home", SQL: "home.city = 'Oslo' AND home.floor IS NULL"},
	}}
	const text = `{"id":1,"age":"7","home":{"city":"Oslo","floor":"top"}}`
	j := judgeOf(t, spec)
	expect(t, j, example{record: text, outcome: "silver _schema:error age:null"})
	if got := string(verdictOn(t, j, record(text)).AppendWarnings(nil)); got != "_schema,age" {
		t.Errorf("the warnings are %q", got)
	}
	spec.OnSchemaViolation = Fail
	expect(t, judgeOf(t, spec), example{record: text, outcome: "fail _schema:error"})
}

func TestEvolutionIgnore(t *testing.T) {
	expect(t, judgeOf(t, Spec{Columns: columnsOf(t, peopleColumns), Evolution: schemas.EvolutionIgnore}),
		example{record: `{"id":1,"x":{"k":1,"k":2},"home":{"city":"a","zip":1}}`, outcome: "silver"},
		example{record: `{"id":1,"X":1}`, outcome: "silver"},
		example{record: `{"id":1,"x":1,"X":1}`, outcome: "quarantine _schema:error", message: "X: differs only by case from x"},
		example{record: `{"id":1,"home":{"city":"a","z":1,"Z":1}}`, outcome: "quarantine _schema:error"},
		example{record: `{"id":1,"Age":1}`, outcome: "quarantine _schema:error"},
	)
}

func TestEvolutionRescue(t *testing.T) {
	expect(t, judgeOf(t, Spec{
		Columns: columnsOf(t, peopleColumns), Evolution: schemas.EvolutionRescue,
		Clean: []Step{{Column: "age", SQL: "nullif(age, -1)"}},
		Rules: []Rule{{Name: "r", SQL: "_rescued NOT LIKE '%bad%'", OnNull: NullPass}},
	}),
		example{record: `{"id":1}`, outcome: "silver"},
		example{record: `{"x":1.10,"id":1,"age":-1,"y":null}`, outcome: "silver", value: `{"id":1,"age":null,"_rescued":"{\"x\":1.10,\"y\":null}"}`},
		example{
			record: `{"id":1,"home":{"city":"a","zip":"1"},"pets":[{"name":"a"},{"legs":4}]}`, outcome: "silver",
			value: `{"id":1,"home":{"city":"a"},"pets":[{"name":"a"},{}],"_rescued":"{\"home\":{\"zip\":\"1\"},\"pets\":[null,{\"legs\":4}]}"}`,
		},
		example{record: `{"id":1,"_rescued":"old","x":1}`, outcome: "silver", value: `{"id":1,"_rescued":"{\"x\":1,\"_rescued\":\"old\"}"}`},
		example{record: `{"id":1,"bad":1}`, outcome: "quarantine r:fail"},
		example{record: `{"id":"1","x":1}`, outcome: "quarantine _schema:error"},
	)
}

func fieldList(fields []schemas.Field) string {
	var list []string
	for _, f := range fields {
		list = append(list, f.Name+" "+f.Type.String())
	}
	return strings.Join(list, ", ")
}

func TestEvolutionMergeProposals(t *testing.T) {
	rs := compile(t, Spec{Columns: columnsOf(t, peopleColumns), Evolution: schemas.EvolutionMerge, Rules: []Rule{{Name: "r", SQL: "id > 0 AND home.floor IS NULL"}}})
	j := rs.NewJudge(Options{})
	for fields, want := range map[string]string{
		`"a":null,"b":[],"c":{},"d":[null],"e":{"f":[]}`:        "",
		`"a":1,"b":1.5,"c":"x","d":true`:                        "a BIGINT, b DOUBLE, c STRING, d BOOLEAN",
		`"a":[1,null,2.5],"b":99999999999999999999`:             "a ARRAY<DOUBLE>, b DECIMAL(38,0)",
		`"a":[{"x":1,"n":null},{"y":[[true]]}]`:                 "a ARRAY<STRUCT<x:BIGINT,y:ARRAY<ARRAY<BOOLEAN>>>>",
		`"home":{"city":"a","zip":"1"},"home.zip":1`:            "home.zip STRING, `home.zip` BIGINT",
		`"pets":[{"legs":4},{"legs":3.5,"tail":{"long":true}}]`: "pets.legs DOUBLE, pets.tail STRUCT<long:BOOLEAN>",
	} {
		r := record(`{"id":1,` + fields + `}`)
		v := verdictOn(t, j, r)
		if got := fieldList(v.NewColumns); got != want || v.Route != RouteSilver {
			t.Errorf("%s: %s proposes %q, want %q", fields, outcome(v), got, want)
		}
		merged := rs.WithColumns(v.NewColumns)
		if v := verdictOn(t, merged.NewJudge(Options{}), r); outcome(v) != "silver" || len(v.NewColumns) > 0 || merged.Hash() != rs.Hash() {
			t.Errorf("%s, once merged: %s (%s) proposes %s", fields, outcome(v), messages(v), fieldList(v.NewColumns))
		}
	}
	for _, text := range []string{
		`{"id":0,"a":1}`, `{"id":1,"a":[1,"x"]}`, `{"id":1,"a":1,"A":null}`, `{"id":1,"a":[{"x":1},{"X":1}]}`,
		`{"id":1,"pets":[{"x":1},{"X":1}]}`, `{"id":1,"` + strings.Repeat("n", 256) + `":1}`,
	} {
		if v := verdictOn(t, j, record(text)); v.Route != RouteQuarantine || len(v.NewColumns) > 0 {
			t.Errorf("%s: %s proposes %s", text, outcome(v), fieldList(v.NewColumns))
		}
	}
}

func TestMergedColumnsAreEnforcedAndTheFirstWins(t *testing.T) {
	log := columnsOf(t, "dept:STRING, `home.zip`:STRING")
	log = append(log, columnsOf(t, "DEPT:BIGINT, `home.zip`:BIGINT, id:STRING, `age.x`:INT")...)
	base := compile(t, Spec{Columns: columnsOf(t, "id:BIGINT, age:INT, home:STRUCT<city:STRING>"), Evolution: schemas.EvolutionMerge})
	rs := base.WithColumns(log[:1]).WithColumns(log)
	if got := fieldList(rs.Columns()); got != "id BIGINT, age INT, home STRUCT<city:STRING,zip:STRING>, dept STRING" {
		t.Errorf("the schema is %s", got)
	}
	if got := fieldList(base.Columns()); got != "id BIGINT, age INT, home STRUCT<city:STRING>" {
		t.Errorf("the first ruleset became %s", got)
	}
	expect(t, rs.NewJudge(Options{}),
		example{record: `{"dept":"a","home":{"zip":"1"}}`, outcome: "silver"},
		example{record: `{"dept":7}`, outcome: "quarantine _schema:error"},
		example{record: `{"Dept":"a"}`, outcome: "quarantine _schema:error"},
		example{record: `{"home":{"zip":1}}`, outcome: "quarantine _schema:error"},
	)
}

func TestMergeIsBounded(t *testing.T) {
	wide := func(n int) string {
		fields := make([]string, n)
		for i := range fields {
			fields[i] = fmt.Sprintf(`"k%d":1`, i)
		}
		return "{" + strings.Join(fields, ",") + "}"
	}
	rs := compile(t, Spec{Columns: []schemas.Field{}, Evolution: schemas.EvolutionMerge})
	j := rs.NewJudge(Options{})
	expect(t, j,
		example{record: wide(1001), outcome: "quarantine _schema:error", message: "k1000: cannot be merged: a schema gains at most 1000 columns"},
		example{record: `{"a":` + wide(1000) + "}", outcome: "quarantine _schema:error"},
	)
	full := rs.WithColumns(verdictOn(t, j, record(wide(1000))).NewColumns).WithColumns(columnsOf(t, "late:INT"))
	expect(t, full.NewJudge(Options{}),
		example{record: wide(1000), outcome: "silver"},
		example{record: `{"late":1}`, outcome: "quarantine _schema:error"},
	)
}
