package planning

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/planned"
)

// EndingProfiles returns the profiles that the apply deletes or replaces, on a cluster that it keeps.
func EndingProfiles(c *planned.Cluster) []*planned.Profile {
	if c.New() || !c.Exists() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.Profiles), func(p *planned.Profile) bool {
		return p.Action != planned.Delete && p.Action != planned.Replace
	})
}

// ProfileRule returns the rule that finds, in the living cluster, the pods that EKS deletes with the EndingProfiles.
func (r *Review) ProfileRule(c *planned.Cluster) check.Rule {
	return check.Rule{Name: "ending profiles", AlsoWhen: check.Always, Run: func(p *check.Pass) {
		r.Ledger = Ledger{}
		for _, profile := range EndingProfiles(c) {
			s := subject{pass: &pass{Pass: p, Review: r}, Resource: profile.Resource, check: check.Fargate}
			s.checkEndingProfile(c, profile)
		}
	}}
}

func (s subject) checkEndingProfile(c *planned.Cluster, profile *planned.Profile) {
	var pods []*corev1.Pod
	for _, selector := range profile.FormerSelectors {
		list := check.List(s.Pass, input.Pods, selector.Namespace)
		if !s.checks("pods", list.Source) {
			return
		}
		for _, namespace := range list.Namespaces() {
			for _, pod := range list.In(namespace).Items() {
				runs := pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil && model.OnFargate(pod)
				if runs && slices.Contains(profile.FormerNames, pod.Labels[model.ProfileLabel]) && !slices.Contains(pods, pod) {
					pods = append(pods, pod)
				}
			}
		}
	}
	if len(pods) == 0 {
		return
	}
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Namespace+"/"+pod.Name)
	}
	verb := "deleted"
	if profile.Action == planned.Replace {
		verb = "replaced"
	}
	f := fault{
		code:     codes.FargateNoProfile,
		stage:    unnoticed,
		summary:  fmt.Sprintf("the profile is %s, which stops its %s", verb, wording.Count(len(pods), "running pod")),
		evidence: []string{"They are " + wording.List(names) + ". EKS deletes them whatever their disruption budgets say."},
		remedy: "first apply a second profile that selects them, and restart them onto it. preflight_fargate_profiles does that " +
			"by itself.",
	}
	isStranded := func(pod *corev1.Pod) bool { return !s.hasNextProfile(c, pod) }
	switch {
	case !slices.ContainsFunc(pods, isStranded):
		f.doubt = "another profile selects them, so they come back after a minute or so."
	case !facts.NoWorkers(s.Pass):
		f.doubt = "their successors may run on the cluster's nodes."
	case profile.Action == planned.Delete && c.Removals:
		f.doubt = "the apply also deletes Kubernetes objects or releases, which may be theirs."
	default:
		f.evidence = append(f.evidence,
			"No profile selects their successors as they are made, and the cluster has no nodes, so those stay Pending.")
	}
	s.report(f)
}

// hasNextProfile reports whether a profile that selects the pod is there at the time when its own goes.
func (s subject) hasNextProfile(c *planned.Cluster, pod *corev1.Pod) bool {
	selects := func(selector model.Selector) bool { return selector.Matches(pod.Namespace, pod.Labels) }
	var ending []string
	for _, profile := range EndingProfiles(c) {
		ending = append(ending, profile.FormerNames...)
		if profile.CreatesFirst && slices.ContainsFunc(profile.Selectors, selects) {
			return true
		}
	}
	return slices.ContainsFunc(facts.FargateProfiles(s.Pass).Value, func(profile model.Profile) bool {
		return profile.Active() && !slices.Contains(ending, profile.Name) && slices.ContainsFunc(profile.Selectors, selects)
	})
}
