package facts

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model/condition"
)

// servedKind is a kind with the group version that serves it.
type servedKind struct {
	input.APIResource
	GroupVersion schema.GroupVersion
}

// versionsOf returns the versions of an API group, the most stable first.
func versionsOf(p *check.Pass, group string) []schema.GroupVersion {
	if group == "" {
		return []schema.GroupVersion{{Version: "v1"}}
	}
	return APIGroups(p).Value.ByStability(group)
}

// discover returns the first resource of the group versions that matches, or nil. It asks for one version at a time.
func discover(p *check.Pass, versions []schema.GroupVersion, match func(input.APIResource) bool) *servedKind {
	for _, groupVersion := range versions {
		served := check.Get(p, input.APIResources, input.Discovery{GroupVersion: groupVersion.String()})
		if served.State == input.Pending {
			return nil
		}
		i := slices.IndexFunc(served.Value, match)
		if i >= 0 {
			return &servedKind{APIResource: served.Value[i], GroupVersion: groupVersion}
		}
	}
	return nil
}

func hasKind(kind string) func(input.APIResource) bool {
	return func(resource input.APIResource) bool { return strings.EqualFold(resource.Kind, kind) }
}

// OtherVersionOf returns the API version that serves a kind which its own version lacks, or "". A custom group may be
// about to be installed, so only its own versions are tried. Any other group never gains a kind, so all groups are.
func OtherVersionOf(p *check.Pass, kind schema.GroupVersionKind) string {
	groups := []string{kind.Group}
	if !condition.IsCustom(kind.Group) {
		groups = append(groups, groupsThatMayServe(p, kind.Kind)...)
	}
	var versions []schema.GroupVersion
	for _, group := range groups {
		for _, groupVersion := range versionsOf(p, group) {
			if groupVersion != kind.GroupVersion() && !slices.Contains(versions, groupVersion) {
				versions = append(versions, groupVersion)
			}
		}
	}
	// The version of a built-in kind that has an input is known without a request.
	for _, declared := range input.Kinds() {
		isBuiltIn := !condition.IsCustom(declared.Group)
		if isBuiltIn && strings.EqualFold(declared.Kind, kind.Kind) && slices.Contains(versions, declared.GroupVersion()) {
			return declared.GroupVersion().String()
		}
	}
	served := discover(p, versions, hasKind(kind.Kind))
	if served == nil {
		return ""
	}
	return served.GroupVersion.String()
}

// groupsThatMayServe returns the built-in groups, and then those with a CRD that is named after the kind.
func groupsThatMayServe(p *check.Pass, kind string) []string {
	groups := []string{""}
	for _, groupVersion := range APIGroups(p).Value {
		group := schema.FromAPIVersionAndKind(groupVersion, "").Group
		if !condition.IsCustom(group) {
			groups = append(groups, group)
		}
	}
	for _, name := range check.List(p, input.CRDs, "").Names() {
		resource := schema.ParseGroupResource(name)
		if resource.Resource == input.ResourceNameOf(kind) {
			groups = append(groups, resource.Group)
		}
	}
	return groups
}
