package facts

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/glob"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// ScopePatterns returns the patterns of the namespaces whose workloads count.
func ScopePatterns(p *check.Pass) []string {
	switch {
	case len(p.Namespaces) > 0:
		return p.Namespaces
	case len(p.Releases) > 0:
		// Other releases, which are often in kube-system, must not hold the wait for this one.
		return nil
	case IsOpenShift(p):
		return []string{metav1.NamespaceSystem, "openshift-*"}
	}
	return []string{metav1.NamespaceSystem}
}

// CheckedNamespaces returns the patterns of the namespaces whose pods bear on the verdict.
func CheckedNamespaces(p *check.Pass) (namespaces []string) {
	if readsScope(p) {
		namespaces = slices.Clone(ScopePatterns(p))
	}
	for _, release := range p.Releases {
		namespaces = append(namespaces, release.Namespace)
	}
	if p.Selects(check.DNS) {
		namespaces = append(namespaces, LocateDNS(p).Namespace)
	}
	return namespaces
}

// InScope reports whether the workloads of a namespace count.
func InScope(p *check.Pass, namespace string) bool { return glob.MatchAny(ScopePatterns(p), namespace) }

// readsScope reports whether a selected check depends on the workloads in scope.
func readsScope(p *check.Pass) bool {
	return slices.ContainsFunc([]check.Name{check.Workloads, check.Admission, check.Fargate, check.Nodes, check.OpenShift}, p.Selects)
}

// ListInScope is check.List for a namespace that a wildcard may have brought in. All of those
// share the cluster-wide list even if it could not be read, or one failure would become hundreds.
func ListInScope[T any](p *check.Pass, list input.List[T], namespace string) check.Objects[T] {
	return listInScopeWhere(p, list, namespace, "")
}

func listInScopeWhere[T any](p *check.Pass, list input.List[T], namespace, field string) check.Objects[T] {
	if readsScope(p) && InScope(p, namespace) && !slices.Contains(ScopePatterns(p), namespace) {
		return check.ListWhere(p, list, "", field).In(namespace)
	}
	return check.ListWhere(p, list, namespace, field)
}

// listSharing is ListInScope whichever checks are selected.
func listSharing[T any](p *check.Pass, list input.List[T], namespace string) check.Objects[T] {
	if InScope(p, namespace) && !slices.Contains(ScopePatterns(p), namespace) {
		return check.List(p, list, "").In(namespace)
	}
	return check.List(p, list, namespace)
}

// Counts reports whether a workload's health is part of the verdict: it is in scope, or is cluster DNS.
func Counts(p *check.Pass, ref model.Ref) bool {
	return InScope(p, ref.Namespace) || (p.Selects(check.DNS) && ref == LocateDNS(p).Workload)
}

// RequireWorkloads makes a check unknown unless the workloads that match a pattern were read.
// It reports whether there is a point in asking for more from there.
func RequireWorkloads(p *check.Pass, name check.Name, namespace string) bool {
	require := p.RequireOfDumps
	// OpenShift's tools may leave out kube-system, in which little runs there, and kubectl's all the rest.
	hasPods := func(pattern string) bool { return check.List(p, input.Pods, pattern).OK() }
	if p.FromDump() && len(p.Namespaces) == 0 && slices.ContainsFunc(ScopePatterns(p), hasPods) {
		require = p.Require
	}
	if !require(name, check.List(p, input.Pods, namespace).Source, "Pods of "+namespace) && p.FromDump() {
		return false
	}
	p.Require(name, check.List(p, input.Deployments, namespace).Source, "Deployments of "+namespace)
	p.Require(name, check.List(p, input.StatefulSets, namespace).Source, "StatefulSets of "+namespace)
	p.Require(name, check.List(p, input.DaemonSets, namespace).Source, "DaemonSets of "+namespace)
	p.Require(name, check.List(p, input.Jobs, namespace).Source, "Jobs of "+namespace)
	return true
}
