package planning

import (
	"fmt"
	"slices"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/catalog"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/planned"
)

const beforeCompute = "In terraform-aws-modules/eks, that is addons = { vpc-cni = { before_compute = true } }."

// waitingGroups returns the node groups that the apply makes, and whose nodes it waits for.
func (c *cluster) waitingGroups() []*planned.NodeGroup {
	return slices.DeleteFunc(slices.Clone(c.NodeGroups), func(g *planned.NodeGroup) bool { return !g.New() || g.Desired == 0 })
}

// checkCNI reports nodes that would wait for a network plugin that is not there, or that waits for them.
func (c *cluster) checkCNI() {
	const topic = "network plugin"
	groups := c.waitingGroups()
	if len(groups) == 0 || c.Outline || c.Address == "" || c.AutoMode.Compute {
		return
	}
	s := c.part(groups[0].Resource, check.Network)
	addon := c.addon(cniAddon)
	waitsForNodes := func(step planned.Step) bool {
		return slices.ContainsFunc(groups, func(g *planned.NodeGroup) bool { return step.WaitsFor(g.Resource) })
	}
	hadNodes := slices.ContainsFunc(c.NodeGroups, func(g *planned.NodeGroup) bool {
		return g.Action == planned.Keep || g.Action == planned.Update
	})
	switch {
	case !c.Knows("bootstrap_self_managed_addons"):
		s.notChecked(topic, "bootstrap_self_managed_addons is known only during the apply")
	case !c.WithoutDefaultAddons, hadNodes, addon != nil && !waitsForNodes(addon.Step):
		s.checked(topic)
	case len(c.OtherCNIs) > 0:
		c.checkOtherCNI(s, waitsForNodes)
	case addon != nil:
		c.part(addon.Resource, check.Network).report(fault{
			code:    codes.CNIMissing,
			stage:   failsLater,
			summary: "depends_on or another argument makes the VPC CNI wait for nodes, which are not Ready without it",
			evidence: []string{
				"It waits for " + wording.List(addon.AmongAwaited(addressesOf(groups))) + ".",
				"The cluster has bootstrap_self_managed_addons = false, so EKS installs no network plugin by itself.",
			},
			remedy: "make the add-on before the node groups, and let those depend on it. " + beforeCompute,
		})
	case !c.New():
		s.notChecked(topic, "the cluster exists, and may have one that the plan does not")
	case c.Partial != "":
		s.notChecked(topic, c.Partial)
	case slices.ContainsFunc(c.Addons, isOtherCNI), slices.ContainsFunc(groups, awaitsOtherCNI):
		s.notChecked(topic, "it seems to be another than the VPC CNI")
	default:
		missing := c.subject()
		missing.check, missing.afterCluster = check.Network, true
		missing.report(fault{
			code:     codes.CNIMissing,
			stage:    failsLater,
			summary:  "bootstrap_self_managed_addons is false, and the plan installs no network plugin",
			evidence: []string{fmt.Sprintf("The nodes of %s would never be Ready.", wording.List(addressesOf(groups)))},
			remedy:   `add an aws_eks_addon with addon_name = "vpc-cni", and let the node groups depend on it. ` + beforeCompute,
		})
	}
}

func addressesOf(groups []*planned.NodeGroup) []string {
	var addresses []string
	for _, g := range groups {
		addresses = append(addresses, g.Address)
	}
	return addresses
}

func isOtherCNI(addon *planned.Addon) bool {
	return addon.Name == "" || catalog.ComponentNamed("DaemonSet", addon.Name).Has(catalog.NetworkPlugin)
}

// awaitsOtherCNI reports whether a group has the taint that a network plugin removes, as Cilium's is.
func awaitsOtherCNI(g *planned.NodeGroup) bool {
	return slices.ContainsFunc(g.TaintKeys, func(key string) bool {
		return catalog.ComponentNamed("DaemonSet", key).Has(catalog.NetworkPlugin)
	})
}

func (c *cluster) checkOtherCNI(s subject, waitsForNodes func(planned.Step) bool) {
	if slices.ContainsFunc(c.OtherCNIs, func(step planned.Step) bool { return !waitsForNodes(step) }) {
		s.checked("network plugin")
		return
	}
	c.part(c.OtherCNIs[0].Resource, check.Network).report(fault{
		code:    codes.CNIMissing,
		stage:   failsLater,
		summary: "depends_on or another argument makes the network plugin wait for nodes, which are not Ready without it",
		doubt:   "only its name says that it is the cluster's network plugin.",
		remedy:  "let it depend on the cluster alone, and not wait for its pods.",
	})
}
