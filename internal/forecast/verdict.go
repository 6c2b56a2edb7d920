package forecast

import (
	"slices"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/rules/planning"
	"terraform-provider-preflight/internal/model"
)

// verdict gathers what is found of all the parts of a plan.
type verdict struct {
	findings []*check.Finding
	ledger   planning.Ledger
}

func (v *verdict) add(findings []*check.Finding, ledger planning.Ledger) {
	for _, f := range findings {
		// What could not be read is "not checked", and fails no plan.
		if f.Unreadable {
			f.Severity = check.Warning
		}
	}
	v.findings = append(v.findings, findings...)
	v.ledger = append(v.ledger, ledger...)
}

func (v *verdict) warnNoAccount(why string) {
	v.findings = append(v.findings, &check.Finding{
		Code:     check.ReadFailed,
		Check:    check.API,
		Severity: check.Warning,
		Object:   model.Ref{Kind: "Identity", Name: "caller"},
		Summary:  "Only the plan itself was checked",
		Evidence: []string{why + "."},
		Remedy:   "run this with credentials for the plan's account, or pass --offline.",
	})
}

// result passes all its text through reword.
func (v *verdict) result(reword func(string) string) check.Result {
	rewordAll := func(lines []string) []string {
		for i, line := range lines {
			lines[i] = reword(line)
		}
		return lines
	}
	r := check.Result{
		Status:    check.Healthy,
		Outcomes:  map[check.Name]check.Outcome{},
		Findings:  v.findings,
		Proved:    rewordAll(v.ledger.Checked()),
		NotProved: rewordAll(v.ledger.NotChecked()),
	}
	for _, name := range check.Names {
		r.Outcomes[name] = v.ledger.Outcome(name)
		if r.Outcomes[name] == check.Undecided && !v.ledger.Blank() {
			r.Outcomes[name] = check.Skipped
		}
		if r.Outcomes[name] == check.Undecided {
			r.Status = check.Unknown
			r.Gaps = append(r.Gaps, check.Gap{Check: name, Why: "nothing could be checked"})
		}
	}
	slices.SortStableFunc(r.Findings, func(a, b *check.Finding) int { return rank(a) - rank(b) })
	for _, f := range r.Findings {
		f.Summary, f.Remedy, f.Evidence = reword(f.Summary), reword(f.Remedy), rewordAll(f.Evidence)
		if f.Severity == check.Error {
			r.Status, r.Outcomes[f.Check] = check.Unhealthy, check.Fail
		}
	}
	return r
}

func rank(f *check.Finding) int {
	return slices.Index([]check.Severity{check.Error, check.Warning, check.Info}, f.Severity)
}
