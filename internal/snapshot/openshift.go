package snapshot

import "slices"

// PolicyControllerNamespace holds the pods in which OpenShift's namespace
// allocator runs.
const PolicyControllerNamespace = "openshift-kube-controller-manager"

// Allocator is the identity that gives each namespace its UID range.
var Allocator = Ref{Kind: "ServiceAccount", Namespace: "openshift-infra", Name: "namespace-security-allocation-controller"}

// RangeAllocationVersions returns the served group versions where the allocator
// may keep its books. Newer releases use the internal group.
func (a API) RangeAllocationVersions() []string {
	return append(a.Versions("security.internal.openshift.io"), a.Versions("security.openshift.io")...)
}

// HasRangeAllocations reports whether a group version is known to serve them.
func (a API) HasRangeAllocations(groupVersion string) bool {
	return slices.ContainsFunc(a.Resources[groupVersion].Value, func(r APIResource) bool { return r.Name == "rangeallocations" })
}

// AllocatorNeeds returns what the allocator must be allowed on this cluster.
func (a API) AllocatorNeeds() []Access {
	var needs []Access
	for _, verb := range []string{"get", "list", "watch", "update", "patch"} {
		needs = append(needs, Access{ServiceAccount: Allocator, Verb: verb, Resource: "namespaces"})
	}
	for _, group := range []string{"security.internal.openshift.io", "security.openshift.io"} {
		if slices.ContainsFunc(a.Versions(group), a.HasRangeAllocations) {
			for _, verb := range []string{"get", "create", "update"} {
				needs = append(needs, Access{ServiceAccount: Allocator, Verb: verb, Group: group, Resource: "rangeallocations"})
			}
		}
	}
	return needs
}
