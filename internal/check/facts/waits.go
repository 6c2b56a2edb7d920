package facts

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/condition"
)

// WaitVerdict returns whether a wait_for block holds. A kind that the API server does not serve means not yet, and has no object.
func WaitVerdict(p *check.Pass, spec condition.Spec) input.Fact[condition.Verdict] {
	discovery := input.Discovery{GroupVersion: spec.APIVersion, Kind: spec.Kind}
	served := check.Get(p, input.APIResources, discovery)
	if served.State == input.NotCollected {
		return check.Get(p, input.WaitFor, input.WaitRequest{Spec: spec})
	}
	resource := discovery.Find(served.Value)
	if resource != nil {
		var definition input.Fact[condition.Definition]
		if spec.ReadsSigns() {
			definition = definitionOf(p, schema.FromAPIVersionAndKind(spec.APIVersion, "").GroupVersion(), *resource)
		}
		if definition.State == input.Pending || definition.State == input.Failed {
			return input.Fact[condition.Verdict]{Source: definition.Source}
		}
		return check.Get(p, input.WaitFor, input.WaitRequest{Spec: spec, Resource: *resource, Definition: definition.Value})
	}
	why := fmt.Sprintf("The API server has no kind %s in %s yet.", spec.Kind, spec.APIVersion)
	return input.Fact[condition.Verdict]{Source: served.Source, Value: condition.Verdict{Met: spec.Absent, Why: []string{why}}}
}

// definitionOf returns what a custom kind declares of its status. Without its definition, discovery still shows whether it has one.
func definitionOf(p *check.Pass, version schema.GroupVersion, resource input.APIResource) input.Fact[condition.Definition] {
	declared := check.Get(p, input.Definitions, input.CustomKind{Name: resource.Name + "." + version.Group, Version: version.Version})
	if declared.Value == nil {
		return input.Fact[condition.Definition]{Source: declared.Source, Value: condition.Definition{NoStatus: !resource.HasStatus}}
	}
	return input.Known(*declared.Value)
}

// WaitedKind returns the kind of a wait_for block as the API server spells it.
func WaitedKind(p *check.Pass, spec condition.Spec) schema.GroupKind {
	kind := schema.FromAPIVersionAndKind(spec.APIVersion, spec.Kind).GroupKind()
	discovery := input.Discovery{GroupVersion: spec.APIVersion, Kind: spec.Kind}
	resource := discovery.Find(check.Get(p, input.APIResources, discovery).Value)
	if resource != nil {
		kind.Kind = resource.Kind
		return kind
	}
	for _, declared := range input.Kinds() {
		if declared.Group == kind.Group && strings.EqualFold(declared.Kind, kind.Kind) {
			return declared.GroupKind()
		}
	}
	return kind
}

// UnreadyWaitedObjects returns a model.QualifiedRef for each object that keeps a wait_for block from holding.
// An object that the block names counts even if it does not exist.
func UnreadyWaitedObjects(p *check.Pass, spec condition.Spec) []model.Ref {
	verdict := WaitVerdict(p, spec)
	if !verdict.OK() || verdict.Value.Met {
		return nil
	}
	kind := WaitedKind(p, spec)
	var refs []model.Ref
	for _, object := range verdict.Value.Unready {
		refs = append(refs, model.QualifiedRef(kind, object.Namespace, object.Name))
	}
	for _, remaining := range verdict.Value.Remaining {
		refs = append(refs, remaining.Ref)
	}
	if len(refs) == 0 && spec.Name != "" {
		refs = append(refs, model.QualifiedRef(kind, spec.Namespace, spec.Name))
	}
	return refs
}

// IsWaitedFor reports whether a wait_for block or a release is known to be held by an object.
func IsWaitedFor(p *check.Pass, ref model.Ref) bool {
	holdsBlock := func(spec condition.Spec) bool { return slices.Contains(UnreadyWaitedObjects(p, spec), ref) }
	holdsRelease := func(release model.Ref) bool {
		return slices.ContainsFunc(ReleaseOf(p, release).Unready, func(object input.HelmObject) bool { return object.Ref == ref })
	}
	return slices.ContainsFunc(p.WaitFor, holdsBlock) || slices.ContainsFunc(p.Releases, holdsRelease)
}

// MakersOfWaitedPods names the unsettled workloads whose pods a block would select, whether or not those pods exist.
func MakersOfWaitedPods(p *check.Pass, spec condition.Spec) []model.Ref {
	selector, err := labels.Parse(spec.LabelSelector)
	selectsPods := WaitedKind(p, spec) == input.Pods.GroupKind() && spec.Name == "" && spec.Namespace != ""
	if err != nil || !selectsPods {
		return nil
	}
	return workloadsMatching(p, spec.Namespace, func(w *model.Workload) bool {
		return isUnsettled(w) && selector.Matches(labels.Set(w.Template.Labels))
	})
}
