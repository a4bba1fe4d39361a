package stream

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/assay/assay/internal/events"
	"github.com/assay/assay/internal/units"
	"github.com/assay/assay/offsets"
)

// ResetOptions say where [Gate.Reset] moves the gate.
type ResetOptions struct {
	// To is earliest, latest, an offset, a time or an age. Two more mend a gate
	// that refuses to start: checkpoint keeps its own position as nearly as the
	// topic allows, and group accepts where someone moved the group's offsets.
	To string
	// Topic and Partitions, if set, limit the move.
	Topic      string
	Partitions []int32
	// Execute makes the move. Without it, nothing is changed.
	Execute bool
}

// Move is one partition's part in a reset. From and To are next offsets to read.
type Move struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
	// Recreated says that the topic is a new one of the same name.
	Recreated bool `json:"recreated,omitempty"`
}

// Reset moves the checkpoint and the group's offsets together, under the hold.
func (g *Gate) Reset(ctx context.Context, o ResetOptions) ([]Move, error) {
	if o.Topic != "" && !slices.Contains(g.spec.Bronze, o.Topic) {
		return nil, blame(ErrUsage, fmt.Errorf("%s is not a bronze topic of gate %s", o.Topic, g.spec.Name))
	}
	// The preview also finds a bad request before the hold disturbs anyone.
	moves, err := g.previewReset(ctx, o)
	if err != nil || !o.Execute {
		return moves, err
	}
	if _, err := g.ensureTopics(ctx); err != nil {
		return nil, err
	}
	done := false
	err = g.command(ctx, "reset", true, func(ctx context.Context, turn *offsets.Turn, at *offsets.Resumed) error {
		if done { // a commit whose answer was lost
			return nil
		}
		if moves, err = g.moves(ctx, o, at.Checkpoints); err != nil {
			return err
		}
		return turn.Transact(ctx, func(t *offsets.Txn) error {
			t.OnCommit(func() { done = true })
			return g.move(t, at.Ledger, moves)
		})
	})
	return moves, err
}

func (g *Gate) previewReset(ctx context.Context, o ResetOptions) ([]Move, error) {
	ledger, err := g.ledger(ctx)
	if err != nil {
		return nil, err
	}
	return g.moves(ctx, o, ledger.Checkpoints)
}

// ledger reads the checkpoints for a report. A gate that has not run has none.
func (g *Gate) ledger(ctx context.Context) (*offsets.Ledger, error) {
	if topics, err := g.cluster.Topics(ctx, g.names.Checkpoint); len(topics) == 0 {
		return new(offsets.Ledger), err
	}
	return g.cluster.ReadLedger(ctx, g.names.Checkpoint)
}

func (g *Gate) move(t *offsets.Txn, ledger *offsets.Ledger, moves []Move) error {
	event := g.event(events.Reset, "")
	for _, m := range moves {
		p := offsets.Partition{Topic: m.Topic, Number: m.Partition}
		cp := ledger.Checkpoints[p]
		cp.Partition, cp.Position, cp.TopicID = p, offsets.At(m.To), g.topic(m.Topic).ID
		if err := ledger.Save(t, cp); err != nil {
			return err
		}
		event.Moves = append(event.Moves, events.Move{Partition: p, From: m.From, To: m.To, Recreated: m.Recreated})
	}
	return g.publish(t, event)
}

func (g *Gate) moves(ctx context.Context, o ResetOptions, checkpoints map[offsets.Partition]offsets.Checkpoint) ([]Move, error) {
	spans, topics, err := g.bronzeSpans(ctx)
	if err != nil {
		return nil, err
	}
	targets, err := g.targets(ctx, o.To, spans)
	if err != nil {
		return nil, err
	}
	var moves []Move
	for _, p := range slices.SortedFunc(maps.Keys(spans), offsets.Partition.Compare) {
		if o.Topic != "" && p.Topic != o.Topic || len(o.Partitions) > 0 && !slices.Contains(o.Partitions, p.Number) {
			continue
		}
		span := spans[p]
		m := Move{Topic: p.Topic, Partition: p.Number, From: span.Next}
		if cp, ok := checkpoints[p]; ok {
			m.From, m.Recreated = cp.Next, cp.TopicID != "" && cp.TopicID != topics[p.Topic].ID
		}
		to, ok := targets[p]
		if !ok && !m.Recreated {
			to = m.From
		}
		m.To = min(max(to, span.Next), span.End)
		moves = append(moves, m)
	}
	if len(moves) == 0 {
		return nil, blame(ErrUsage, fmt.Errorf("bronze has no partition %v", o.Partitions))
	}
	return moves, nil
}

// bronzeSpans returns what the bronze topics hold, as far as it is committed.
func (g *Gate) bronzeSpans(ctx context.Context) (map[offsets.Partition]offsets.Span, map[string]offsets.Topic, error) {
	topics, err := g.cluster.Topics(ctx, g.spec.Bronze...)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range g.spec.Bronze {
		if _, ok := topics[name]; !ok {
			return nil, nil, offsets.Permanent(fmt.Errorf("bronze topic %s does not exist", name))
		}
	}
	ends, err := g.cluster.StableEnds(ctx, g.spec.Bronze...)
	if err != nil {
		return nil, nil, err
	}
	spans, err := g.cluster.Spans(ctx, ends)
	return spans, topics, err
}

// targets returns where To points. A partition that it leaves out stays put.
func (g *Gate) targets(ctx context.Context, to string, spans map[offsets.Partition]offsets.Span) (map[offsets.Partition]int64, error) {
	targets := map[offsets.Partition]int64{}
	var start offsets.Start
	switch offset, notNumber := strconv.ParseUint(to, 10, 63); {
	case to == "checkpoint":
		return targets, nil
	case to == "group":
		return g.cluster.Committed(ctx, g.names.Group)
	case notNumber == nil:
		for p := range spans {
			targets[p] = int64(offset)
		}
		return targets, nil
	case to == "earliest", to == "latest":
		start.Latest = to == "latest"
	default:
		var err error
		if start.At, err = units.Moment(to, time.Now()); err != nil {
			return nil, blame(ErrUsage, fmt.Errorf("--to %q: expected earliest, latest, checkpoint, group, an offset, a time such as 2025-06-01T12:00:00Z, or an age such as 2h", to))
		}
	}
	return start.Offsets(ctx, g.cluster, g.spec.Bronze...)
}
