//go:build integration && unix

package integration

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/assay/assay/internal/kafkatest"
)

var (
	chaosSeed     = flag.Uint64("chaos.seed", 1, "decides the faults and the pauses between them")
	chaosRecords  = flag.Int("chaos.records", 200_000, "least number of records")
	chaosFaults   = flag.Int("chaos.faults", 15, "least number of faults")
	chaosDuration = flag.Duration("chaos.duration", 40*time.Second, "time over which the records are produced")
	chaosLogs     = flag.String("chaos.logs", "", "folder that keeps the processes' logs")
)

// TestChaos holds three gates and a replay to the promise while they, their
// connections and the brokers fail.
func TestChaos(t *testing.T) {
	assay := assayBinary(t)
	c := newChaosRun(t)
	config := chaosConfig(t, c.name, c.proxy.addrs())
	c.gate = func(instance string) *exec.Cmd { return chaosGate(assay, config, instance) }
	c.replay = func() *exec.Cmd {
		return exec.Command(assay, "replay", "-c", config, "--rule", "positive", "--set", "amount=-amount", "--json")
	}
	c.run()

	// The first replay delivers what is left, so the second must find nothing.
	var last struct{ Selected int }
	for range 2 {
		if err := json.Unmarshal(c.output(c.replay()), &last); err != nil {
			t.Fatal(err)
		}
	}
	if last.Selected != 0 {
		t.Errorf("%d entries are still open after a full replay", last.Selected)
	}
	if f := c.check(true); !f.clean() {
		t.Errorf("the promise is broken: %s", f)
	}
	t.Logf("assay audit:\n%s", c.output(exec.Command(assay, "audit", "-c", config)))
}

// TestChaosCatchesDuplicatesWithoutTransactions shows that the faults bite and that the checker can fail.
func TestChaosCatchesDuplicatesWithoutTransactions(t *testing.T) {
	c := newChaosRun(t)
	c.gate = func(instance string) *exec.Cmd { return chaosCopier(c.name, c.proxy.addrs(), instance) }
	c.run()
	if f := c.check(false); f.duplicated == 0 || f.wrong > 0 {
		t.Errorf("want duplicates, and no fault in the copier itself; got %s", f)
	}
}

