package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/spf13/cobra"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/rules"
)

func (p *Program) explainCommand() *cobra.Command {
	return &cobra.Command{
		Use: "explain [CODE]", Short: "Say what a finding's code means, or list the codes", Args: cobra.MaximumNArgs(1),
		Example: "  " + p.Name + " explain fargate_no_profile",
		RunE: func(_ *cobra.Command, args []string) error {
			entries := rules.WithPlans().Entries
			if len(args) == 0 {
				var list strings.Builder
				for _, e := range entries {
					fmt.Fprintf(&list, "%-10s %s\n", e.Check, e.Code)
				}
				return p.printText(list.String())
			}
			// A report has the code in brackets.
			code := strings.Trim(args[0], "[]")
			distance := func(e check.Entry) int { return levenshtein.Distance(code, string(e.Code), nil) }
			e := slices.MinFunc(entries, func(a, b check.Entry) int { return distance(a) - distance(b) })
			if string(e.Code) != code {
				return fmt.Errorf("%q is not a code; the nearest is %s, and %s explain lists them all", code, e.Code, p.Name)
			}
			return p.printText(fmt.Sprintf("%s (check: %s)\n\n  Meaning: %s\n\n  Decided: %s\n\n  Fix: %s\n", e.Code, e.Check, e.Meaning,
				e.Decided, e.Fix))
		},
	}
}
