package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/assay/assay/internal/present"
	"github.com/assay/assay/stream"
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
			return app.onGates(cmd.Context(), func(ctx context.Context, _ string, gate *stream.Gate) (printable, error) {
				status, err := gate.Status(ctx)
				return unlessFailed(present.Status{Status: status}, err)
			})
		},
	}
}
