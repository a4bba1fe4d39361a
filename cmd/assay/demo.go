package main

import (
	"github.com/spf13/cobra"

	"github.com/assay/assay/internal/demo"
)

func newDemoCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "See a gate at work; needs no Kafka and no config",
		Long: `Gates made-up orders through an embedded broker, shows the report, mends and
replays some of the quarantine, and audits the result.`,
		Example: "  assay demo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			d, err := demo.Start(cmd.Context(), app.log)
			if err != nil {
				return err
			}
			defer d.Close()
			tour, err := d.Tour(cmd.Context())
			if err != nil {
				return err
			}
			return app.print(tour)
		},
	}
}
