package integration

import (
	"encoding/base64"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// noisy returns a JSON object of about so many bytes, that compresses badly.
func noisy(size int) string {
	noise := make([]byte, size*3/4)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	return `{"noise":"` + base64.StdEncoding.EncodeToString(noise) + `"}`
}

func repetitive(size int) string { return `{"text":"` + strings.Repeat("a", size) + `"}` }

func (s *scenario) refusedFor(rule string, words ...string) {
	s.t.Helper()
	entries := s.open()
	equal(s.t, "entries", len(entries), len(words))
	for i, e := range entries {
		if v := e.Violations[len(e.Violations)-1]; v.Rule != rule || !strings.Contains(v.Message, words[i]) {
			s.t.Errorf("entry %s has %+v, not %s with %q", e.ID, v, rule, words[i])
		}
	}
}

func TestLargeRecords(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	s.create(s.bronze, 1, "max.message.bytes=11000000")
	s.configure("rules: []")
	// The last fits bronze only compressed, and is past both limits.record and
	// the limit that the quarantine is created with.
	for _, value := range []string{noisy(10 << 20), "{}", repetitive(20 << 20), "{}"} {
		s.values(value)
	}
	s.once(counts{"silver": 3, "quarantined": 1})
	s.exactlyOnce(nil)
	equal(t, "bytes quarantined", len(s.read(s.quarantine)[0].Value), len(repetitive(20<<20)))
	s.assay("quarantine", "purge", "--json").prints(counts{"kept": 1})
}

func TestRecordsThatSilverCannotTake(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	s.create(s.bronze, 1, "message.timestamp.after.max.ms=9223372036854775807")
	s.create(s.silver, 1, "cleanup.policy=compact", "max.message.bytes=10000", "message.timestamp.after.max.ms=3600000")
	s.configure("rules: []")
	ahead := keyed("b", "{}")
	ahead.Timestamp = time.Now().Add(48 * time.Hour)
	s.produce(keyed("a", "{}"), kgo.StringRecord("{}"), ahead, keyed("c", noisy(20_000)), keyed("d", "{}"))
	s.once(counts{"silver": 2, "quarantined": 3})
	s.refusedFor("_produce", "no key", "ahead", "max.message.bytes")
	s.exactlyOnce(nil)
}

func TestRecordThatFitsNowhereStopsTheGate(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	s.create(s.bronze, 1)
	s.create(s.silver, 1, "max.message.bytes=10000")
	s.create(s.quarantine, 1, "max.message.bytes=10000")
	s.configure("rules: []")
	s.values("{}", noisy(50_000), "{}")
	s.start("run", "--once").exits(1, s.id(1), s.quarantine, "max.message.bytes")
	equalLists(t, "silver", s.valuesIn(s.silver), "{}")
}

func TestBatchPastTheMemoryLimitIsNamed(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	s.create(s.bronze, 1, "max.message.bytes=8000000")
	s.configure("/limits: {record: 1MiB, memory: 16MiB}", "rules: []")
	s.values(repetitive(20 << 20))
	s.start("run", "--once").exits(1, s.id(0), "limits.memory")
	s.configure("/limits: {record: 1MiB, memory: 64MiB}", "rules: []")
	s.once(counts{"quarantined": 1})
}
