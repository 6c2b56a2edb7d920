package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"terraform-provider-preflight/internal/check/rules"
	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/forecast"
	"terraform-provider-preflight/internal/tfplan"
)

func (p *Program) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "plan FILE", Short: "Say what AWS would refuse in a Terraform plan, and what would never come up",
		Long: `Judge the EKS clusters in a plan, before the apply. FILE is the output of
terraform show -json or tofu show -json, or - for standard input.

It only reads: the plan, its .tf files, AWS's catalogues and quotas, and what the plan
refers to in the account. What is unknown or denied is listed as not checked. No value
that the plan marks as sensitive is printed.`,
		Example: "  terraform plan -out plan\n  terraform show -json plan | " + p.Name + " plan -",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("give one plan, as in: terraform show -json PLANFILE | %s -", cmd.CommandPath())
			}
			return nil
		},
	}
	options := forecast.Options{Config: cluster.Config{Version: p.Version}}
	var ignore []string
	var source string
	flags, output := cmd.Flags(), outputFlag(cmd, "text", "json", "junit", "markdown")
	flags.BoolVar(&options.Offline, "offline", false, "make no call to AWS, and judge only what the plan shows")
	flags.StringVar(&options.Config.AWS.Region, "region", "",
		"AWS `region`, where the plan does not show it (default: AWS_REGION, or the profile's)")
	flags.StringVar(&options.Config.AWS.Profile, "profile", "",
		"`name` of the AWS profile (default: the provider block's, then AWS_PROFILE)")
	flags.StringVar(&source, "source", "",
		"`directory` of the root module, whose expressions show what a plan leaves out (default: this one, or else FILE's)")
	// A slice flag would read the quotes in an address as CSV's.
	flags.StringArrayVar(&ignore, "ignore", nil, "`findings` to make warnings of: code or code:address, with * and ?")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		for _, list := range ignore {
			for rule := range strings.SplitSeq(list, ",") {
				// An address is one name, though a key in it may have a slash.
				rule = strings.ReplaceAll(rule, "/", "?")
				if err := rules.WithPlans().ValidateIgnore(rule); err != nil {
					return fmt.Errorf("--ignore: %w", err)
				}
				options.Ignore = append(options.Ignore, rule)
			}
		}
		name := cmp.Or(strings.TrimPrefix(args[0], "-"), "standard input")
		plan, err := p.readPlan(args[0])
		if err != nil {
			return fmt.Errorf("cannot read a plan from %s: %w", name, err)
		}
		if err := useSource(plan, source, args[0]); err != nil {
			return err
		}
		result, err := forecast.OfTerraform(cmd.Context(), plan, options)
		if err != nil {
			return fmt.Errorf("cannot judge the plan from %s: %w", name, err)
		}
		return p.printResult(output, result)
	}
	return cmd
}

func useSource(plan *tfplan.Plan, dir, planFile string) error {
	switch {
	case plan.UseSource(cmp.Or(dir, ".")):
	case dir != "":
		return fmt.Errorf("--source: %s has no .tf or .tofu file: give the directory in which the plan was made", dir)
	default:
		plan.UseSource(filepath.Dir(planFile))
	}
	return nil
}

func (p *Program) readPlan(path string) (*tfplan.Plan, error) {
	// Nearly all that is decoded stays in use, so a collection meanwhile would free little.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	if path == "-" {
		return tfplan.Read(p.Stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > 2*tfplan.MaxSize {
		return nil, tfplan.ErrTooLarge
	}
	return tfplan.Read(file)
}
