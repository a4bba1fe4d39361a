package program

import (
	"strings"
	"testing"
)

// flightRules are ten typical rules, in SQL and in expr.
var flightRules = map[Language]string{
	SQL: `dep_time IS NOT NULL; dep_delay BETWEEN -30 AND 600; air_time > 0; tailnum RLIKE '^N[1-9][0-9A-Z]{1,4}$';
		origin IN ('EWR', 'JFK', 'LGA'); length(carrier) = 2; distance / air_time * 60 < 601; time_hour <= current_timestamp();
		sched_dep_time = hour * 100 + minute; arr_delay <= 180`,
	Expr: `dep_time != nil; dep_delay >= -30 && dep_delay <= 600; air_time > 0; tailnum matches "^N[1-9][0-9A-Z]{1,4}$";
		origin in ["EWR", "JFK", "LGA"]; len(carrier) == 2; distance / air_time * 60 < 601; time_hour <= now();
		sched_dep_time == hour * 100 + minute; arr_delay <= 180`,
}

func flightTable(t testing.TB) *table {
	columns := map[string]string{"tailnum": "STRING", "origin": "STRING", "carrier": "STRING", "time_hour": "TIMESTAMP"}
	for name := range strings.FieldsSeq("dep_time dep_delay air_time distance sched_dep_time hour minute arr_delay") {
		columns[name] = "BIGINT"
	}
	return newTable(t, columns, []byte(`{"dep_time":517,"sched_dep_time":515,"dep_delay":2,"arr_delay":11,"carrier":"UA","tailnum":"N14228",`+
		`"origin":"EWR","air_time":227,"distance":1400,"hour":5,"minute":15,"time_hour":"2013-01-01T10:00:00Z"}`))
}

// passing compiles rules that the first row passes, and returns a run of them all.
func passing(t testing.TB, tab *table, lang Language, sources string, backEnd func(*node, *Program)) func() {
	var programs []*Program
	for source := range strings.SplitSeq(sources, ";") {
		p, err := compile(lang, source, tab.scope(true), true, backEnd)
		if err != nil {
			t.Fatal(err)
		}
		programs = append(programs, p)
	}
	env := &Env{Slots: tab.typed[0], Now: testNow}
	return func() {
		for i, p := range programs {
			if v, err := p.Eval(env); err != nil || !v.Bool() {
				t.Fatalf("rule %d: %v, %v", i, v, err)
			}
		}
	}
}

func TestPassingRulesDoNotAllocate(t *testing.T) {
	check := func(tab *table, lang Language, sources string) {
		for source := range strings.SplitSeq(sources, ";") {
			if n := testing.AllocsPerRun(20, passing(t, tab, lang, source, closures)); n != 0 {
				t.Errorf("%s: %v allocations", source, n)
			}
		}
	}
	for lang, sources := range flightRules {
		check(flightTable(t), lang, sources)
	}
	check(orderTable(t), SQL, `cents * 3 + 0.2 = 0.5; cents / 3 < 1; round(cents, 1) = 0.1; round(ratio / 3, 2) > 0; text5 > 1; date < at; a.d = 1;
		upper(type) || '!' LIKE 'S%!'; substring(trim(name), 1, 2) = 'Zo'; CAST(five AS STRING) = text5; coalesce(none, count) > 0;
		size(filter(xs, x -> x > 1)) = 2; size(array_distinct(xs)) = 3; split(date, '-')[0] = '2024'; attrs['env'] IN ('prod', type);
		date_trunc('day', at) + INTERVAL 1 MONTH > at; year(at) = 2024; to_date(date, 'yyyy-MM-dd') < at; date_format(at, 'HH') = '02'`)
	check(orderTable(t), Expr, `all(lines, .qty > 0) && sum(map(lines, .qty)) == count; now() - at > duration("1h"); lower(type) contains "al"`)
}

func BenchmarkFlightRules(b *testing.B) {
	for _, c := range []struct {
		name    string
		lang    Language
		backEnd func(*node, *Program)
	}{{"expr", Expr, closures}, {"sql", SQL, closures}, {"expr-on-vm", Expr, allOnVM}} {
		b.Run(c.name, func(b *testing.B) {
			run := passing(b, flightTable(b), c.lang, flightRules[c.lang], c.backEnd)
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}
