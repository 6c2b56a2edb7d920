package facts

import (
	"slices"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// predicates are those of all calls to WorkloadsWhere. They share one index, so that a workload costs one derived value and not one each.
var predicates []func(*model.Workload) bool

// predicateSet has a bit for each of the predicates.
type predicateSet uint64

var predicatesMetBy = DeriveByWorkload(func(_ *check.Pass, w *model.Workload) predicateSet {
	var met predicateSet
	for i, predicate := range predicates {
		if predicate(w) {
			met |= 1 << i
		}
	}
	return met
})

var workloadsByPredicate = check.DeriveOne(func(p *check.Pass) [][]model.Ref {
	index := make([][]model.Ref, len(predicates))
	for _, ref := range VisibleWorkloads(p) {
		met := predicatesMetBy(p, ref)
		for i := range index {
			if met&(1<<i) != 0 {
				index[i] = append(index[i], ref)
			}
		}
	}
	return index
})

// WorkloadsWhere returns a function that names the visible workloads that match. A change to one workload tests only that one
// again. Call it only to initialise a package's variable.
func WorkloadsWhere(match func(*model.Workload) bool) func(*check.Pass) []model.Ref {
	position := len(predicates)
	if predicateSet(1)<<position == 0 {
		panic("facts: predicateSet has too few bits")
	}
	predicates = append(predicates, match)
	return check.DeriveOne(func(p *check.Pass) []model.Ref { return slices.Clip(workloadsByPredicate(p)[position]) })
}

// findAnywhere names the DaemonSets, Deployments and StatefulSets of all namespaces that match. match sees them without their pods.
func findAnywhere(p *check.Pass, match func(*model.Workload) bool) []model.Ref {
	return slices.Concat(findListed(p, input.DaemonSets, model.FromDaemonSet, match),
		findListed(p, input.Deployments, model.FromDeployment, match),
		findListed(p, input.StatefulSets, model.FromStatefulSet, match))
}

// FindDeployments is findAnywhere for Deployments alone.
func FindDeployments(p *check.Pass, match func(*model.Workload) bool) []model.Ref {
	return findListed(p, input.Deployments, model.FromDeployment, match)
}

func findListed[T any](
	p *check.Pass, list input.List[T], from func(*T) *model.Workload, match func(*model.Workload) bool,
) (refs []model.Ref) {
	for _, object := range check.List(p, list, "").Items() {
		w := from(object)
		if match(w) {
			refs = append(refs, w.Ref)
		}
	}
	return refs
}

// workloadsMatching names the workloads of one namespace that match.
func workloadsMatching(p *check.Pass, namespace string, match func(*model.Workload) bool) []model.Ref {
	return slices.DeleteFunc(slices.Clone(WorkloadsIn(p, namespace)), func(ref model.Ref) bool {
		w := WorkloadOf(p, ref)
		return w == nil || !match(w)
	})
}
