package teardown

import (
	"fmt"
	"slices"
	"strings"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/report"
)

// Text spells out the list, with at most limit entries in each part; zero is no limit. Each entry is indented, which keeps
// Terraform from wrapping it.
func (l List) Text(limit int) string {
	inAWS := "In AWS, for the controllers to delete:"
	if slices.ContainsFunc(l.AWS, func(e Entry) bool { return e.Command != "" }) {
		inAWS = "Left in AWS, in an order in which it can be deleted:"
	}
	return report.Paragraphs(
		Section("To suspend:", l.Suspend, limit),
		Section("To delete:", l.Delete, limit),
		Section(inAWS, l.AWS, limit),
		Section("To stay:", l.Stay, limit),
		strings.Join(report.NotProved(check.Result{NotProved: l.NotProved}), "\n"),
	)
}

// Section is one part of a list, or "" if that is empty.
func Section(title string, entries []Entry, limit int) string {
	if len(entries) == 0 {
		return ""
	}
	lines := []string{title}
	for i, entry := range entries {
		if limit > 0 && i == limit {
			lines = append(lines, fmt.Sprintf("  and %d more, which preflight teardown lists", len(entries)-limit))
			break
		}
		line := "  " + report.Printable(entry.String())
		if entry.Doubt != "" {
			line += ": not confirmed, since " + entry.Doubt
		}
		lines = append(lines, line)
		if entry.Command != "" {
			lines = append(lines, "    "+report.Printable(entry.Command))
		}
	}
	return strings.Join(lines, "\n")
}

// Problems describes why an allowed teardown did not finish. The closing lines end the last.
func (o Outcome) Problems(limit int, closing string) []report.Problem {
	closing = report.Paragraphs(o.Text(limit), strings.TrimSpace(o.Why()+"\n"+closing))
	if len(o.Blocked.RootCauses()) == 0 {
		return []report.Problem{{Title: "The teardown did not finish", Detail: closing}}
	}
	problems := report.Problems(o.Blocked, "")
	last := &problems[len(problems)-1]
	last.Detail = report.Paragraphs(last.Detail, closing)
	return problems
}
