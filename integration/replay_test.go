package integration

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const orderRules = `rules: [{name: amount, sql: "amount >= 0"}, {name: currency, sql: "currency IN ('EUR', 'USD')"}]`

// orders returns a scenario with five open entries, at offsets 1 to 5.
func orders(t *testing.T, config ...string) *scenario {
	t.Helper()
	s := newScenario(t)
	s.create(s.bronze, 1)
	s.configure(append(config, orderRules)...)
	s.produce(
		keyed("k0", `{"id":0,"amount":1,"currency":"EUR"}`),
		keyed("k1", `{"id":1,"amount":-1,"currency":"EUR"}`),
		keyed("k2", `{"id":2, "amount":2.50}`),
		keyed("k3", `{"id":3,"amount":-3,"currency":"XTS","email":"a@example.com"}`),
		keyed("k4", `{"id":4,"amount":4,`),
		keyed("k5", "\xff\x00"),
	)
	s.once(counts{"silver": 1, "quarantined": 5})
	return s
}

// openAt returns the bronze offsets of the chosen open entries, as one string.
func (s *scenario) openAt(selectors ...string) string {
	s.t.Helper()
	var offsets []string
	for _, e := range s.open(selectors...) {
		offsets = append(offsets, strings.TrimPrefix(e.ID, s.bronze+"/0/"))
	}
	return strings.Join(offsets, " ")
}

func (s *scenario) replay(want counts, args ...string) {
	s.t.Helper()
	s.assay(append([]string{"replay", "--json"}, args...)...).prints(want)
}

func TestSelectors(t *testing.T) {
	t.Parallel()
	s := orders(t, "sensitive: [email]")
	for want, selectors := range map[string][]string{
		"1 2 3 4 5": {"--since", "1h"},
		"1 3":       {"--rule", "amount"},
		"3":         {"--rule", "currency", "--outcome", "fail"},
		"2 4 5":     {"--outcome", "null,error"},
		"2 3":       {"--where", "ID > 1 AND _meta.key <> 'k9'"},
		"1 5":       {"--id", s.id(1), "--id", s.id(5)},
		"4":         {"--key", "k4"},
		"1 2":       {"--limit", "2"},
		"":          {"--until", "1h"},
	} {
		equal(t, fmt.Sprint(selectors), s.openAt(selectors...), want)
	}
	s.assay("quarantine", "list").exits(0, "5 open entries", "_decode", "amount = -1")
	for _, args := range [][]string{{"list", "--json"}, {"show", s.id(3)}} {
		if said := s.assay(append([]string{"quarantine"}, args...)...).stdout.String(); strings.Contains(said, "a@example.com") {
			t.Errorf("%v shows a sensitive column:\n%s", args, said)
		}
	}
	s.assay("quarantine", "show", s.id(3), "--reveal").exits(0, "a@example.com")
	s.start("quarantine", "list", "--where", "amount >").exits(2, "--where")
	s.start("quarantine", "show", s.id(0)).exits(1, "no quarantine entry")
}

func TestSelectiveReplayLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	s := orders(t)
	fix := []string{"--rule", "currency", "--set", "currency='EUR'", "--reason", "an old till"}
	s.assay(append([]string{"replay", "--dry-run"}, fix...)...).exits(0, `before  {"id":2,"amount":2.50}`, `after   {"id":2,"amount":2.50,"currency":"EUR"}`, "amount = -3")
	equal(t, "open after a dry run", s.openAt(), "1 2 3 4 5")

	s.replay(counts{"selected": 2, "silver": 1, "still_quarantined": 1}, fix...)
	s.replay(counts{"selected": 1, "silver": 0}, fix...)
	equal(t, "open", s.openAt(), "1 3 4 5")
	equal(t, "records in the quarantine topic", len(s.read(s.quarantine)), 5)
	original, replayed := s.read(s.bronze)[2], s.read(s.silver)[1]
	if headerOf(replayed, "assay.source") != s.id(2) || headerOf(replayed, "assay.replayed") == "" || len(replayed.Headers) != 2 ||
		!replayed.Timestamp.Equal(original.Timestamp) || string(replayed.Key) != "k2" {
		t.Errorf("the replayed record is %+v", replayed)
	}
	s.assay("quarantine", "show", s.id(2)).exits(0, "resolved", "replayed", "an old till")
	s.assay("audit")
}

func TestReplayNeedsTheRulesThatTheGateRan(t *testing.T) {
	t.Parallel()
	s := orders(t)
	s.configure(`rules: [{name: amount, sql: "amount > -2", on_violation: drop}, {name: origin, sql: "_meta.offset <> 2", on_violation: fail}]`)
	s.start("replay").exits(2, "amount (changed)", "currency (removed)", "origin (added)", "--other-rules")
	s.replay(counts{"selected": 1, "silver": 1}, "--other-rules", "--id", s.id(1))
	s.once(counts{"read": 0})
	s.replay(counts{"selected": 4, "dropped": 1, "still_quarantined": 3})
	equal(t, "open", s.openAt(), "2 4 5")
	s.assay("audit")
}

