package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// sidecar is a process that runs with --listen.
type sidecar struct {
	*command
	addr string
}

func (s *scenario) sidecar(args ...string) sidecar {
	s.t.Helper()
	c := s.start(append(args, "--listen", "127.0.0.1:0")...)
	c.says("/metrics")
	return sidecar{c, regexp.MustCompile(`http://(\S+)/metrics`).FindStringSubmatch(c.stderr.String())[1]}
}

func (c sidecar) get(path string) (status int, body string) {
	c.s.t.Helper()
	resp, err := http.Get("http://" + c.addr + path)
	c.s.must(err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	c.s.must(err)
	return resp.StatusCode, string(text)
}

// metric returns the gate's series with some more labels, in the order of their names.
func (c sidecar) metric(name string, labels ...string) float64 {
	c.s.t.Helper()
	series := fmt.Sprintf("\n%s{%s} ", name, strings.Join(append([]string{`gate="` + c.s.name + `"`}, labels...), ","))
	_, text := c.get("/metrics")
	_, rest, _ := strings.Cut(text, series)
	number, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(number, 64)
	if err != nil {
		c.s.t.Fatalf("no series %s in\n%s", series, text)
	}
	return value
}

func (c sidecar) reaches(want int, name string, labels ...string) {
	c.s.t.Helper()
	c.s.eventually(fmt.Sprint(name, labels, " is ", want), func() bool { return c.metric(name, labels...) == float64(want) })
}

func (c sidecar) saysTimes(n int, text string) {
	c.s.t.Helper()
	c.s.eventually(fmt.Sprint("assay says ", text, " ", n, " times"), func() bool { return strings.Count(c.stderr.String(), text) == n })
}

func TestMetricsAgreeWithTheTopicsAfterAborts(t *testing.T) {
	underBothProtocols(t, func(s *scenario, cluster *kfake.Cluster) {
		var armed atomic.Bool
		watchSilver(s, cluster, func(*kmsg.ProduceRequest) { armed.Store(true) })
		gate := s.sidecar("run")
		s.caughtUp()
		faults := []kfake.Fault{
			{Keys: []kmsg.Key{kmsg.Produce}, Topic: s.quarantine, Err: kerr.InvalidTxnState},
			{Keys: []kmsg.Key{kmsg.TxnOffsetCommit}, Err: kerr.IllegalGeneration},
			{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.UnknownServerError},
		}
		for i, fault := range faults {
			gate.reaches(160*(i+1), "assay_records_total", `route="silver"`)
			armed.Store(false)
			fault.When = func(kmsg.Request) bool { return armed.Load() || fault.Topic != "" }
			handle := cluster.Fault(fault)
			s.produce(numbered(200*(i+1), 200, 2)...)
			s.caughtUp()
			equal(s.t, "faults injected", handle.Hits(), 1)
		}
		s.values("classified, and no JSON")
		s.caughtUp()
		s.exactlyOnce(droppedNumber)
		bronze, silver, rejected := len(s.read(s.bronze)), len(s.read(s.silver)), s.read(s.quarantine)
		gate.reaches(len(rejected), "assay_quarantine_open")
		gate.reaches(0, "assay_lag_records")
		for route, want := range map[string]int{"silver": silver, "quarantine": len(rejected), "drop": bronze - silver - len(rejected), "fail": 0} {
			equal(s.t, route, gate.metric("assay_records_total", `route="`+route+`"`), float64(want))
		}
		for labels, want := range map[string]float64{
			`outcome="fail",rule="good"`: 80, `outcome="pass",rule="good"`: 720, `outcome="fail",rule="kept"`: 80, `outcome="error",rule="_decode"`: 1,
		} {
			equal(s.t, labels, gate.metric("assay_rule_outcomes_total", labels), want)
		}
		equal(s.t, "aborts", gate.metric("assay_aborts_total"), float64(len(faults)))
		least := time.Since(rejected[0].Timestamp).Seconds()
		if age := gate.metric("assay_quarantine_oldest_age_seconds"); age < least || age > least+60 {
			s.t.Errorf("the oldest entry is %v s old, not about %v", age, least)
		}
		_, text := gate.get("/metrics")
		if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 || strings.Contains(text, "classified") {
			s.t.Errorf("the linter says %v, %v, of\n%s", problems, err, text)
		}

		s.assay("quarantine", "discard", "--rule", "good")
		s.assay("quarantine", "purge")
		gate.reaches(1, "assay_quarantine_open")
		s.assay("quarantine", "discard", "--all")
		gate.reaches(0, "assay_quarantine_open")
		equal(s.t, "the age of no entry", gate.metric("assay_quarantine_oldest_age_seconds"), 0)
		gate.stop()
	})
}

func TestReloadUnderLoadLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	s.create(s.bronze, 4)
	s.configure("rules: [{suite: suite.yaml}]")
	s.write("suite.yaml", "r0: n % 10 <> 0\n")
	gates := []sidecar{s.sidecar("run"), s.sidecar("run", "--instance", "second")}
	var total int
	feed := func() {
		s.produce(numbered(total, 200, 4)...)
		total += 200
	}
	const versions = 5
	for version := range versions {
		if version > 0 {
			s.write("suite.yaml", fmt.Sprintf("r%d: n %% 10 <> %[1]d\n", version))
		}
		if version%2 == 1 {
			gates[0].Signal(syscall.SIGHUP) // the other finds out later, by itself
		}
		for _, gate := range gates {
			s.eventually("the new rule runs", func() bool {
				feed()
				log := gate.stderr.String()
				return strings.Contains(log, " running ") && strings.Count(log, "(added)") == version
			})
		}
		feed()
		s.caughtUp()
	}
	s.exactlyOnce(nil)
	rules := map[string]bool{}
	for _, r := range s.read(s.quarantine) {
		var envelope struct{ Violations []struct{ Rule string } }
		s.must(json.Unmarshal([]byte(headerOf(r, "assay.quarantine")), &envelope))
		equal(t, "the rule against "+string(r.Value), envelope.Violations[0].Rule, "r"+string(r.Key[len(r.Key)-1]))
		rules[envelope.Violations[0].Rule] = true
	}
	equal(t, "rules that quarantined", len(rules), versions)
	silver := len(s.read(s.silver))
	s.eventually("the metrics add up", func() bool {
		return gates[0].metric("assay_records_total", `route="silver"`)+gates[1].metric("assay_records_total", `route="silver"`) == float64(silver)
	})
	reloads := strings.Count(strings.Join(s.valuesIn("assay."+s.name+".events"), ""), `"type":"reload"`)
	equal(t, "reload events", reloads, len(gates)*(versions-1))
	s.assay("audit")
}

