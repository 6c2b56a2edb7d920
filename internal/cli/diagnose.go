package cli

import (
	"io"

	"github.com/spf13/cobra"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/report"
)

func (p *Program) diagnoseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "diagnose", Short: "Run the checks once, on a cluster or on files", Args: cobra.NoArgs,
		Long: `Run the checks once. Nothing is written to the cluster without --probe.

--from reads a snapshot, the JSON or YAML of kubectl get, kubectl cluster-info dump,
a must-gather, an Insights archive, a troubleshoot bundle or sonobuoy's results, as
a file, a folder or an archive. A dump is judged on what it holds, and the report
lists what it does not.`,
		Example: "  " + p.Name + " diagnose --namespaces 'kube-system,team-*'\n  " + p.Name + " diagnose --from must-gather/ --output json",
	}
	source, flags, output := p.sourceFlags(cmd), addSelectionFlags(cmd), outputFlag(cmd, "text", "json", "junit", "markdown")
	probe := addProbeFlags(cmd, false)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		selection, err := flags.parse()
		if err != nil {
			return err
		}
		if selection.Probe, err = probe.parse(); err != nil {
			return err
		}
		selection.Thorough = true
		result, err := source.diagnose(cmd.Context(), selection)
		if err != nil {
			return err
		}
		return p.printResult(output, result)
	}
	return cmd
}

// printResult also sets the exit status.
func (p *Program) printResult(output *format, result check.Result) error {
	p.status = exitStatus(result.Status)
	switch output.name {
	case "json":
		return report.JSON(p.Stdout, report.DiagnoseFiles(result))
	case "junit":
		return report.JUnit(p.Stdout, result, "")
	case "markdown":
		_, err := io.WriteString(p.Stdout, report.Markdown(result, ""))
		return err
	}
	return p.printText(report.Text(result))
}
