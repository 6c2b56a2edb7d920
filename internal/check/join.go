package check

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// join turns what the runs of rules reported into the result.
func (e *Evaluator) join(runs []*node) Result {
	result := Result{Status: Healthy, Outcomes: map[Name]Outcome{}}
	for _, name := range Names {
		result.Outcomes[name] = Skipped
		if e.selection.Selects(name) {
			result.Outcomes[name] = Passed
		}
	}
	var remediations []Remediation
	for _, run := range runs {
		remediations = append(remediations, run.output.remediations...)
		result.addOutput(run.output)
	}
	missing := e.missingInputs(runs, &result)
	result.NotProved = append(result.NotProved, missing.notProved()...)

	findings := e.rules.merge(e.reportedFindings(runs))
	linkCauses(findings, e.graph)
	e.selection.promoteCauses(findings)
	findings = e.selection.withCauses(findings)
	findings = append(findings, missing.findings(findings, &e.selection)...)
	e.selection.applyIgnore(findings)
	slices.SortStableFunc(findings, func(a, b *Finding) int { return rank(a) - rank(b) })
	assignRemediations(findings, remediations)
	result.Findings = fold(findings)
	linkEffects(result.Findings)

	for _, finding := range result.Findings {
		if finding.Severity == Error && finding.Inconclusive {
			missing.gaps.Insert(Gap{Check: finding.Check, Why: "a test could not be made"})
		}
	}
	result.Gaps = missing.sortedGaps()
	e.decideStatus(&result)
	return result
}

func (r *Result) addOutput(out *output) {
	r.Proved = append(r.Proved, out.proofs...)
	r.NotProved = append(r.NotProved, out.notProved...)
	for _, values := range out.values {
		if r.Values == nil {
			r.Values = map[string]string{}
		}
		maps.Copy(r.Values, values)
	}
	if out.skipped {
		r.Outcomes[out.rule.Check] = Skipped
	}
}

// missingInputs gathers the inputs that the rules and the graph asked for and did not get. For a dump, it also sets the result's Coverage.
func (e *Evaluator) missingInputs(runs []*node, result *Result) unreadable {
	missing := newUnreadable()
	dumped := newDumpInputs()
	add := func(problems []problem, check Name) {
		for _, problem := range problems {
			if e.snapshot.Dump == nil || !dumped.excuse(problem, &e.selection) {
				missing.add(problem, check, &e.selection)
			}
		}
	}
	for _, run := range runs {
		dumped.namespaces.Insert(run.output.namespaces...)
		add(run.problems, run.output.rule.Check)
	}
	// What the graph reads only explains findings, so a failed read makes no check unknown.
	add(slices.DeleteFunc(slices.Clone(e.graphNode.problems), func(p problem) bool { return p.check != "" }), "")
	if e.snapshot.Dump != nil {
		missing.gaps.Insert(dumped.cover(result, e.snapshot.Dump, &e.selection)...)
	}
	return missing
}

func (e *Evaluator) decideStatus(result *Result) {
	for _, gap := range result.Gaps {
		result.Status = Unknown
		result.Outcomes[gap.Check] = Undecided
	}
	for _, finding := range result.Findings {
		if finding.Severity != Error || finding.Inconclusive {
			continue
		}
		if finding.Check != "" && !finding.supporting && e.selection.includes(finding) {
			result.Outcomes[finding.Check] = Fail
		}
		if !finding.Unreadable {
			result.Status = Unhealthy
		}
	}
	connection, _ := e.snapshot.Connection()
	if connection.Error == input.ClusterAbsent {
		result.Status = Absent
	}
}

// sortedRuns returns the runs that reported anything. Runs on a subject come first, since their findings are the more specific.
// A run that requires an input which is newer than the snapshot is left out.
func (e *Evaluator) sortedRuns() []*node {
	runs := slices.DeleteFunc(e.reporting.UnsortedList(), func(run *node) bool {
		return slices.ContainsFunc(run.problems, func(p problem) bool { return p.source.State == input.AddedLater })
	})
	slices.SortFunc(runs, func(x, y *node) int {
		a := x.output
		b := y.output
		return cmp.Or(
			trueFirst(a.subject.Name != "", b.subject.Name != ""),
			model.CompareRefs(a.subject, b.subject),
			cmp.Compare(a.rule.Name, b.rule.Name),
		)
	})
	return runs
}

func (e *Evaluator) reportedFindings(runs []*node) []Finding {
	var reported []Finding
	for _, run := range runs {
		for _, finding := range run.output.findings {
			if run.output.supporting {
				finding.supporting = true
				finding.Severity = Warning
			}
			reported = append(reported, finding)
		}
	}
	return reported
}

// rank is a finding's place in a report.
func rank(f *Finding) int {
	switch {
	case f.RootCause() && f.NeedsAction:
		return 0
	case f.RootCause():
		return 1
	case f.Severity == Error:
		return 2
	case f.Severity == Warning:
		return 3
	}
	return 4
}

// includes reports whether a finding is in the result for its own sake, and not only as the cause of another.
func (s *Selection) includes(f *Finding) bool {
	return f.Requested || (s.Selects(f.Check) && !f.supporting)
}

// withCauses returns the findings that the selection includes, with all their causes.
func (s *Selection) withCauses(findings []*Finding) []*Finding {
	keep := sets.New[*Finding]()
	for _, finding := range findings {
		if s.includes(finding) && !keep.Has(finding) {
			keep.Insert(finding)
			keep.Insert(finding.allCauses().UnsortedList()...)
		}
	}
	return slices.DeleteFunc(findings, func(finding *Finding) bool { return !keep.Has(finding) })
}