func TestRefusedReloadKeepsTheOldRules(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	s.create(s.bronze, 1, "cleanup.policy=compact")
	const positive = `{name: positive, sql: "n > 0"}`
	s.configure("rules: [" + positive + "]")
	s.produce(keyed("a", `{"n":500}`))
	gate := s.sidecar("run")
	gate.reaches(1, "assay_records_total", `route="silver"`)

	s.configure(`rules: [{name: positive, sql: "n >"}]`)
	gate.says("assay.yaml:7:")
	gate.reaches(1, "assay_reload_failing")
	s.configure("rules: [" + positive + `, {name: small, sql: "n < 100", verify_existing: true}]`)
	gate.says("holds 1 row against the new rules")
	s.produce(keyed("b", `{"n":600}`), keyed("c", `{"n":-1}`))
	gate.reaches(2, "assay_records_total", `route="silver"`)
	gate.reaches(1, "assay_records_total", `route="quarantine"`)
	gate.reaches(1, "assay_reload_failing")
	equal(t, "stopped", gate.metric("assay_gate_stopped"), 0)
	equal(t, "complaints", strings.Count(gate.stderr.String(), "not reloaded"), 2)

	// Once silver is mended, the same files go through.
	s.produce(keyed("a", ""), keyed("b", `{"n":6}`))
	s.caughtUp()
	gate.Signal(syscall.SIGHUP)
	gate.says("small (added)")
	gate.reaches(0, "assay_reload_failing")
	equal(t, "a new rule's series", gate.metric("assay_rule_outcomes_total", `outcome="fail"`, `rule="small"`), 0)
	gate.stop()
}

