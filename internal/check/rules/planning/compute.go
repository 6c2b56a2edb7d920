package planning

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/catalog"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/planned"
)

// needsCompute are add-ons with a Deployment, which EKS calls DEGRADED until its pods run.
var needsCompute = []string{
	dnsAddon, "adot", "amazon-cloudwatch-observability", "aws-ebs-csi-driver", "aws-efs-csi-driver", "cert-manager", "external-dns",
	"kube-state-metrics", "metrics-server", "snapshot-controller",
}

// checkCompute reports pods of a new cluster that would have nowhere to run when the apply waits for them.
func (c *cluster) checkCompute() {
	mayHaveNodes := c.AutoMode.Compute || c.OtherCompute != "" || len(c.RemoteNodes) > 0 ||
		slices.ContainsFunc(c.Profiles, runsKarpenter) ||
		slices.ContainsFunc(c.NodeGroups, func(g *planned.NodeGroup) bool { return !g.Knows("scaling_config") })
	if !c.New() || c.Outline || mayHaveNodes {
		return
	}
	groups := c.waitingGroups()
	if len(groups) == 0 && len(c.Profiles) > 0 {
		c.checkCoreDNSOnFargate()
	}
	for _, addon := range c.Addons {
		if addon.New() && slices.Contains(needsCompute, addon.Name) && len(c.Profiles) == 0 {
			c.checkAddonHasNodes(addon, groups)
		}
	}
}

func runsKarpenter(profile *planned.Profile) bool {
	return slices.ContainsFunc(profile.Selectors, func(s model.Selector) bool { return catalog.HasWords(s.String(), "karpenter") })
}

func (c *cluster) checkAddonHasNodes(addon *planned.Addon, groups []*planned.NodeGroup) {
	const topic = "place after the nodes"
	s := c.part(addon.Resource, check.Workloads)
	f := fault{code: codes.AddonConfigInvalid, stage: failsLater}
	switch {
	case c.Partial != "":
		s.notChecked(topic, c.Partial)
		return
	case slices.ContainsFunc(groups, func(g *planned.NodeGroup) bool { return !g.WaitsFor(addon.Resource) }):
		s.checked(topic)
		return
	case len(groups) == 0:
		f.summary = fmt.Sprintf("addon_name is %s, whose pods have nowhere to run: the plan makes no nodes", addon.Name)
		f.remedy = "add a node group with a desired_size of 1 or more, or make the add-on in a later apply."
	default:
		f.summary = fmt.Sprintf("addon_name is %s, whose pods need nodes, and every node group waits for it", addon.Name)
		f.remedy = "take it out of the depends_on of " + wording.List(addressesOf(groups)) + ", and let it depend on them."
	}
	f.evidence = []string{"The add-on stays DEGRADED until its pods run, and Terraform waits for that."}
	s.report(f)
}

// checkCoreDNSOnFargate is for a new cluster that has no compute but Fargate.
func (c *cluster) checkCoreDNSOnFargate() {
	const topic = "profile for CoreDNS"
	addon := c.addon(dnsAddon)
	if addon == nil && c.WithoutDefaultAddons {
		return
	}
	s, at := c.part(c.Profiles[0].Resource, check.DNS), unnoticed
	if addon != nil {
		at = failsLater
	}
	selecting := slices.DeleteFunc(slices.Clone(c.Profiles), func(p *planned.Profile) bool {
		return !p.Exists() || !slices.ContainsFunc(p.Selectors, model.Selector.SelectsCoreDNS)
	})
	switch {
	case len(selecting) > 0:
		s.checked(topic)
		c.checkCoreDNSOrder(addon, selecting)
	case c.Partial != "":
		s.notChecked(topic, c.Partial)
	case slices.ContainsFunc(c.Profiles, func(p *planned.Profile) bool { return !p.Knows("selector") }):
		s.notChecked(topic, "a selector is known only during the apply")
	case addon != nil && (!addon.Knows("configuration_values") || strings.Contains(addon.Values, "podLabels")):
		s.notChecked(topic, "the add-on's configuration_values may give its pods other labels")
	default:
		var profiles []model.Profile
		for _, p := range c.Profiles {
			profiles = append(profiles, model.Profile{Name: cmp.Or(p.Name, p.Address), Selectors: p.Selectors})
		}
		dns := model.CoreDNSSelector
		s.report(fault{
			code:     codes.FargateNoProfile,
			stage:    at,
			summary:  "selector does not cover CoreDNS's pods, nor does any other profile's, and the plan makes no nodes",
			evidence: []string{wording.ClosestProfile(profiles, dns.Namespace, model.CoreDNSLabels)},
			remedy:   fmt.Sprintf("give a profile the selector %s, or add a node group.", dns),
		})
	}
}

// checkCoreDNSOrder reports pods that are made before their profile. Fargate takes a pod only as it is created.
func (c *cluster) checkCoreDNSOrder(addon *planned.Addon, selecting []*planned.Profile) {
	profile := selecting[0]
	restarts := func(step planned.Step) bool { return addon == nil || !step.WaitsFor(addon.Resource) }
	if slices.ContainsFunc(c.DNSRestarts, restarts) || profile.Reschedules {
		return
	}
	if addon == nil {
		c.part(profile.Resource, check.DNS).report(fault{
			code:    codes.FargatePodPredatesProfile,
			stage:   unnoticed,
			summary: "selector covers CoreDNS, whose pods EKS makes before the profile, so they stay Pending",
			doubt:   "something outside the plan may restart them.",
			remedy:  "add a preflight_coredns that depends on the profile.",
		})
		return
	}
	s := c.part(addon.Resource, check.DNS)
	const order = "place after the profile"
	switch {
	case slices.ContainsFunc(selecting, func(p *planned.Profile) bool { return addon.WaitsFor(p.Resource) }):
		s.checked(order)
	case addon.OrderHidden && !profile.WaitsFor(addon.Resource):
		s.notChecked(order, notShown)
	default:
		s.report(fault{
			code:     codes.FargatePodPredatesProfile,
			stage:    failsLater,
			summary:  "depends_on lacks the profile that selects CoreDNS, so the add-on's pods come first and stay Pending",
			evidence: []string{"The profile is " + profile.Address + ". Fargate takes a pod only as it is created."},
			remedy:   "let the add-on depend on that profile. In terraform-aws-modules/eks, leave before_compute out for coredns.",
		})
	}
}
