package cli

import (
	"context"

	"github.com/spf13/cobra"

	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/collect"
	"terraform-provider-preflight/internal/report"
	"terraform-provider-preflight/internal/timeline"
)

func (p *Program) timelineCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "timeline", Short: "Show where time went while controllers' pods were refused", Args: cobra.NoArgs,
		Long: `Show the stalls in a cluster's events, or in an events file: the spans in which a
controller's pods were refused, and how long it then slept. Stalls are history,
so the exit status is 0 whenever the events could be read.`,
		Example: "  " + p.Name + " timeline --from events.json --output svg > stalls.svg",
	}
	source, output := p.sourceFlags(cmd), outputFlag(cmd, "text", "json", "junit", "svg")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		history, err := p.history(cmd.Context(), source)
		if err != nil {
			return err
		}
		switch output.name {
		case "json":
			return report.JSON(p.Stdout, report.NewTimeline(history))
		case "junit":
			return report.TimelineJUnit(p.Stdout, history)
		case "svg":
			return report.TimelineSVG(p.Stdout, history)
		}
		return report.TimelineText(p.Stdout, history)
	}
	return cmd
}

func (p *Program) history(ctx context.Context, source *source) (timeline.History, error) {
	if source.from == "" {
		history, err := collect.Stalls(ctx, source.connector(), source.target)
		if err != nil && !cluster.IsConfigError(err) {
			p.status = exitUnknown
		}
		return history, err
	}
	return timeline.FromPath(source.from, p.Stdin)
}
