package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/gate"
	"terraform-provider-preflight/internal/report"
	"terraform-provider-preflight/internal/teardown"
)

func (p *Program) teardownCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "teardown", Short: "List what would outlive a cluster, and delete it with --yes", Args: cobra.NoArgs,
		Long: `List the Ingresses, Gateways, LoadBalancer Services and Karpenter nodes that would
outlive the cluster in the cloud. The exit status is 0 only if there are none. With
--yes, delete them as preflight_teardown does, and wait until their controllers have
cleaned up. That takes the cluster out of service.

For an EKS cluster that is gone, list what it has left in AWS, with the commands that
remove it. Nothing is ever written to AWS.`,
		Example: "  " + p.Name + " teardown --cluster-name test --yes\n  " + p.Name + " teardown --cluster-name old --vpc-id vpc-0a1b2c3d",
	}
	source, output, flags := p.clusterFlags(cmd), outputFlag(cmd, "text", "json"), cmd.Flags()
	options := teardown.Options{CommandLine: true}
	flags.BoolVarP(&options.Allowed, "yes", "y", false, "delete what is listed")
	flags.BoolVar(&options.Volumes, "delete-volumes", false, "also delete the claims whose volumes are not retained, and their data")
	keep := flags.StringSlice("keep", nil, "`objects` to leave: KIND/NAMESPACE/NAME, KIND/NAME, or a name or id in AWS, with * and ?")
	vpc := flags.String("vpc-id", "", "`id` of the VPC of a cluster that is gone; without it no leftover is confirmed")
	flags.DurationVar(&options.Timeout, "timeout", gate.Defaults.Timeout, "longest time for the deletions")
	flags.DurationVar(&options.FailAfter, "fail-after", gate.Defaults.FailAfter, failAfterUsage)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		for _, pattern := range *keep {
			if err := teardown.ValidateKeep(pattern); err != nil {
				return fmt.Errorf("--keep %q: %w", pattern, err)
			}
		}
		switch {
		case options.Timeout <= 0 || options.FailAfter < 0:
			return errors.New("--timeout must be more than zero, and --fail-after must not be negative")
		case flags.Changed("vpc-id") && (source.target.Name == "" || !strings.HasPrefix(*vpc, "vpc-")):
			return errors.New("--vpc-id takes an id such as vpc-0a1b2c3d, and needs --cluster-name")
		}
		options.Keep = *keep
		options.Volumes = options.Volumes || teardown.NamedIn(teardown.VolumesVariable, source.target.Name)
		target := teardown.Target{Connector: source.connector(), Target: source.target, VPC: *vpc}
		if options.Allowed {
			return p.tearDown(cmd.Context(), target, options, output.name)
		}
		return p.listTeardown(cmd.Context(), target, options.Scope, output.name)
	}
	return cmd
}

func (p *Program) listTeardown(ctx context.Context, target teardown.Target, scope teardown.Scope, format string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	list, err := teardown.Look(ctx, target, scope)
	if err != nil {
		if !cluster.IsConfigError(err) {
			p.status = exitUnknown
		}
		return err
	}
	p.status = statusOfList(list)
	if format == "json" {
		return report.JSON(p.Stdout, list)
	}
	closing := "Nothing is left."
	switch {
	case len(list.Delete) > 0:
		closing = "Nothing was written. Add --yes to carry this out."
	case list.Gone:
		closing = "The cluster is gone."
	case !list.Empty():
		closing = "The cluster has nothing to delete."
	}
	return p.printText(teardownText(list, list.Text(0), closing))
}

// teardownText begins with the cluster, since a kubeconfig's current context may not be the one that was meant.
func teardownText(list teardown.List, parts ...string) string {
	if list.Cluster != "" {
		parts = slices.Insert(parts, 0, "Cluster: "+report.Printable(list.Cluster))
	}
	return report.Paragraphs(parts...) + "\n"
}

func statusOfList(list teardown.List) int {
	switch {
	case !list.Empty():
		return exitUnhealthy
	case list.Incomplete:
		return exitUnknown
	}
	return exitHealthy
}

type teardownJSON struct {
	teardown.List
	Done       []teardown.Entry `json:"done"`
	Ending     gate.Ending      `json:"ending"`
	Waited     float64          `json:"waited_seconds"`
	RootCauses []string         `json:"root_causes"`
	Report     string           `json:"report"`
}

func (p *Program) tearDown(ctx context.Context, target teardown.Target, options teardown.Options, format string) error {
	display := startProgress(p.Stderr)
	options.Progress = display.show
	outcome, err := teardown.Run(ctx, target, options)
	if display.stop(); err != nil && outcome.Ending != gate.Interrupted {
		return err
	}
	parts := []string{teardown.Section("Done:", outcome.Done, 0)}
	if outcome.Ending == gate.Opened {
		p.status = statusOfList(outcome.List)
		parts = append(parts, outcome.Text(0), outcome.Why())
	} else {
		p.status = exitUnhealthy
		for _, problem := range outcome.Problems(0, "") {
			parts = append(parts, "Error: "+problem.Title+"\n"+problem.Detail)
		}
	}
	if outcome.Unread != nil && err == nil {
		p.status, err = exitUnknown, outcome.Unread
	}
	text := teardownText(outcome.List, parts...)
	if format == "json" {
		waited := outcome.Waited.Round(time.Millisecond).Seconds()
		return errors.Join(err,
			report.JSON(p.Stdout, teardownJSON{outcome.List, outcome.Done, outcome.Ending, waited, outcome.Blocked.RootCodes(), text}))
	}
	return errors.Join(err, p.printText(text))
}