func TestMergeFromAFileOfCorrections(t *testing.T) {
	t.Parallel()
	s := orders(t)
	s.write("twice.csv", "id,amount\n1,5\n1,6\n")
	s.start("replay", "--merge", "twice.csv", "--on", "id").exits(2, "twice.csv:3", "line 2")
	s.start("replay", "--merge", "twice.csv", "--on", "idd").exits(2, `did you mean "id"`)
	s.write("fixes.csv", "\ufeffid;amount\r\n1;10\r\n3;30\r\n99;1\r\n")
	s.replay(counts{"selected": 2, "silver": 1, "still_quarantined": 1, "unmatched": 1}, "--merge", "fixes.csv", "--on", "id")
	s.write("fixes.jsonl", `{"id":"3","amount":30,"currency":"USD"}`)
	s.replay(counts{"selected": 1, "silver": 1}, "--merge", "fixes.jsonl", "--on", "id", "--remove", "email")
	equalLists(t, "silver", s.valuesIn(s.silver)[1:], `{"id":1,"amount":10,"currency":"EUR"}`, `{"id":3,"amount":30,"currency":"USD"}`)
}

func TestMergeFromAnEditedExport(t *testing.T) {
	t.Parallel()
	s := orders(t)
	export := s.assay("quarantine", "export").stdout.String()
	s.write("same.jsonl", export)
	s.replay(counts{"selected": 5, "silver": 0}, "--merge", "same.jsonl")
	s.write("edited.jsonl", strings.NewReplacer(
		`"amount":-1,`, `"amount":1,`,
		`\"amount\":4,"`, `\"amount\":4,\"currency\":\"USD\"}"`,
		`"/wA="`, `"eyJhbW91bnQiOjUsImN1cnJlbmN5IjoiRVVSIn0="`,
	).Replace(export))
	s.replay(counts{"selected": 5, "silver": 3}, "--merge", "edited.jsonl", "--on", "id")
	equalLists(t, "silver", s.valuesIn(s.silver)[1:],
		`{"id":1,"amount":1,"currency":"EUR"}`, `{"id":4,"amount":4,"currency":"USD"}`, `{"amount":5,"currency":"EUR"}`)
}

func TestDiscardClosesAndPurgeErases(t *testing.T) {
	t.Parallel()
	s := orders(t)
	s.start("quarantine", "discard").exits(2, "--all")
	s.assay("quarantine", "discard", "--rule", "_decode", "--reason", "noise").exits(0, "2 entries", "does not erase")
	s.replay(counts{"silver": 1}, "--id", s.id(1), "--set", "amount=abs(amount)")
	before := s.assay("quarantine", "export").stdout.String()
	equal(t, "records in the topic", len(s.read(s.quarantine)), 5)

	for range 2 {
		s.assay("quarantine", "purge", "--json").prints(counts{"kept": 2})
		equal(t, "records in the topic", len(s.read(s.quarantine)), 2)
		equal(t, "the open entries", s.assay("quarantine", "export").stdout.String(), before)
	}
	s.assay("quarantine", "show", s.id(4)).exits(0, "erased", "discarded", "noise")
	s.replay(counts{"silver": 1}, "--set", "currency='EUR'")
	s.assay("audit").exits(0, "6 records checked")

	s.produce(&kgo.Record{Topic: s.quarantine, Value: []byte("another program's")})
	s.start("quarantine", "purge").exits(1, "not gate "+s.name)
	s.assay("quarantine", "discard", "--all", "--json").prints(counts{"discarded": 1})
}

func TestReplaysThatAreKilledOrRaceDeliverOnce(t *testing.T) {
	t.Parallel()
	const records = 6000
	s := newScenario(t)
	s.create(s.bronze, 3)
	s.configure(`rules: [{name: mended, sql: "mended"}]`)
	s.produce(numbered(0, records, 3)...)
	s.once(counts{"quarantined": records})
	replay := []string{"replay", "--set", "mended = n % 100 <> 0"}

	random := rand.New(rand.NewPCG(5, 5))
	for round := range 8 {
		victims := []*command{s.start(append(replay, "--rate", "1500")...)}
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
		if round%3 == 2 {
			victims = append(victims, s.start("quarantine", "purge"))
		} else {
			victims = append(victims, s.start(append(replay, "--rate", "1500")...))
		}
		time.Sleep(time.Duration(100+random.IntN(500)) * time.Millisecond)
		for _, victim := range victims {
			victim.Kill()
		}
	}
	// The later of two fences the earlier, which says so.
	slow := s.start(append(replay, "--rate", "20")...)
	written := func() (sum int64) {
		ends, err := s.admin.ListEndOffsets(t.Context(), s.silver)
		s.must(err)
		ends.Each(func(o kadm.ListedOffset) { sum += o.Offset })
		return sum
	}
	before := written()
	s.eventually("the slow replay writes", func() bool { return written() > before+5 })
	s.assay(replay...)
	slow.exits(1, "took over")

	delivered := map[string]bool{}
	for _, r := range s.read(s.silver) {
		id := headerOf(r, "assay.source")
		if delivered[id] {
			t.Fatalf("%s is in silver twice", id)
		}
		delivered[id] = true
	}
	open := s.open()
	for _, e := range open {
		equal(t, e.ID+" is open and in silver", delivered[e.ID], false)
	}
	equalLists(t, "delivered and open", []int{len(delivered), len(open)}, records*99/100, records/100)
	s.assay("audit")
}
