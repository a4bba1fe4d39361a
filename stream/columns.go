package stream

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/assay/assay/internal/events"
	"github.com/assay/assay/offsets"
	"github.com/assay/assay/rules"
	"github.com/assay/assay/schemas"
)

// Under `evolution: merge`, instances agree on a new column's type through a
// topic with one partition. Each proposes, then reads the topic back, and the
// first proposal for a name wins. Only then is the record judged for good.

const proposalVersion = 1

type proposal struct {
	Version int `json:"version"`
	events.Column
}

// newColumnsError interrupts a transaction: a proposal can be read back only
// once it is committed.
type newColumnsError struct{ columns []schemas.Field }

func (e *newColumnsError) Error() string { return "a record has new columns" }

// MergedColumns returns the columns that `evolution: merge` has added, in the
// order in which they came. A nested one is named by its path.
func (g *Gate) MergedColumns(ctx context.Context) ([]schemas.Field, error) {
	if g.spec.Spec.Evolution != rules.EvolutionMerge {
		return nil, nil
	}
	if topics, err := g.cluster.Topics(ctx, g.names.Columns); len(topics) == 0 {
		return nil, err
	}
	var columns []schemas.Field
	_, err := g.cluster.ScanLog(ctx, g.names.Columns, 0, func(r *kgo.Record) error {
		p, err := offsets.Decode[proposal](r.Value, proposalVersion)
		var t *schemas.Type
		if err == nil {
			t, _, err = schemas.ParseType(p.Type)
		}
		if err != nil {
			return offsets.Permanent(fmt.Errorf("topic %s, offset %d: %w", r.Topic, r.Offset, err))
		}
		if findColumn(columns, p.Name) < 0 {
			columns = append(columns, schemas.Field{Name: p.Name, Type: t})
		}
		return nil
	})
	return columns, err
}

func findColumn(columns []schemas.Field, name string) int {
	return slices.IndexFunc(columns, func(f schemas.Field) bool { return strings.EqualFold(f.Name, name) })
}

func (r *router) loadColumns(ctx context.Context) error {
	merged, err := r.gate.MergedColumns(ctx)
	r.adopt(merged)
	return err
}

func (r *router) adopt(merged []schemas.Field) {
	r.merged, r.ruleset = merged, r.base.WithColumns(merged)
	r.judge = r.ruleset.NewJudge(r.options)
	if r.bare != nil {
		r.bareJudge = r.bare.WithColumns(merged).NewJudge(r.options)
	}
}

func (r *router) propose(ctx context.Context, turn *offsets.Turn, columns []schemas.Field) error {
	g, known := r.gate, len(r.merged)
	if err := r.loadColumns(ctx); err != nil || len(r.merged) > known {
		return err // others' proposals may settle it
	}
	var ours []events.Column
	for _, c := range columns {
		if findColumn(r.merged, c.Name) < 0 {
			ours = append(ours, events.Column{Name: strings.Clone(c.Name), Type: c.Type.String()})
		}
	}
	if len(ours) == 0 {
		return offsets.Permanent(fmt.Errorf("stopped before %s: its column %s is in %s, but does not fit the configured schema", r.source(), columns[0].Name, g.names.Columns))
	}
	err := turn.Transact(ctx, func(t *offsets.Txn) error {
		for _, c := range ours {
			if err := offsets.Put(t, g.names.Columns, "", proposal{proposalVersion, c}); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		err = r.loadColumns(ctx)
	}
	if err != nil {
		return err
	}
	event := g.event(events.Schema, r.ruleset.Hash())
	for _, c := range ours {
		if i := findColumn(r.merged, c.Name); i >= 0 && r.merged[i].Name == c.Name && r.merged[i].Type.String() == c.Type {
			event.Columns = append(event.Columns, c)
			g.log.Info("merged a new column", "column", c.Name, "type", c.Type)
		}
	}
	if len(event.Columns) == 0 {
		return nil
	}
	return turn.Transact(ctx, func(t *offsets.Txn) error { return g.publish(t, event) })
}
