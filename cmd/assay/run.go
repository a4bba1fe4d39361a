package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/present"
	"github.com/assay/assay/internal/terminal"
	"github.com/assay/assay/rules"
	"github.com/assay/assay/stream"
)

func newRunCommand(app *app) *cobra.Command {
	var o stream.Options
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Gate the bronze topics into silver and quarantine",
		Long: `Runs the gates until SIGTERM or SIGINT, which finish the transaction in hand.
Start more instances of the same config to share the partitions. Readers of
silver and quarantine must set isolation.level=read_committed.

The exit code is 3 if a rule with on_violation: fail stopped a gate.`,
		Example: `  assay run
  assay run --once --json
  assay run --instance "$POD_NAME"
  assay run --waive orders.bronze/2/1041`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := app.config()
			if err != nil {
				return err
			}
			return app.runGates(cmd.Context(), cfg, o)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.Once, "once", false, "stop at the end offsets seen at the start")
	flags.StringVar(&o.Instance, "instance", "", "a stable `id`, unique to this instance; a restart under it resumes at once")
	flags.StringArrayVar(&o.Waive, "waive", nil, "quarantine the record with this `id` (topic/partition/offset) if it would stop the gate; repeatable")
	return cmd
}

// runGates runs the chosen gates, and prints what they committed however they end.
func (a *app) runGates(ctx context.Context, cfg *config.Config, o stream.Options) error {
	if o.Logger = a.log; a.gateName != "" {
		o.Gates = []string{a.gateName}
	}
	progress := terminal.StartProgress(a.stderr, "gating")
	o.Hooks.Committed = func(report *rules.Report, _ time.Duration) { progress.Add(report.Read) }
	reports, err := stream.Run(ctx, cfg, o)
	progress.Stop()
	if err == nil && o.Once {
		err = ctx.Err() // it did not reach the end
	}
	var results []printable
	for _, report := range reports {
		results = append(results, present.Report{Report: report})
	}
	return errors.Join(err, a.print(results...))
}
