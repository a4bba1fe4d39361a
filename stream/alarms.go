package stream

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/assay/assay/internal/alarm"
	"github.com/assay/assay/internal/events"
	"github.com/assay/assay/offsets"
	"github.com/assay/assay/rules"
)

// A window is in an instance's memory, over the records that it has committed.
// That an alarm is raised is a note beside the checkpoint of the partition whose
// record raised it, so it outlives the instance and moves with the partition.

// Alarm is a raised alarm, as it stood at the record that raised it.
type Alarm struct {
	alarm.State
	Since  time.Time `json:"since"`
	Source string    `json:"source"`
}

type alarmNote struct {
	Version  int    `json:"version"`
	Identity string `json:"identity"`
	Alarm
}

func alarmKey(w *alarm.Window, p offsets.Partition) string {
	return fmt.Sprintf("alarm/%s/%s", p, w.Name)
}

// raisedIn returns the notes that raise an alarm in some partitions. One that an
// edit of the rule or the alarm has overtaken does not count.
func raisedIn(ledger *offsets.Ledger, w *alarm.Window, partitions []offsets.Partition) (map[offsets.Partition]Alarm, error) {
	raised := map[offsets.Partition]Alarm{}
	for _, p := range partitions {
		note, err := offsets.Note[alarmNote](ledger, alarmKey(w, p), noteVersion)
		if err != nil {
			return nil, err
		}
		if note.Identity == w.Identity {
			raised[p] = note.Alarm
		}
	}
	return raised, nil
}

// raisedAlarms returns each of the plan's alarms that is raised, as it first was.
func raisedAlarms(p *plan, ledger *offsets.Ledger) ([]Alarm, error) {
	alarms := []Alarm{}
	for _, w := range alarm.Windows(p.ruleset, p.spec.Alarm) {
		raised, err := raisedIn(ledger, w, slices.Collect(maps.Keys(ledger.Checkpoints)))
		if err != nil {
			return nil, err
		}
		if len(raised) > 0 {
			alarms = append(alarms, slices.MinFunc(slices.Collect(maps.Values(raised)), func(a, b Alarm) int { return a.Since.Compare(b.Since) }))
		}
	}
	return alarms, nil
}

// watched is an alarm during one turn.
type watched struct {
	*alarm.Window
	raised map[offsets.Partition]Alarm
	// These are of the open transaction.
	changes []Alarm
	touched []offsets.Partition
}

func (b *batch) openAlarms() ([]*watched, error) {
	windows := alarm.Windows(b.plan.ruleset, b.plan.spec.Alarm)
	var alarms []*watched
	for _, w := range windows {
		if i := slices.IndexFunc(b.windows, func(old *alarm.Window) bool { return old.Identity == w.Identity }); i >= 0 {
			w.Inherit(b.windows[i])
		}
		raised, err := raisedIn(b.ledger, w, b.owned)
		if err != nil {
			return nil, err
		}
		alarms = append(alarms, &watched{Window: w, raised: raised})
	}
	b.windows = windows
	b.showAlarms(raisedByName(alarms))
	return alarms, nil
}

func raisedByName(alarms []*watched) map[string]bool {
	raised := map[string]bool{}
	for _, w := range alarms {
		raised[w.Name] = len(w.raised) > 0
	}
	return raised
}

func (r *runner) showAlarms(raised map[string]bool) {
	if r.o.Hooks.Alarms != nil {
		r.o.Hooks.Alarms(r.spec.Name, raised)
	}
}

// maxChanges bounds one alarm's events in a transaction. A small window can flip
// with every other record.
const maxChanges = 20

// set raises or clears the alarm at a record.
func (w *watched) set(raised bool, at offsets.Source) {
	change := Alarm{w.State(raised), time.Now().UTC().Truncate(time.Millisecond), at.String()}
	if len(w.changes) >= maxChanges {
		w.changes = w.changes[:len(w.changes)-2]
	}
	w.changes = append(w.changes, change)
	for _, p := range slices.AppendSeq([]offsets.Partition{at.Partition}, maps.Keys(w.raised)) {
		if !slices.Contains(w.touched, p) {
			w.touched = append(w.touched, p)
		}
	}
	if clear(w.raised); raised {
		w.raised[at.Partition] = change
	}
}

// stops reports whether a `then: fail` alarm stops the gate at a record. A
// restart has an empty window, and stops at the same record for the note.
func (w *watched) stops(at offsets.Source, v *rules.Verdict) bool {
	if _, violates := w.Sees(v); !violates || w.Then != rules.Fail {
		return false
	}
	if note, ok := w.raised[at.Partition]; ok && note.Source == at.String() {
		return true
	}
	w.Add(true)
	defer w.TakeBack()
	high := w.High()
	if high {
		w.set(true, at)
	}
	return high
}

// sound enters a verdict in every window. It returns an error if an alarm stops
// the gate before the record, which is then in none.
func (b *batch) sound(at offsets.Source, v *rules.Verdict) error {
	for _, w := range b.across.alarms {
		if !w.stops(at, v) {
			continue
		}
		if !b.plan.waived[at] {
			state := w.raised[at.Partition].State
			return b.stop(at, v, []string{w.Name}, []string{fmt.Sprintf("the alarm on %s (%s)", state.Subject(), state.Reading())})
		}
		// Otherwise the next violation would stop the gate again.
		w.Clear()
		v.Route = rules.RouteQuarantine
	}
	for _, w := range b.across.alarms {
		counts, violates := w.Sees(v)
		_, stoppedHere := w.raised[at.Partition]
		switch {
		case w.Then == rules.Fail && stoppedHere:
			w.set(false, at) // the gate is past the record
			continue
		case !counts:
			continue
		}
		switch w.Add(violates); {
		case w.Then == rules.Fail:
		case len(w.raised) == 0 && w.High():
			w.set(true, at)
		case len(w.raised) > 0 && w.Low():
			w.set(false, at)
		}
	}
	return nil
}

func (b *batch) sealAlarms(t *offsets.Txn) (err error) {
	alarms := b.across.alarms
	var changes []Alarm
	for _, w := range alarms {
		for _, p := range w.touched {
			if note, ok := w.raised[p]; ok {
				err = errors.Join(err, offsets.Put(t, b.names.Checkpoint, alarmKey(w.Window, p), alarmNote{noteVersion, w.Identity, note}))
			} else {
				t.Produce(&kgo.Record{Topic: b.names.Checkpoint, Key: []byte(alarmKey(w.Window, p))})
			}
		}
		changes, w.changes, w.touched = append(changes, w.changes...), nil, nil
	}
	for _, change := range changes {
		event := b.event(events.AlarmChange, b.router.ruleset.Hash())
		event.Alarm, event.Source, event.Names = &change.State, change.Source, []string{change.Rule}
		err = errors.Join(err, b.publish(t, event))
	}
	t.OnCommit(func() {
		for _, w := range alarms {
			w.Commit()
		}
		for _, change := range changes {
			if change.Raised {
				b.log.Warn("the alarm on "+change.Subject()+" is raised: "+change.Reading(), "record", change.Source)
			} else {
				b.log.Info("the alarm on "+change.Subject()+" has cleared", "record", change.Source)
			}
		}
		if len(changes) > 0 {
			b.showAlarms(raisedByName(alarms))
		}
	})
	return err
}
