package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-preflight/internal/model"
)

// foldKey is all that two findings must share to be one.
type foldKey struct {
	Fold
	code                 Code
	severity             Severity
	needsAction, ignored bool
	remediation, causes  string
}

func foldKeyOf(f *Finding) foldKey {
	var causes []string
	for _, cause := range f.Causes {
		if cause.Fold == (Fold{}) {
			causes = append(causes, cause.Key())
		} else {
			causes = append(causes, fmt.Sprint(cause.Code, cause.Fold))
		}
	}
	return foldKey{f.Fold, f.Code, f.Severity, f.NeedsAction, f.Ignored, f.PendingRemediation, strings.Join(causes, "\n")}
}

// fold makes one finding of those with one cause, in the words of the first. It comes
// after ignore has had its say, so that a user can still ignore each by its name.
func fold(findings []*Finding) []*Finding {
	groups := map[foldKey][]*Finding{}
	for _, f := range findings {
		if f.Fold != (Fold{}) {
			key := foldKeyOf(f)
			groups[key] = append(groups[key], f)
		}
	}
	foldedInto := map[*Finding]*Finding{}
	for _, group := range groups {
		if len(group) > 1 {
			group[0].absorb(group[1:])
		}
		for _, f := range group[1:] {
			foldedInto[f] = group[0]
		}
	}
	findings = slices.DeleteFunc(findings, func(f *Finding) bool { return foldedInto[f] != nil })
	for _, f := range findings {
		var causes []*Finding
		for _, cause := range f.Causes {
			first := foldedInto[cause]
			if first != nil {
				cause = first
			}
			if !slices.Contains(causes, cause) {
				causes = append(causes, cause)
			}
		}
		f.Causes = causes
	}
	return findings
}

func (f *Finding) absorb(others []*Finding) {
	const shown = 4
	f.Members = []model.Ref{f.Object}
	for _, other := range others {
		f.Members = append(f.Members, other.Object)
		f.Causes = append(f.Causes, other.Causes...)
		f.supporting = f.supporting && other.supporting
	}
	var names []string
	for _, member := range f.Members[:min(len(f.Members), shown)] {
		if f.Fold.Objects != "" {
			member.Kind = ""
		}
		names = append(names, member.String())
	}
	list := strings.Join(names, ", ")
	more := len(f.Members) - shown
	if more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	f.Summary = fmt.Sprintf("%s, in %d %s", f.Fold.Summary, len(f.Members), cmp.Or(f.Fold.Objects, "workloads"))
	f.Evidence = append([]string{"They are " + list + "."}, f.Evidence...)
}
