package cli

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/gate"
	"terraform-provider-preflight/internal/repair"
	"terraform-provider-preflight/internal/report"
)

const failAfterUsage = "give up when a root cause that needs action has lasted this long"

// waitFlags are what wait has beside the flags of diagnose.
type waitFlags struct {
	gate.Limits
	retryStalled bool
	condition    string
}

func addWaitFlags(cmd *cobra.Command) *waitFlags {
	w, flags := &waitFlags{}, cmd.Flags()
	flags.DurationVar(&w.Timeout, "timeout", gate.Defaults.Timeout, "longest wait")
	flags.DurationVar(&w.StableFor, "stable-for", gate.Defaults.StableFor, "how long health must hold")
	flags.DurationVar(&w.FailAfter, "fail-after", gate.Defaults.FailAfter, failAfterUsage)
	flags.BoolVar(&w.retryStalled, "retry-stalled", false,
		"wake controllers that sleep in back-off, and recreate Pending pods that missed their Fargate profile or that Fargate refused")
	flags.StringVar(&w.condition, "for", "", "what each TYPE/NAME must have, as `condition=TYPE`, or delete (default: it must be ready)")
	return w
}

// addObjects adds the TYPE/NAME arguments to a selection.
func (w *waitFlags) addObjects(selection *check.Selection, args []string, source *source) error {
	specs, err := parseObjects(args, w.condition, selection.Namespaces, source.kubeconfig().Namespace)
	selection.WaitFor = append(selection.WaitFor, specs...)
	return err
}

func (p *Program) waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "wait [TYPE/NAME ...]", Short: "Wait until the cluster is healthy, or name why it is not",
		Long: `Wait until the cluster is healthy, as preflight_gate does, and any objects that
are named are ready. They are in the namespace of -n, or else the context's.
Progress goes to standard error and the result to standard output. Without
--retry-stalled, only the probe's short-lived Jobs are written to the cluster.`,
		Example: "  " + p.Name + " wait deployment/web -n shop\n  " + p.Name +
			" wait --min-nodes 3 --timeout 10m --output junit > preflight.xml",
	}
	source, flags, output := p.clusterFlags(cmd), addSelectionFlags(cmd), outputFlag(cmd, "text", "json", "junit", "markdown")
	probe, own := addProbeFlags(cmd, true), addWaitFlags(cmd)
	// A wait goes on trying while someone logs in, and so keeps to its timeout.
	source.config.AwaitLogin = false
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		options := gate.Options{Limits: own.Limits}
		if options.Selection, err = flags.parse(); err != nil {
			return err
		}
		if options.Selection.Probe, err = probe.parse(); err != nil {
			return err
		}
		switch err := own.addObjects(&options.Selection, args, source); {
		case err != nil:
			return err
		case options.Timeout <= 0 || options.StableFor < 0 || options.FailAfter < 0:
			return errors.New("--timeout must be more than zero, and --stable-for and --fail-after must not be negative")
		case cmd.Flags().Changed("stable-for") && options.StableFor > options.Timeout:
			return fmt.Errorf("--stable-for (%s) is longer than --timeout (%s), so the wait could never succeed", options.StableFor,
				options.Timeout)
		}

		display := startProgress(p.Stderr)
		if options.Progress = display.show; own.retryStalled {
			options.Helper = repair.RetryStalled(display.show)
		}
		outcome, err := gate.Wait(cmd.Context(), source.dialer(), options)
		if display.stop(); err != nil && outcome.Ending != gate.Interrupted {
			return err
		}
		return errors.Join(err, p.printOutcome(outcome, output.name))
	}
	return cmd
}

func (p *Program) printOutcome(outcome gate.Outcome, format string) error {
	unstable := ""
	if p.status = exitStatus(outcome.Verdict()); outcome.Verdict() != outcome.Status {
		unstable = outcome.Why()
	}
	switch format {
	case "json":
		return report.JSON(p.Stdout, struct {
			report.Diagnosis
			Ending gate.Ending `json:"ending"`
			Waited float64     `json:"waited_seconds"`
		}{report.Diagnose(outcome.Result), outcome.Ending, outcome.Waited.Round(time.Millisecond).Seconds()})
	case "junit":
		return report.JUnit(p.Stdout, outcome.Result, unstable)
	case "markdown":
		result := outcome.Result
		result.Status = outcome.Verdict()
		_, err := io.WriteString(p.Stdout, report.Markdown(result, outcome.Why()))
		return err
	}
	return p.printText(fmt.Sprintf("%s\n%s\n", report.Text(outcome.Result), outcome.Why()))
}
