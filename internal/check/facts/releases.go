package facts

import (
	"fmt"
	"slices"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/condition"
)

// Release is what a cluster has of one Helm release.
type Release struct {
	// Source is not OK if its workloads could not be read, or if a list failed that may have more of its objects.
	input.Source
	// Ready is the number of its ready objects. Unready are those that hold a wait, and Unjudged those that show nothing to wait for.
	Ready             int
	Unready, Unjudged []input.HelmObject
	// MissingPermissions are the lists that were forbidden, which may have more of its objects.
	MissingPermissions []string
	// Others are the other releases that were seen, if this one was not.
	Others []model.Ref
}

// Exists reports whether any of the release's objects was found.
func (r Release) Exists() bool { return r.Ready+len(r.Unready)+len(r.Unjudged) > 0 }

// ReleaseOf finds and judges a release's objects. Helm's label narrows the lists, and its annotations say whose each object is.
// Only if that finds none are the kinds that have no readiness read too, and the release's namespace without the label.
var ReleaseOf = check.Derive(func(p *check.Pass, ref model.Ref) Release {
	search := &releaseSearch{p: p, ref: ref, release: Release{Source: input.Read}}
	custom, discovered := servedKinds(p, true)
	for _, kind := range slices.Concat(judgedBuiltinKinds, custom) {
		search.readLabelled(kind)
	}
	if !discovered || search.pending {
		return Release{Source: input.Source{State: input.Pending}}
	}
	if !search.release.Exists() && search.release.OK() {
		builtin, _ := servedKinds(p, false)
		for _, kind := range slices.Concat(builtin, custom) {
			search.readNearby(kind)
		}
	}
	if search.release.Exists() {
		search.release.Others = nil
	}
	return search.release
})

type releaseSearch struct {
	p       *check.Pass
	ref     model.Ref
	release Release
	pending bool
}

// readLabelled reads a kind in the whole cluster, or in the release's namespace where that is all that may be listed.
func (s *releaseSearch) readLabelled(kind releaseKind) {
	request := input.HelmRequest{GroupVersion: kind.GroupVersion, Resource: kind.APIResource}
	if kind.nearby {
		request.Namespace = s.ref.Namespace
	}
	set := s.read(request)
	if set.Value.MissingPermission != "" {
		s.release.MissingPermissions = append(s.release.MissingPermissions, set.Value.MissingPermission)
	}
	if set.Value.MissingPermission != "" && kind.Namespaced && !kind.nearby {
		request.Namespace = s.ref.Namespace
		set = s.read(request)
	}
	switch {
	case !kind.required && set.State != input.Failed:
	case !set.OK():
		s.release.Source = set.Source
	case set.Value.MissingPermission != "":
		s.release.Source = input.Source{State: input.Forbidden, Detail: set.Value.MissingPermission}
	}
}

func (s *releaseSearch) readNearby(kind releaseKind) {
	request := input.HelmRequest{GroupVersion: kind.GroupVersion, Resource: kind.APIResource}
	if kind.Namespaced {
		request.Namespace, request.Unlabelled = s.ref.Namespace, true
	}
	s.read(request)
}

// read adds the release's objects of one list. A custom kind's definition is read only if the release has such objects.
func (s *releaseSearch) read(request input.HelmRequest) input.Fact[input.HelmSet] {
	set := check.Get(s.p, input.HelmObjects, request)
	isOwn := func(object input.HelmObject) bool { return object.Release == s.ref }
	if condition.IsCustom(request.GroupVersion.Group) && slices.ContainsFunc(set.Value.Items, isOwn) {
		definition := definitionOf(s.p, request.GroupVersion, request.Resource)
		if definition.State == input.Pending {
			s.pending = true
			return set
		}
		request.Definition = definition.Value
		set = check.Get(s.p, input.HelmObjects, request)
		// What is known to be the release's must be read, and judged by its definition unless that is forbidden.
		switch {
		case definition.State == input.Failed:
			s.release.Source = definition.Source
		case !set.OK():
			s.release.Source = set.Source
		}
	}
	s.pending = s.pending || set.State == input.Pending
	for _, object := range set.Value.Items {
		if isOwn(object) {
			s.add(object)
		} else if !slices.Contains(s.release.Others, object.Release) {
			s.release.Others = append(s.release.Others, object.Release)
		}
	}
	return set
}

func (s *releaseSearch) add(object input.HelmObject) {
	kind := model.GroupKindOf(object.Ref)
	if object.Verdict.Met && !condition.IsCustom(kind.Group) {
		object.Verdict = s.discountCrashes(object)
	}
	switch {
	case object.Verdict.Met || !isJudged(kind):
		s.release.Ready++
	// Helm does not wait for an Ingress, and many controllers give it no address. So it holds only while its controller objects.
	case object.Verdict.NoSign, object.Ref.Kind == ingressKind && len(ObjectWarnings(s.p, object.Ref, "")) == 0:
		s.release.Unjudged = append(s.release.Unjudged, object)
	default:
		s.release.Unready = append(s.release.Unready, object)
	}
}

const ingressKind = "Ingress.networking.k8s.io"

// discountCrashes overrules the status of a workload whose pods only read ready between crashes.
func (s *releaseSearch) discountCrashes(object input.HelmObject) condition.Verdict {
	w := WorkloadOf(s.p, model.Unqualified(object.Ref))
	if w == nil || w.Kind == "Job" || w.Available >= w.Desired {
		return object.Verdict
	}
	return condition.Verdict{Why: []string{fmt.Sprintf("%d of its %d pods are ready and stay so.", w.Available, w.Desired)}}
}
