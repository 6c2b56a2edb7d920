// Package cli is the command line: the provider's checks, for CI and for people
// without Terraform.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/redact"
	"terraform-provider-preflight/internal/report"
)

// The exit statuses.
const (
	exitHealthy     = 0
	exitUnhealthy   = 1
	exitUsage       = 2
	exitUnknown     = 3
	exitInterrupted = 130
)

// Program is one run of the command line.
type Program struct {
	// Name is what the user typed to start it.
	Name, Version  string
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	status int
}

// Run returns the exit status.
func (p *Program) Run(ctx context.Context, args []string) int {
	root := &cobra.Command{
		Use:   p.Name,
		Short: "Find out whether a Kubernetes cluster works, and if not, why",
		Long: `Find out whether a Kubernetes cluster works, and if not, name the root cause and the fix.

It connects as kubectl does, or to EKS with --cluster-name. Started by Terraform,
this same program is the provider.

Exit status: 0 healthy, 1 unhealthy, 2 bad usage or input, 3 unknown.`,
		Version: p.Version, SilenceErrors: true, SilenceUsage: true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(p.planCommand(), p.diagnoseCommand(), p.waitCommand(), p.repairCommand(), p.explainCommand(), p.timelineCommand(),
		p.snapshotCommand(), p.teardownCommand(), p.versionCommand())
	root.SetIn(p.Stdin)
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)
	if len(args) == 0 {
		root.SetOut(p.Stderr)
		args, p.status = []string{"--help"}, exitUsage
	}
	root.SetArgs(args)

	err := root.ExecuteContext(ctx)
	switch {
	case errors.Is(err, context.Canceled):
		fmt.Fprintln(p.Stderr, "Interrupted.")
		return exitInterrupted
	case err != nil:
		fmt.Fprintln(p.Stderr, "Error:", report.Printable(strings.Join(strings.Fields(redact.Text(err.Error())), " ")))
		if p.status == exitHealthy {
			return exitUsage
		}
	}
	return p.status
}

func (p *Program) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { fmt.Fprintln(p.Stdout, "terraform-provider-preflight", p.Version) },
	}
}

func exitStatus(status check.Status) int {
	switch status {
	case check.Healthy:
		return exitHealthy
	case check.Unknown:
		return exitUnknown
	}
	return exitUnhealthy
}

// format is the value of --output.
type format struct {
	name    string
	allowed []string
}

func outputFlag(cmd *cobra.Command, allowed ...string) *format {
	f := &format{name: allowed[0], allowed: allowed}
	cmd.Flags().VarP(f, "output", "o", "one of "+strings.Join(allowed, ", "))
	return f
}

func (f *format) String() string { return f.name }
func (f *format) Type() string   { return "format" }

func (f *format) Set(name string) error {
	if !slices.Contains(f.allowed, name) {
		return fmt.Errorf("must be one of %s", strings.Join(f.allowed, ", "))
	}
	f.name = name
	return nil
}
