package report

import (
	"fmt"
	"slices"
	"strings"

	"terraform-provider-preflight/internal/check"
)

// Lists are cut to this many items, so that the fix stays on the screen.
const (
	maxConsequences = 12
	maxProblems     = 3
	maxTitles       = 6
	maxWarnings     = 8
)

// Problem is one diagnostic: cause, evidence, fix, and only then the consequences.
type Problem struct{ Title, Detail string }

// Problems describes why a wait failed, a Problem for each root cause. The
// closing line ends each.
func Problems(r check.Result, closing string) []Problem {
	var problems []Problem
	roots := eachCodeFirst(r.RootCauses())
	for _, f := range roots[:min(len(roots), maxProblems)] {
		problems = append(problems, describe(f, closing))
	}
	if len(roots) > maxProblems {
		rest := roots[maxProblems:]
		var titles []string
		for _, f := range rest[:min(len(rest), maxTitles)] {
			titles = append(titles, Title(f))
		}
		titles = append(titles, "The command diagnose lists them all.")
		problems = append(problems, Problem{fmt.Sprintf("More root causes: %d", len(rest)), strings.Join(titles, "\n")})
	}
	switch {
	case len(problems) > 0:
	case len(r.Gaps) > 0:
		problems = []Problem{{"The cluster's health is unknown", Paragraphs(strings.Join(firstLines(Gaps(r)), "\n"), closing)}}
	default:
		problems = []Problem{{"The cluster did not stay healthy for long enough", closing}}
	}
	return problems
}

// eachCodeFirst puts the first finding of each code before the others, so that many of one code do not hide another.
func eachCodeFirst(findings []*check.Finding) []*check.Finding {
	var first, others []*check.Finding
	for _, f := range findings {
		if slices.ContainsFunc(first, func(earlier *check.Finding) bool { return earlier.Code == f.Code }) {
			others = append(others, f)
		} else {
			first = append(first, f)
		}
	}
	return append(first, others...)
}

// Title is the first line of a finding.
func Title(f *check.Finding) string { return fmt.Sprintf("%s [%s]", Printable(f.Summary), f.Code) }

// consequences lists the first of the findings that f explains, or is empty.
func consequences(f *check.Finding) string {
	var names []string
	for _, c := range f.Consequences() {
		names = append(names, fmt.Sprintf("%s (%s)", c.Code, Printable(c.Object.Path())))
	}
	if len(names) > maxConsequences {
		names = append(names[:maxConsequences], fmt.Sprintf("and %d more", len(names)-maxConsequences))
	}
	return strings.Join(names, ", ")
}

func describe(f *check.Finding, closing string) Problem {
	if explained := consequences(f); explained != "" {
		closing = strings.TrimSpace("This also explains: " + explained + ".\n" + closing)
	}
	return Problem{Title(f), Paragraphs(strings.Join(printableLines(f.Evidence), "\n"), "Fix: "+remedy(f), closing)}
}

// remedy indents the snippet, which keeps Terraform from wrapping it.
func remedy(f *check.Finding) string {
	return strings.Join(append([]string{Printable(f.Remedy)}, printableLines(f.Snippet)...), "\n  ")
}

// Paragraphs joins the parts that are not empty.
func Paragraphs(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}

// Gaps says why checks are unknown, a line for each reason.
func Gaps(r check.Result) []string {
	var reasons []string
	checks := map[string][]string{}
	for _, gap := range r.Gaps {
		if checks[gap.Why] == nil {
			reasons = append(reasons, gap.Why)
		}
		checks[gap.Why] = append(checks[gap.Why], string(gap.Check))
	}
	lines := make([]string, len(reasons))
	for i, why := range reasons {
		lines[i] = fmt.Sprintf("Unknown (%s): %s.", strings.Join(checks[why], ", "), Printable(why))
	}
	return lines
}

// Text is the whole report: the verdict, what a healthy one rests on, each finding that nothing explains,
// what was not tested, and a dump's coverage.
func Text(r check.Result) string {
	var outcomes []string
	for _, name := range check.Names {
		outcomes = append(outcomes, fmt.Sprintf("%s %s", name, outcomeText(r, name)))
	}
	parts := []string{fmt.Sprintf("Status: %s\nChecks: %s", r.Status, strings.Join(outcomes, ", "))}
	if r.Status == check.Healthy && len(r.Proved) > 0 {
		parts = append(parts, "Proved:\n  "+strings.Join(printableLines(r.Proved), "\n  "))
	}
	for _, f := range unexplained(r) {
		parts = append(parts, section(f))
	}
	return Paragraphs(append(parts, strings.Join(Gaps(r), "\n"), strings.Join(NotProved(r), "\n"), coverageText(r))...) + "\n"
}

// unexplained returns the findings that get a section of their own. An ignored consequence of a live cause is named under that cause.
func unexplained(r check.Result) []*check.Finding {
	var findings []*check.Finding
	for _, f := range r.Findings {
		if f.RootCause() || len(f.Causes) == 0 {
			findings = append(findings, f)
		}
	}
	return findings
}

// NotProved has a line for each test that was not made.
func NotProved(r check.Result) (lines []string) {
	for _, what := range r.NotProved {
		lines = append(lines, "Not proved: "+Printable(what))
	}
	return lines
}

func label(f *check.Finding) string {
	text := strings.ToUpper(string(f.Severity[:1])) + string(f.Severity[1:])
	if f.Ignored {
		text += " (ignored)"
	}
	return text
}

func section(f *check.Finding) string {
	problem := describe(f, "")
	return fmt.Sprintf("%s: %s\n  %s", label(f), problem.Title, indent.Replace(problem.Detail))
}

var indent = strings.NewReplacer("\n\n", "\n  ", "\n", "\n  ")

// Warnings describes the first few warnings that nothing explains.
func Warnings(r check.Result) []Problem {
	var warnings []Problem
	for _, f := range r.Findings {
		if f.Severity == check.Warning && len(f.Causes) == 0 && len(warnings) < maxWarnings {
			warnings = append(warnings, describe(f, ""))
		}
	}
	return warnings
}