// chaosConfig writes the config of a gate that routes records as chaosFate says.
func chaosConfig(t *testing.T, name string, brokers []string) string {
	path := filepath.Join(t.TempDir(), "assay.yaml")
	text := fmt.Sprintf(`kafka: {brokers: ["%s"]}
gates:
  - name: %[2]s
    bronze: %[2]s.bronze
    silver: %[2]s.silver
    quarantine: %[2]s.quarantine
    rules:
      - {name: positive, expr: amount > 0}
      - {name: known, expr: kind != "unknown"}
      - {name: real, expr: kind != "test", on_violation: drop}
`, strings.Join(brokers, `", "`), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func chaosGate(assay, config, instance string) *exec.Cmd {
	cmd := exec.Command(assay, "run", "-c", config)
	if instance != "" {
		cmd.Args = append(cmd.Args, "--instance", instance)
	}
	return cmd
}

// chaosRun is one run on a cluster of its own. The processes under test reach
// the brokers through the proxy; the input and the checker go straight to them.
type chaosRun struct {
	t       *testing.T
	name    string
	cluster *kafkatest.Cluster
	proxy   *chaosProxy
	admin   *kadm.Client
	logs    string
	began   time.Time

	gate   func(instance string) *exec.Cmd
	replay func() *exec.Cmd // nil for none

	produced, gated int // the test's own goroutine alone uses these

	mu     sync.Mutex
	faults map[string]int
}

func newChaosRun(t *testing.T) *chaosRun {
	if testing.Short() {
		t.Skip("takes over a minute")
	}
	c := &chaosRun{t: t, name: "chaos", proxy: &chaosProxy{}, logs: t.TempDir(), faults: map[string]int{}}
	if *chaosLogs != "" {
		c.logs = filepath.Join(*chaosLogs, t.Name())
		c.must(os.MkdirAll(c.logs, 0o755))
	}
	t.Cleanup(c.proxy.close)
	c.cluster = ownCluster(t, kafkatest.Options{Nodes: 3, Front: c.proxy.front, Properties: map[string]string{
		// A dead broker's partitions move sooner than by default, so that more happens in a run.
		"broker.session.timeout.ms": "4000", "broker.heartbeat.interval.ms": "500",
		"leader.imbalance.check.interval.seconds": "10",
	}})
	var err error
	c.admin, err = kadm.NewOptClient(kgo.SeedBrokers(c.cluster.Brokers()...), kgo.MetadataMinAge(250*time.Millisecond))
	c.must(err)
	t.Cleanup(c.admin.Close)
	c.must(kafkatest.CreateTopics(t.Context(), c.admin, chaosPartitions, c.name+".bronze", c.name+".silver", c.name+".quarantine"))
	return c
}

func (c *chaosRun) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// run feeds the gates under faults, then lets them catch up and stops them.
func (c *chaosRun) run() {
	c.began = time.Now()
	var gates []*chaosProcess
	for i, instance := range []string{"a", "", "c"} {
		g := c.newProcess(fmt.Sprintf("gate-%d", i), func() *exec.Cmd { return c.gate(instance) })
		defer g.kill()
		g.start()
		gates = append(gates, g)
	}
	input := startChaosInput(c.t, c.cluster.Brokers(), c.name+".bronze", *chaosDuration/time.Duration(*chaosRecords))
	c.awaitProgress(gates, 1)

	before := c.progress()
	storm, calm := context.WithCancel(c.t.Context())
	over := c.unleash(storm, gates)
	for tick := 1; !c.t.Failed() && (input.sent() < *chaosRecords || c.faultCount() < *chaosFaults); tick++ {
		time.Sleep(time.Second)
		if gated := c.progress(); tick%15 == 0 {
			c.logf("%d records produced, %d gated, %d faults", input.sent(), gated, c.faultCount())
		}
	}
	during := c.progress() - before
	calm()
	over()
	c.produced = input.stop()
	c.logf("seed %d: %d faults %v; %d of %d records were gated among them", *chaosSeed, c.faultCount(), c.faults, during, c.produced)
	if during <= 0 {
		c.t.Error("nothing was gated among the faults, so they prove nothing")
	}

	healing, cancel := context.WithTimeout(c.t.Context(), 3*time.Minute)
	defer cancel()
	c.must(c.cluster.AwaitInSync(healing))
	c.logf("the brokers are in sync; %d records are gated", c.progress())
	c.awaitProgress(gates, c.produced)
	c.logf("caught up")
	for _, g := range gates {
		g.leave()
	}
}

// progress returns the most records ever seen committed, since the coordinator may be down just now.
func (c *chaosRun) progress() int {
	ctx, cancel := context.WithTimeout(c.t.Context(), 2*time.Second)
	defer cancel()
	c.gated = max(c.gated, int(kafkatest.Progress(ctx, c.admin, "assay."+c.name)))
	return c.gated
}

func (c *chaosRun) groupState() string {
	ctx, cancel := context.WithTimeout(c.t.Context(), 2*time.Second)
	defer cancel()
	groups, err := c.admin.DescribeGroups(ctx, "assay."+c.name)
	if err != nil {
		return "out of reach"
	}
	group := groups["assay."+c.name]
	return fmt.Sprintf("%s with %d members", group.State, len(group.Members))
}

// awaitProgress waits until that many records are committed, for as long as the number grows.
func (c *chaosRun) awaitProgress(gates []*chaosProcess, records int) {
	report := time.Tick(5 * time.Second)
	for done, moved := 0, time.Now(); done < records; time.Sleep(200 * time.Millisecond) {
		select {
		case <-report:
			c.logf("waiting: %d records are gated; the group is %s", done, c.groupState())
		default:
		}
		if now := c.progress(); now > done {
			done, moved = now, time.Now()
		}
		stuck := time.Since(moved) > 90*time.Second
		for _, g := range gates {
			g.reviveIfEnded()
			if stuck {
				c.t.Logf("%s:\n%s", g.name, g.logTail())
			}
		}
		if stuck || done == 0 && c.t.Failed() {
			c.t.Fatalf("the gates are stuck at %d of %d records", done, records)
		}
	}
}

// output runs a command that must succeed.
func (c *chaosRun) output(cmd *exec.Cmd) []byte {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		c.t.Errorf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return out
}

func (c *chaosRun) check(replayed bool) chaosFindings {
	ctx, cancel := context.WithTimeout(c.t.Context(), 5*time.Minute)
	defer cancel()
	k := &chaosChecker{bronze: c.name + ".bronze", replayed: replayed}
	c.must(kafkatest.ReadCommitted(ctx, c.cluster.Brokers(), k.bronze, k.input))
	c.must(kafkatest.ReadCommitted(ctx, c.cluster.Brokers(), c.name+".silver", k.silver))
	c.must(kafkatest.ReadCommitted(ctx, c.cluster.Brokers(), c.name+".quarantine", k.quarantine))
	f := k.finish()
	if f.records != c.produced {
		c.t.Errorf("bronze holds %d records, but %d were produced", f.records, c.produced)
	}
	c.logf("%s", f)
	return f
}

func (c *chaosRun) logf(format string, args ...any) {
	c.t.Helper()
	c.t.Logf("%s %4.0fs %s", time.Now().Format(time.TimeOnly), time.Since(c.began).Seconds(), fmt.Sprintf(format, args...))
}
