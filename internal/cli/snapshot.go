package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/report"
)

func (p *Program) snapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "snapshot", Short: "Save what the checks read, for diagnose --from", Args: cobra.NoArgs,
		Long: `Write what the checks read to standard output, as a versioned JSON file. It holds
no Secret, token, environment value, command line or raw log.

It covers all namespaces unless --namespaces is given or that is not allowed.
To diagnose it later with --resolve, --wait-for or --can-i, give them here too.
The exit status is 0, or 3 if a check's input could not be read.`,
		Example: "  " + p.Name + " snapshot > cluster.json\n  " + p.Name + " diagnose --from cluster.json",
	}
	source, flags := p.sourceFlags(cmd), addSelectionFlags(cmd)
	outputFlag(cmd, "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		selection, err := flags.parse()
		if err != nil {
			return err
		}
		wide := selection
		if len(selection.Namespaces) == 0 {
			wide.Namespaces = []string{"*"}
		}
		view, err := source.read(cmd.Context(), wide.ThoroughScope())
		if err == nil && len(selection.Namespaces) == 0 && source.from == "" && view.API.Obstacle == "" && len(check.Run(view, wide).Gaps) > 0 {
			view, err = source.read(cmd.Context(), selection.ThoroughScope())
		}
		if err != nil {
			return err
		}
		if gaps := report.Gaps(check.Run(view, selection)); len(gaps) > 0 {
			p.status = exitUnknown
			fmt.Fprintf(p.Stderr, "The snapshot is incomplete.\n%s\n", strings.Join(gaps, "\n"))
		}
		return view.Encode(p.Stdout)
	}
	return cmd
}
