package site

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/assay/assay/internal/events"
	"github.com/assay/assay/offsets"
	"github.com/assay/assay/schemas"
)

const proposalVersion = 1

type proposal struct {
	Version int `json:"version"`
	events.Column
}

// Propose offers a type for a new column. The first proposal for a name wins.
func (g *Gate) Propose(t *offsets.Txn, c events.Column) error {
	return offsets.Put(t, g.Names.Columns, "", proposal{proposalVersion, c})
}

// MergedColumns returns the columns that `evolution: merge` has added, in the
// order in which they came. A nested one is named by its path.
func (g *Gate) MergedColumns(ctx context.Context) ([]schemas.Field, error) {
	if g.Spec.Spec.Evolution != schemas.EvolutionMerge {
		return nil, nil
	}
	if topics, err := g.Cluster.Topics(ctx, g.Names.Columns); len(topics) == 0 {
		return nil, err
	}
	var columns []schemas.Field
	_, err := g.Cluster.ScanLog(ctx, g.Names.Columns, 0, func(r *kgo.Record) error {
		p, err := offsets.Decode[proposal](r.Value, proposalVersion)
		var t *schemas.Type
		if err == nil {
			t, _, err = schemas.ParseType(p.Type)
		}
		if err != nil {
			return offsets.Permanent(fmt.Errorf("topic %s, offset %d: %w", r.Topic, r.Offset, err))
		}
		if FindColumn(columns, p.Name) < 0 {
			columns = append(columns, schemas.Field{Name: p.Name, Type: t})
		}
		return nil
	})
	return columns, err
}

// FindColumn returns the index of a name in any case, or -1.
func FindColumn(columns []schemas.Field, name string) int {
	return slices.IndexFunc(columns, func(f schemas.Field) bool { return strings.EqualFold(f.Name, name) })
}
