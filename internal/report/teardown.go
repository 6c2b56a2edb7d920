package report

import (
	"fmt"
	"slices"
	"strings"

	"terraform-provider-preflight/internal/teardown"
)

// TeardownList spells out a list, with at most limit entries in each part; zero is no limit. Each entry is indented, which keeps
// Terraform from wrapping it.
func TeardownList(list teardown.List, limit int) string {
	inAWS := "In AWS, for the controllers to delete:"
	if slices.ContainsFunc(list.AWS, func(e teardown.Entry) bool { return e.Command != "" }) {
		inAWS = "Left in AWS, in an order in which it can be deleted:"
	}
	var notProved []string
	for _, what := range list.NotProved {
		notProved = append(notProved, "Not proved: "+Printable(what))
	}
	return paragraphs(
		TeardownEntries("To suspend:", list.Suspend, limit),
		TeardownEntries("To delete:", list.Delete, limit),
		TeardownEntries(inAWS, list.AWS, limit),
		TeardownEntries("To stay:", list.Stay, limit),
		strings.Join(notProved, "\n"),
	)
}

// TeardownEntries is one part of a list, or "" if that is empty.
func TeardownEntries(title string, entries []teardown.Entry, limit int) string {
	if len(entries) == 0 {
		return ""
	}
	lines := []string{title}
	for i, entry := range entries {
		if limit > 0 && i == limit {
			lines = append(lines, fmt.Sprintf("  and %d more, which preflight teardown lists", len(entries)-limit))
			break
		}
		line := "  " + Printable(entry.String())
		if entry.Doubt != "" {
			line += ": not confirmed, since " + entry.Doubt
		}
		lines = append(lines, line)
		if entry.Command != "" {
			lines = append(lines, "    "+Printable(entry.Command))
		}
	}
	return strings.Join(lines, "\n")
}

// TeardownProblems describes why an allowed teardown did not finish. The closing lines end the last.
func TeardownProblems(o teardown.Outcome, limit int, closing string) []Problem {
	closing = paragraphs(TeardownList(o.List, limit), strings.TrimSpace(o.Why()+"\n"+closing))
	if len(o.Blocked.RootCauses()) == 0 {
		return []Problem{{"The teardown did not finish", closing}}
	}
	problems := Problems(o.Blocked, "")
	last := &problems[len(problems)-1]
	last.Detail = paragraphs(last.Detail, closing)
	return problems
}
