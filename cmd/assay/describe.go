package main

import (
	"github.com/spf13/cobra"

	"github.com/assay/assay/internal/report"
)

func newDescribeCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "describe",
		Short: "List the schema and every resolved rule",
		Long: `Shows each gate as it will run: its topics, cleaning steps and schema, each rule
with its action and the file it came from, and the hash that identifies the ruleset.`,
		Example: `  assay describe
  assay describe --gate orders --json | jq -r '.rules[].name'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, gates, err := app.gates()
			if err != nil {
				return err
			}
			var descriptions []printable
			for _, gate := range gates {
				ruleset, err := cfg.Ruleset(cmd.Context(), gate)
				if err != nil {
					return err
				}
				descriptions = append(descriptions, report.Describe(gate, ruleset))
			}
			if app.gateName == "" {
				for _, view := range cfg.Views {
					descriptions = append(descriptions, report.DescribeView(view))
				}
			}
			return app.print(descriptions...)
		},
	}
}
