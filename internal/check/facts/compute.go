package facts

import (
	"slices"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/catalog"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// Autoscalers names the controllers that start nodes for pods. Karpenter is looked for in every namespace.
var Autoscalers = check.DeriveOne(func(p *check.Pass) []model.Ref {
	if Provisioner(p) == "Karpenter" && len(VisibleProviders(p, catalog.Karpenter)) == 0 {
		return FindDeployments(p, IsKarpenter)
	}
	return VisibleProviders(p, catalog.Autoscaler)
})

// Provisioner names what starts nodes on demand, or returns "".
func Provisioner(p *check.Pass) string {
	switch {
	case AutoMode(p):
		return "EKS Auto Mode"
	case APIGroups(p).Value.Serves("karpenter.sh"), len(VisibleProviders(p, catalog.Karpenter)) > 0:
		return "Karpenter"
	}
	return ""
}

// hasOtherCompute reports whether anything but Fargate could run the workload.
func hasOtherCompute(p *check.Pass, w *model.Workload) bool {
	if len(Capacity(p).Nodes) > 0 {
		return true
	}
	// Karpenter cannot start the node that it needs in order to run.
	if Provisioner(p) != "" && !IsKarpenter(w) {
		return true
	}
	hasGroup := slices.ContainsFunc(NodeGroups(p).Value, func(g input.NodeGroup) bool {
		return g.Status != ekstypes.NodegroupStatusDeleting
	})
	return hasGroup || slices.ContainsFunc(unjoinedInstances(p), func(i input.Instance) bool { return i.NodePool == "" || !IsKarpenter(w) })
}

// ComputeMatters reports whether the Fargate profiles and node groups are worth reading.
func ComputeMatters(p *check.Pass) bool {
	return p.Selects(check.Fargate) || p.Selects(check.Nodes) || AnyUnreadyPod(p, model.Unscheduled)
}

// FargateProfiles returns the cluster's profiles. They are not collected unless the cluster was reached by its EKS name.
func FargateProfiles(p *check.Pass) input.Fact[[]model.Profile] {
	return FromEKS(p, input.FargateProfiles)
}

// NodeGroups is FargateProfiles for managed node groups.
func NodeGroups(p *check.Pass) input.Fact[[]input.NodeGroup] { return FromEKS(p, input.NodeGroups) }

// CreatingNodeGroup names a managed node group that is being created and whose instances can join, or returns "".
func CreatingNodeGroup(p *check.Pass) string {
	for _, group := range NodeGroups(p).Value {
		if group.Status == ekstypes.NodegroupStatusCreating && !cannotJoin(p, NodeGroupRef(group.Name)) {
			return group.Name
		}
	}
	return ""
}
