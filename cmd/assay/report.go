package main

import (
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/assay/assay/internal/dashboard"
)

func newReportCommand(app *app) *cobra.Command {
	var (
		output string
		since  time.Time
	)
	cmd := &cobra.Command{
		Use:   "report -o FILE",
		Short: "Write the data-quality page as one HTML file",
		Long: `Writes the gates' history, rules, events and newest quarantine entries as one HTML
file that opens without a server or a network. It holds records, with sensitive
columns masked. For a file of records, use check --report.`,
		Example: `  assay report -o quality.html
  assay report --gate orders --since 7d -o week.html`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if output == "" {
				return usageErrorf("give the file to write with -o, or - for stdout")
			}
			cfg, gates, err := app.gates()
			if err != nil {
				return err
			}
			if err := notAmong("-o", output, cfg.Files); err != nil {
				return err
			}
			html, err := dashboard.Report(cmd.Context(), cfg, gates, since, app.log)
			if err != nil {
				return err
			}
			return app.writeReport(output, html)
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "the HTML `file` to write; - is stdout")
	cmd.Flags().Var(momentFlag{&since}, "since", "begin at this time, or so long ago, such as 7d (default: all that is kept)")
	return cmd
}

// notAmong refuses an output that would overwrite one of the command's inputs.
func notAmong(flag, output string, inputs []string) error {
	if existing, err := os.Stat(output); err == nil {
		for _, path := range inputs {
			if input, err := os.Stat(path); err == nil && os.SameFile(existing, input) {
				return usageErrorf("%s would overwrite %s, which this command reads", flag, path)
			}
		}
	}
	return nil
}

func (a *app) writeReport(path string, html []byte) error {
	if path == "-" {
		_, err := a.stdout.Write(html)
		return err
	}
	if err := os.WriteFile(path, html, 0o666); err != nil {
		return err
	}
	a.log.Info("wrote the report", "file", path)
	return nil
}
