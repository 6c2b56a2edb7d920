package check

import (
	"cmp"
	"slices"

	"terraform-provider-preflight/internal/model"
)

// merge makes one finding of those with one code and object, in the words of the first, and sorts them.
func (s *RuleSet) merge(reported []Finding) []*Finding {
	slices.SortStableFunc(reported, func(a, b Finding) int {
		return cmp.Or(s.position[a.Code]-s.position[b.Code], model.CompareRefs(a.Object, b.Object), trueFirst(a.Overrides, b.Overrides))
	})
	var merged []*Finding
	var last *Finding
	for _, finding := range reported {
		entry := s.entry(finding.Code)
		finding.applyDefaults(entry)
		if last != nil && last.Code == finding.Code && last.Object == finding.Object && !finding.Separate {
			last.mergeWith(finding)
		} else {
			last = &finding
			merged = append(merged, last)
		}
		last.promotion = entry.Promotion
		if last.supporting {
			last.promotion = UnlessEffectCovered
		}
	}
	return merged
}

// applyDefaults completes a copy of a reported finding. It leaves the rule's own slices untouched, since the next join reads them again.
func (f *Finding) applyDefaults(entry *Entry) {
	f.WaitsOn = slices.Clip(f.WaitsOn)
	f.Members = slices.Clip(f.Members)
	f.Evidence = slices.DeleteFunc(slices.Clone(f.Evidence), func(line string) bool { return line == "" })
	f.Severity = cmp.Or(f.Severity, Warning)
	f.Check = cmp.Or(f.Check, entry.Check)
	f.Aspect = cmp.Or(f.Aspect, entry.Aspect)
	if f.NotACause {
		return
	}
	f.vertices = []Dependency{{Object: f.Object, Aspect: f.Aspect}}
	for _, member := range f.Members {
		if member.Kind == f.Object.Kind && member != f.Object {
			f.vertices = append(f.vertices, Dependency{Object: member, Aspect: f.Aspect})
		}
	}
}

func (f *Finding) mergeWith(other Finding) {
	f.WaitsOn = append(f.WaitsOn, other.WaitsOn...)
	f.Members = append(f.Members, other.Members...)
	f.supporting = f.supporting && other.supporting
	if other.Severity == Error {
		f.Severity = Error
	}
	for _, vertex := range other.vertices {
		if !slices.Contains(f.vertices, vertex) {
			f.vertices = append(f.vertices, vertex)
		}
	}
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
