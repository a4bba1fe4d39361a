package check

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/references"
	"github.com/assay/assay/internal/sqlstore"
	"github.com/assay/assay/schemas"
)

// AddReferences makes a table of the parents of each of a gate's `references`
// rules. It goes by the rule's name, and by its topic's or its file's without the
// extensions, where those are not taken.
func AddReferences(catalog sqlstore.Catalog, cfg *config.Config, gate *config.Gate, withRows bool) {
	for i, rule := range gate.Spec.Rules {
		ref := rule.References
		if ref == nil {
			continue
		}
		table := &sqlstore.Table{Loose: true, Sensitive: gate.Spec.Sensitive}
		source := sqlstore.Source{Open: func(ctx context.Context) (*sqlstore.Table, error) {
			if table.Scan != nil || !withRows {
				return table, nil
			}
			ruleset, err := cfg.Ruleset(ctx, gate)
			if err != nil {
				return nil, err
			}
			rows, err := references.Rows(ctx, cfg, ref, ruleset.KeyTypes(i))
			if err != nil {
				return nil, err
			}
			table.Scan = func(_ context.Context, visit func(schemas.Value) error) error {
				for _, row := range rows {
					if err := visit(row); err != nil {
						return err
					}
				}
				return nil
			}
			return table, nil
		}}
		file, _, _ := strings.Cut(filepath.Base(ref.File), ".")
		for _, name := range []string{ref.Topic, file, rule.Name} {
			if _, taken := catalog[strings.ToLower(name)]; !taken && name != "" {
				catalog[strings.ToLower(name)] = source
			}
		}
	}
}
