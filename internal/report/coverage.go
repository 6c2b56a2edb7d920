package report

import (
	"fmt"
	"slices"
	"strings"

	"terraform-provider-preflight/internal/check"
)

// FileDiagnosis is a Diagnosis as the command line gives it, which may be of a dump.
type FileDiagnosis struct {
	Diagnosis
	Dump *Dump `json:"dump,omitempty"`
}

// Dump says what a verdict on a dump rests on. Its collections are never nil.
type Dump struct {
	Namespaces []string `json:"namespaces"`
	// NotJudged has, by check, the inputs that the dump lacks.
	NotJudged map[check.Name][]string `json:"not_judged"`
}

// DiagnoseFiles is Diagnose with the result's coverage.
func DiagnoseFiles(r check.Result) FileDiagnosis {
	d := FileDiagnosis{Diagnosis: Diagnose(r)}
	if r.Coverage != nil {
		d.Dump = &Dump{Namespaces: printableLines(r.Coverage.Namespaces), NotJudged: map[check.Name][]string{}}
		for name, lacking := range r.Coverage.Lacking {
			d.Dump.NotJudged[name] = printableLines(lacking)
		}
	}
	return d
}

func lacking(r check.Result, name check.Name) []string {
	if r.Coverage == nil {
		return nil
	}
	return r.Coverage.Lacking[name]
}

// outcomeText tells a check that a dump has nothing for, or only a part, from one that was left out or passed whole.
func outcomeText(r check.Result, name check.Name) string {
	switch outcome := r.Outcomes[name]; {
	case len(lacking(r, name)) > 0 && outcome == check.Skipped:
		return "not judged"
	case len(lacking(r, name)) > 0 && outcome == check.Passed:
		return "pass in part"
	default:
		return string(outcome)
	}
}

// formatLacking joins "Jobs of a" and "Events of a" to "Events, Jobs of a".
func formatLacking(inputs []string) string {
	var places []string
	kinds := map[string][]string{}
	for _, input := range inputs {
		kind, place, _ := strings.Cut(input, " of ")
		places, kinds[place] = append(places, place), append(kinds[place], kind)
	}
	slices.Sort(places)
	var groups []string
	for _, place := range slices.Compact(places) {
		groups = append(groups, strings.TrimSuffix(strings.Join(kinds[place], ", ")+" of "+place, " of "))
	}
	return Printable(strings.Join(groups, "; "))
}

func coverageText(r check.Result) string {
	if r.Coverage == nil {
		return ""
	}
	var lines []string
	if len(r.Coverage.Namespaces) > 0 {
		lines = append(lines, "Namespaces judged: "+strings.Join(printableLines(r.Coverage.Namespaces), ", "))
	}
	if len(r.Coverage.Lacking) > 0 {
		lines = append(lines, "Not judged, since the dump does not hold them:")
	}
	for _, name := range check.Names {
		if inputs := lacking(r, name); len(inputs) > 0 {
			lines = append(lines, fmt.Sprintf("  %s: %s", name, formatLacking(inputs)))
		}
	}
	if len(r.Coverage.Unread) > 0 {
		lines = append(lines, "Files with a flaw that does not bear on the verdict:")
	}
	for _, file := range r.Coverage.Unread {
		lines = append(lines, fmt.Sprintf("  %s: %s", Printable(file.Name), Printable(file.Why)))
	}
	return strings.Join(lines, "\n")
}
