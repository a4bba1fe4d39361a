package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/assay/assay/internal/inspect"
	"github.com/assay/assay/internal/present"
	"github.com/assay/assay/internal/site"
)

func newStatusCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show totals, lag, members and the last failure",
		Long:  "Reads where each gate stands from Kafka, so it covers every instance and every restart.",
		Example: `  assay status
  assay status --json | jq .lag`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return app.onGates(cmd.Context(), connected(func(ctx context.Context, gate *site.Gate) (printable, error) {
				status, err := inspect.ReadStatus(ctx, gate)
				return unlessFailed(present.Status{Status: status}, err)
			}))
		},
	}
}