func TestGateRefusedAtItsStartIsVerifiedAgainOnSIGHUP(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	s.create(s.bronze, 1, "cleanup.policy=compact")
	s.configure()
	s.produce(keyed("a", `{"n":500}`))
	s.once(counts{"silver": 1})
	s.configure(`rules: [{name: small, sql: "n < 100", verify_existing: true}]`)
	gate := s.sidecar("run")
	gate.reaches(1, "assay_gate_stopped")
	s.produce(&kgo.Record{Topic: s.silver, Key: []byte("a")})
	gate.Signal(syscall.SIGHUP)
	gate.reaches(0, "assay_gate_stopped")
	gate.stop()
}

func TestStoppedGateStaysReadyAndResumesOnAReload(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	const strict = `rules: [{name: positive, sql: "n > 0", on_violation: fail}]`
	s.configure(strict)
	gate := s.sidecar("run")
	gate.says("cannot start yet")
	s.assay("health", gate.addr)
	s.start("health", gate.addr, "--ready").exits(1, "not ready")

	s.create(s.bronze, 1)
	s.values(`{"n":1}`, `{"n":-1}`, `{"n":2}`, `{"n":-2}`, `{"n":3}`)
	gate.reaches(1, "assay_gate_stopped")
	gate.reaches(4, "assay_lag_records")
	status, _ := gate.get("/readyz")
	equal(t, "/readyz", status, http.StatusOK)
	s.start("health", gate.addr, "--ready").exits(0, "is stopped")
	gate.Signal(syscall.SIGHUP)
	gate.says("the rules are unchanged")

	s.configure(strict, "waive: ["+s.id(1)+"]")
	gate.says("stopped at record " + s.id(3))
	gate.saysTimes(2, "stopped until a reload")
	s.configure(`rules: [{name: positive, sql: "n > 0"}]`)
	gate.reaches(3, "assay_records_total", `route="silver"`)
	gate.reaches(0, "assay_gate_stopped")
	equal(t, "stops", gate.metric("assay_records_total", `route="fail"`), 2)
	equal(t, "violations", gate.metric("assay_rule_outcomes_total", `outcome="fail"`, `rule="positive"`), float64(len(s.read(s.quarantine))))
	gate.stop()
	s.exactlyOnce(nil)
}

func TestExitOnFailEndsEveryGate(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	s.create(s.bronze, 1)
	s.configure(`rules: [{name: positive, sql: "n > 0", on_violation: fail}]`)
	s.write("assay.yaml", s.config()+fmt.Sprintf("  - {name: %[1]s_b, bronze: %[2]s, silver: %[1]s.s2, quarantine: %[1]s.q2}\n", s.name, s.bronze))
	s.values(`{"n":-1}`)
	s.start("run", "--listen", "127.0.0.1:0", "--exit-on-fail").exits(3, s.id(0))
	s.start("run", "--listen", "127.0.0.1:0", "--once").exits(3, s.id(0))
}

func TestDevReloadsOnItsOwnBroker(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	s.configure(`rules: [{name: positive, sql: "n > 0", on_violation: fail}]`)
	s.write("in.jsonl", `{"n":-1}`)
	gate := s.sidecar("dev", "--broker", "127.0.0.1:0", "--registry", "127.0.0.1:0", "--load", "in.jsonl")
	gate.reaches(1, "assay_gate_stopped")
	gate.Signal(syscall.SIGHUP)
	gate.says("the rules are unchanged")
	s.configure(`rules: [{name: positive, sql: "n > -5"}]`)
	gate.reaches(1, "assay_records_total", `route="silver"`)
	gate.stop()
}

func TestDescribeShowsMergedColumns(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	s.create(s.bronze, 1)
	s.configure("schema: {columns: {n: BIGINT}, evolution: merge}")
	s.values(`{"n":1,"city":"Oslo"}`)
	s.once(counts{"silver": 1})
	s.start("describe", "--json").exits(0, `"not_null":false},{"name":"city","type":"STRING","not_null":false,"merged":true}]`)
}

func TestValidateClusterReportsAllAndCreatesNothing(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	s.configure()
	s.create(s.quarantine, 1, "cleanup.policy=compact")
	s.create("assay."+s.name+".checkpoint", 1, "retention.ms=1000")
	s.start("validate", "--cluster").exits(1, "3 errors", "bronze topic "+s.bronze+" does not exist", s.quarantine+" is compacted",
		".checkpoint has finite retention", s.silver+" does not exist yet")
	topics, err := s.admin.ListTopics(t.Context())
	s.must(err)
	equal(t, "silver exists", topics.Has(s.silver), false)
}
