package stream

import (
	"context"
	"fmt"
	"strings"

	"github.com/assay/assay/internal/site"

	"github.com/assay/assay/internal/events"
	"github.com/assay/assay/offsets"
	"github.com/assay/assay/schemas"
)

// Under `evolution: merge`, instances agree on a new column's type through a
// topic with one partition. Each proposes, then reads the topic back, and the
// first proposal for a name wins. Only then is the record judged for good.

// newColumnsError interrupts a transaction: a proposal can be read back only
// once it is committed.
type newColumnsError struct{ columns []schemas.Field }

func (e *newColumnsError) Error() string { return "a record has new columns" }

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
		if site.FindColumn(r.merged, c.Name) < 0 {
			ours = append(ours, events.Column{Name: strings.Clone(c.Name), Type: c.Type.String()})
		}
	}
	if len(ours) == 0 {
		return offsets.Permanent(fmt.Errorf("stopped before %s: its column %s is in %s, but does not fit the configured schema", r.source(), columns[0].Name, g.Names.Columns))
	}
	err := turn.Transact(ctx, func(t *offsets.Txn) error {
		for _, c := range ours {
			if err := g.Propose(t, c); err != nil {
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
	event := g.Event(events.Schema, r.ruleset.Hash())
	for _, c := range ours {
		if i := site.FindColumn(r.merged, c.Name); i >= 0 && r.merged[i].Name == c.Name && r.merged[i].Type.String() == c.Type {
			event.Columns = append(event.Columns, c)
			g.Log.Info("merged a new column", "column", c.Name, "type", c.Type)
		}
	}
	if len(event.Columns) == 0 {
		return nil
	}
	return turn.Transact(ctx, func(t *offsets.Txn) error { return g.Publish(t, event) })
}
