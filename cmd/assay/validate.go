package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/assay/assay/config"
	"github.com/assay/assay/internal/terminal"
)

// validation is the output of `validate --json`.
type validation struct {
	Valid  bool          `json:"valid"`
	Errors config.Errors `json:"errors"`
}

func newValidateCommand(app *app) *cobra.Command {
	return &cobra.Command{
		Use:   "validate",
		Short: "Check the config, and list every mistake in it",
		Long: `Reads the config and the files that it names, and compiles every rule.
Each mistake is printed as file:line:col: message, and the exit code is then 2.`,
		Example: `  assay validate
  assay validate -c deploy/assay.yaml --json`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			cfg, gates, err := app.gates()
			if mistakes, ok := errors.AsType[config.Errors](err); ok && app.json {
				return errors.Join(err, app.printJSON(validation{Errors: mistakes}))
			} else if err != nil {
				return err
			}
			if app.json {
				return app.printJSON(validation{Valid: true, Errors: config.Errors{}})
			}
			rules := 0
			for _, gate := range gates {
				rules += len(gate.Spec.Rules)
			}
			_, err = fmt.Fprintf(app.stdout, "%s is valid: %s, %s\n",
				terminal.Safe(cfg.Path), terminal.Plural(int64(len(gates)), "gate"), terminal.Plural(int64(rules), "rule"))
			return err
		},
	}
}
