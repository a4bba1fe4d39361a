package integration

import (
	"strings"
	"testing"
)

func TestPageShowsAViewThatFailed(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	s.create(s.bronze, 1)
	s.configure("schema: {columns: {id: BIGINT, n: BIGINT}}",
		`/views: [{name: totals, sql: "SELECT id, sum(n) AS n FROM `+s.name+` GROUP BY id", gold: `+s.name+`.gold, key: [id],`+
			` rules: [{name: positive, sql: n > 0, on_violation: fail}]}]`)
	report := func(value string, code int) string {
		s.values(value)
		s.assay("run", "--once")
		s.start("refresh").exits(code)
		return s.assay("report", "-o", "-").stdout.String()
	}
	const notice = "The view totals was not refreshed"
	if page := report(`{"id":1,"n":1}`, 0); strings.Contains(page, notice) || !strings.Contains(page, ">refreshed<") {
		t.Error("the page does not show the view as refreshed")
	}
	if page := report(`{"id":1,"n":-5}`, 3); !strings.Contains(page, notice) || !strings.Contains(page, ">failed<") {
		t.Error("the page does not show the view as failed")
	}
}
