package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// The engine reports these for inputs that could not be read, so that no rule can pass on one in silence.
const (
	PermissionMissing Code = "permission_missing"
	ReadFailed        Code = "read_failed"
)

var unreadableEntries = []Entry{
	{
		Code:    PermissionMissing,
		Check:   API,
		Meaning: "Someone lacks a permission: the caller, a subject of `can_i`, or OpenShift's namespace allocator.",
		Decided: "A read was forbidden, or an access review said no. If a check needed the read, that check is `unknown` and the gate " +
			"stays shut, whatever `ignore` says. If the read was only evidence (logs, the default DNS query, AWS facts while pods run), " +
			"this is a warning.",
		Fix: "Grant what the finding lists. See the permissions guide.",
	},
	{
		Code:    ReadFailed,
		Check:   API,
		Meaning: "Supporting evidence could not be read, so a cause may go unnamed. Always a warning.",
		Decided: "The read of a log, a review or a fact from AWS got an error or no answer. A wait keeps trying. " +
			"A list of objects that fails makes its check `unknown` instead.",
		Fix: "If it lasts, address what the error names.",
	},
}

// problem is an input that a pass asked for and did not get. Of a dump, it is also one that was required and got.
type problem struct {
	source input.Source
	// list is set for a list of objects that failed.
	list bool
	// proves is that of an input which was forbidden.
	proves string
	// These come from Require and its variants.
	check           Name
	what            string
	always, ofDumps bool
	// These come from Undecided and InProgress.
	why        string
	inProgress bool
}

// unreadable sorts the problems of all rules.
type unreadable struct {
	gaps sets.Set[Gap]
	// Each holds the details of sources. The required ones make a check unknown.
	required, forbidden, failed sets.Set[string]
	// unproved has the missing permissions by what they would prove.
	unproved map[string][]string
}

func newUnreadable() unreadable {
	return unreadable{sets.New[Gap](), sets.New[string](), sets.New[string](), sets.New[string](), map[string][]string{}}
}

func (u unreadable) add(p problem, check Name, selection *Selection) {
	if p.proves != "" {
		u.unproved[p.proves] = append(u.unproved[p.proves], p.source.Detail)
		return
	}
	if p.list {
		p.check = check
	}
	required := p.check != "" && (p.always || selection.Selects(p.check))
	why := cmp.Or(p.why, notInInput(p.what))
	detail := p.source.Detail
	switch p.source.State {
	case input.Forbidden:
		why = "not allowed to " + detail
		u.forbidden.Insert(detail)
		if required {
			u.required.Insert(detail)
		}
	case input.Failed:
		why = "could not " + detail
		if p.check == "" || p.list {
			u.failed.Insert(detail)
		}
	}
	if required {
		u.gaps.Insert(Gap{Check: p.check, Why: why, InProgress: p.inProgress})
	}
}

func (u unreadable) notProved() []string {
	var lines []string
	for _, what := range slices.Sorted(maps.Keys(u.unproved)) {
		missing := strings.Join(model.Distinct(u.unproved[what]), "; ")
		lines = append(lines, fmt.Sprintf("%s, since this identity may not %s.", what, missing))
	}
	return lines
}

func notInInput(what string) string { return what + " not in the input" }

func (u unreadable) sortedGaps() []Gap {
	gaps := u.gaps.UnsortedList()
	slices.SortFunc(gaps, func(a, b Gap) int { return cmp.Or(compareChecks(a.Check, b.Check), cmp.Compare(a.Why, b.Why)) })
	return gaps
}

// findings names the missing permissions, and the failures that no gap or other finding does.
func (u unreadable) findings(others []*Finding, selection *Selection) (findings []*Finding) {
	caller := model.Ref{Kind: "Identity", Name: "caller"}
	if len(u.forbidden) > 0 {
		f := &Finding{
			Code:       PermissionMissing,
			Severity:   Warning,
			Object:     caller,
			Requested:  true,
			Unreadable: true,
			Summary:    "This identity may not read some supporting evidence, so a cause may go unnamed",
			Remedy:     "grant these to the identity in use; the permissions guide has the whole role and policy.",
		}
		missing := u.forbidden
		if len(u.required) > 0 {
			missing = u.required
			f.Severity = Error
			f.NeedsAction = true
			f.AwaitsAccess = true
			f.Summary = "This identity may not read what the checks need"
			f.Remedy += " Or leave out, with " + selection.Argument("checks") + ", those that it cannot run."
		}
		f.Evidence = []string{fmt.Sprintf("Missing: %s.", strings.Join(sets.List(missing), "; "))}
		findings = append(findings, f)
	}

	const shown = 5
	var evidence []string
	for _, detail := range sets.List(u.failed) {
		line := "Could not " + detail
		isGap := slices.ContainsFunc(Names, func(name Name) bool { return u.gaps.Has(Gap{Check: name, Why: "could not " + detail}) })
		if len(evidence) < shown && !isGap && !slices.ContainsFunc(others, func(f *Finding) bool {
			return slices.Contains(f.Evidence, line)
		}) {
			evidence = append(evidence, line)
		}
	}
	if len(evidence) > 0 {
		findings = append(findings, &Finding{
			Code:       ReadFailed,
			Severity:   Warning,
			Object:     caller,
			Requested:  true,
			Unreadable: true,
			Evidence:   evidence,
			Summary:    "Some supporting evidence could not be read, so a cause may go unnamed",
			Remedy:     "if it lasts, address what the error names.",
		})
	}
	return findings
}
