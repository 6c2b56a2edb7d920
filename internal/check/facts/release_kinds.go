package facts

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model/condition"
)

// releaseKind is a kind in which a release's objects are looked for.
type releaseKind struct {
	servedKind
	// required is set if no release can be judged without it.
	required bool
	// nearby is set for a kind that carries Helm's label all over a cluster, copied from templates.
	// It is read only in the release's own namespace.
	nearby bool
}

func builtinKind(group, resource, kind string, namespaced bool) servedKind {
	return servedKind{
		APIResource:  input.APIResource{Name: resource, Kind: kind, Namespaced: namespaced},
		GroupVersion: schema.GroupVersion{Group: group, Version: "v1"},
	}
}

// judgedBuiltinKinds are those of Kubernetes's own kinds that a release waits for. The others are ready once they exist.
var judgedBuiltinKinds = []releaseKind{
	{servedKind: builtinKind("apps", "deployments", "Deployment", true), required: true},
	{servedKind: builtinKind("apps", "statefulsets", "StatefulSet", true), required: true},
	{servedKind: builtinKind("apps", "daemonsets", "DaemonSet", true), required: true},
	{servedKind: builtinKind("apps", "replicasets", "ReplicaSet", true), nearby: true},
	{servedKind: builtinKind("batch", "jobs", "Job", true), required: true},
	{servedKind: builtinKind("", "pods", "Pod", true), nearby: true},
	{servedKind: builtinKind("", "services", "Service", true)},
	{servedKind: builtinKind("", "persistentvolumeclaims", "PersistentVolumeClaim", true)},
	{servedKind: builtinKind("networking.k8s.io", "ingresses", "Ingress", true)},
	{servedKind: builtinKind("apiextensions.k8s.io", "customresourcedefinitions", "CustomResourceDefinition", false)},
	{servedKind: builtinKind("apiregistration.k8s.io", "apiservices", "APIService", false)},
}

// unreadKinds hold credentials, or are many and in no chart.
var unreadKinds = []schema.GroupKind{{Kind: "Secret"}, {Kind: "Event"}, {Group: "events.k8s.io", Kind: "Event"}}

func (k servedKind) groupKind() schema.GroupKind { return k.GroupVersion.WithKind(k.Kind).GroupKind() }

func isJudged(kind schema.GroupKind) bool {
	return condition.IsCustom(kind.Group) ||
		slices.ContainsFunc(judgedBuiltinKinds, func(judged releaseKind) bool { return judged.groupKind() == kind })
}

// servedKinds returns the kinds that can be watched, of the custom groups or of the others, each in its most stable version.
// complete is false while discovery is being read.
func servedKinds(p *check.Pass, custom bool) (kinds []releaseKind, complete bool) {
	groups := sets.New("")
	for _, groupVersion := range APIGroups(p).Value {
		groups.Insert(schema.FromAPIVersionAndKind(groupVersion, "").Group)
	}
	seen := sets.New(unreadKinds...)
	complete = true
	for _, group := range sets.List(groups) {
		if condition.IsCustom(group) != custom {
			continue
		}
		for _, version := range versionsOf(p, group) {
			served := check.Get(p, input.APIResources, input.Discovery{GroupVersion: version.String()})
			complete = complete && served.State != input.Pending
			for _, resource := range served.Value {
				kind := servedKind{resource, version}
				if !resource.Unwatchable && !seen.Has(kind.groupKind()) {
					seen.Insert(kind.groupKind())
					kinds = append(kinds, releaseKind{servedKind: kind})
				}
			}
		}
	}
	return kinds, complete
}
