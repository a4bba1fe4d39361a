package rules

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/assay/assay/schemas"
)

func TestCompileReportsEveryProblem(t *testing.T) {
	_, problems := Compile(Spec{
		Tombstones: "keep",
		Sensitive:  []string{"amount", "emial"},
		Columns:    append(columnsOf(t, "amount:DOUBLE, email:STRING"), columnsOf(t, "Amount:INT")...),
		Clean:      []Step{{Column: "amount"}, {Column: "amont", SQL: "1"}, {Column: "amount", SQL: "1 + amout"}, {Remove: []string{"a..b"}}},
		Rules: []Rule{
			{Name: "a", Expr: "1 < amout", Source: "rules.yaml:3"},
			{Name: "a", SQL: "amount + 1"},
			{Name: "_a", SQL: "true", When: "nope"},
			{Name: "a,b", SQL: "true"},
			{Name: "a\nb", SQL: "true"},
			{SQL: "true", Expr: "true"},
			{Name: "rows", UnexpectedRows: "SELECT * FROM {batch} WHERE amout > 1"},
		},
	})
	want := []struct{ place, message string }{
		{"format 0 tombstones 0", "pass, quarantine, drop"},
		{"schema 2 column 0", `"amount" and "Amount" differ only by case`},
		{"clean 0  0", "needs either"},
		{"clean 3 remove 0", "a name is empty"},
		{"clean 1 column 0", `did you mean "amount"`},
		{"clean 2 sql 4", `did you mean "amount"`},
		{"sensitive 1  0", `did you mean "email"`},
		{"rules 0 expr 4", `did you mean "amount"`},
		{"rules 1 name 0", "rules.yaml:3"},
		{"rules 1 sql", `rule "a"`},
		{"rules 2 name 0", "built-in"},
		{"rules 2 when 0", "nope"},
		{"rules 3 name 0", "comma"},
		{"rules 4 name 0", "line break"},
		{"rules 5 name 0", "needs a name"},
		{"rules 5  0", "exactly one"},
		{"rules 6 unexpected_rows 28", "amout"},
	}
	if len(problems) != len(want) {
		t.Fatalf("got %d problems, want %d: %q", len(problems), len(want), problems)
	}
	for i, p := range problems {
		place := fmt.Sprintf("%s %d %s %d", p.Part, p.Index, p.Key, p.Offset)
		if !strings.HasPrefix(place, want[i].place) || !strings.Contains(p.Message, want[i].message) {
			t.Errorf("got %s: %s\nwant %s: %s", place, p.Message, want[i].place, want[i].message)
		}
	}
}

func TestRulesHaveTheirDefaults(t *testing.T) {
	got := compile(t, Spec{Rules: []Rule{{Name: "a b", SQL: "x"}, {Name: "rows", UnexpectedRows: "SELECT * FROM {batch} WHERE x"}}}).Rules()
	if got[0].OnViolation != Quarantine || got[0].OnNull != NullViolate || got[1].OnNull != NullPass {
		t.Errorf("%+v", got)
	}
}

func TestHashCoversWhatDecidesAVerdict(t *testing.T) {
	base := func() Spec {
		return Spec{Columns: columnsOf(t, "a:INT"), Rules: []Rule{
			{Name: "r", SQL: "a > {min}", Params: map[string]schemas.Value{"min": schemas.Int(1, 64)}}, {Name: "s", Expr: "a > 0"},
		}}
	}
	first := compile(t, base())
	for i, c := range []struct {
		change  func(*Spec)
		differs string
	}{
		{func(s *Spec) { s.Rules[0].Description, s.Rules[0].Source = "why", "x.yaml:1" }, ""},
		{func(s *Spec) { s.Rules[0].OnViolation, s.Format, s.Sensitive = Quarantine, FormatJSON, []string{"a"} }, ""},
		{func(s *Spec) { slices.Reverse(s.Rules) }, ""},
		{func(s *Spec) { s.Rules[0].Params["min"] = schemas.String("1") }, "r"},
		{func(s *Spec) { s.Rules[0].OnNull = NullPass }, "r"},
		{func(s *Spec) { s.Rules[1].Expr, s.Rules[1].SQL = "", "a > 0" }, "s"},
		{func(s *Spec) { s.Rules[1].When = "a > 0" }, "s"},
		{func(s *Spec) { s.Columns[0].NotNull = true }, "_schema"},
		{func(s *Spec) { s.Tombstones = TombstonesDrop }, "_schema"},
		{func(s *Spec) { s.Clean = []Step{{Remove: []string{"b"}}} }, "_clean"},
	} {
		spec := base()
		c.change(&spec)
		second, differs := compile(t, spec), ""
		for name, digest := range second.Digests() {
			if first.Digests()[name] != digest {
				differs += name
			}
		}
		if differs != c.differs || (first.Hash() == second.Hash()) != (differs == "") {
			t.Errorf("change %d: %q differs, want %q", i, differs, c.differs)
		}
	}
}
