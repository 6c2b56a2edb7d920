package facts

import (
	"maps"
	"slices"
	"strings"
	"time"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// InstanceGroup is instances that were started in one way, such as a node group or a NodePool, and of which some are not nodes.
type InstanceGroup struct {
	model.Ref
	// Group is nil unless it is a managed node group.
	Group *input.NodeGroup
	// Instances are those that have no node.
	Instances []input.Instance
	// Desired is the number of nodes that a group with a warm pool should have. Its Instances include the pool's.
	Desired int
}

// NodeGroupRef names a managed node group.
func NodeGroupRef(name string) model.Ref { return model.Ref{Kind: "Node group", Name: name} }

// nodeGroupFailing reports whether EKS calls a node group failed or degraded, or lists a health issue.
func nodeGroupFailing(g input.NodeGroup) bool {
	return g.Status == ekstypes.NodegroupStatusCreateFailed || g.Status == ekstypes.NodegroupStatusDegraded || len(g.Issues) > 0
}

// nodesLacking reports whether instances that have not joined are worth looking for.
func nodesLacking(p *check.Pass) bool {
	return CountedNodes(p) < p.MinNodes || slices.ContainsFunc(NodeGroups(p).Value, nodeGroupFailing) || AnyUnreadyPod(p, AwaitsNewNode)
}

// unjoinedInstances returns the cluster's instances that have no node. Those of another VPC belong to an earlier cluster of the same name.
var unjoinedInstances = check.DeriveOne(func(p *check.Pass) []input.Instance {
	if p.EKS() == nil || !Capacity(p).Known {
		return nil
	}
	instances := check.GetIf(p, nodesLacking(p), input.Instances, p.EKS().Name).Value
	return slices.DeleteFunc(slices.Clone(instances), func(instance input.Instance) bool {
		return instance.VPC != p.EKS().VPC || hasNode(p, instance)
	})
})

func hasNode(p *check.Pass, instance input.Instance) bool {
	return slices.ContainsFunc(Capacity(p).Nodes, func(node *corev1.Node) bool {
		return strings.HasSuffix(node.Spec.ProviderID, "/"+instance.ID) || node.Name == instance.PrivateDNS || node.Name == instance.ID
	})
}

func instanceGroupOf(i input.Instance) model.Ref {
	switch {
	case i.NodeGroup != "":
		return NodeGroupRef(i.NodeGroup)
	case i.NodePool != "":
		return model.Ref{Kind: "NodePool", Name: i.NodePool}
	case i.AutoScalingGroup != "":
		return model.Ref{Kind: "Auto Scaling group", Name: i.AutoScalingGroup}
	case i.Profile != "":
		return model.Ref{Kind: "Instance profile", Name: model.RoleName(i.Profile)}
	}
	return model.Ref{Kind: "Instance", Name: i.ID}
}

// InstanceGroups returns the managed node groups that fail or are awaited, and any group that has instances without a node.
var InstanceGroups = check.DeriveOne(func(p *check.Pass) (found []InstanceGroup) {
	instances := map[model.Ref][]input.Instance{}
	for _, i := range unjoinedInstances(p) {
		instances[instanceGroupOf(i)] = append(instances[instanceGroupOf(i)], i)
	}
	for _, g := range NodeGroups(p).Value {
		ref := NodeGroupRef(g.Name)
		group := InstanceGroup{Ref: ref, Group: &g, Instances: instances[ref]}
		if g.WarmPool && len(group.Instances) > 0 {
			group.Desired = check.Get(p, input.DesiredSizes, g.Name).Value
			if len(group.JoinedNodes(p)) >= group.Desired {
				group.Instances = nil
			}
		}
		awaited := g.Status == ekstypes.NodegroupStatusCreating && nodesLacking(p)
		hasUnjoined := len(group.Instances) > 0 && g.Status != ekstypes.NodegroupStatusDeleting
		if nodeGroupFailing(g) || awaited || hasUnjoined {
			found = append(found, group)
		}
		delete(instances, ref)
	}
	for _, ref := range slices.SortedFunc(maps.Keys(instances), model.CompareRefs) {
		found = append(found, InstanceGroup{Ref: ref, Instances: instances[ref]})
	}
	return found
})

// InstanceGroupNamed returns one of InstanceGroups.
func InstanceGroupNamed(p *check.Pass, ref model.Ref) (InstanceGroup, bool) {
	for _, group := range InstanceGroups(p) {
		if group.Ref == ref {
			return group, true
		}
	}
	return InstanceGroup{}, false
}

// Failing reports whether it is a managed node group that EKS calls failed or degraded.
func (g InstanceGroup) Failing() bool { return g.Group != nil && nodeGroupFailing(*g.Group) }

// HasWarmPool reports whether some of the group's instances are not meant to join.
func (g InstanceGroup) HasWarmPool() bool { return g.Group != nil && g.Group.WarmPool }

// HasWaited reports whether an instance has run for this long without a node.
func (g InstanceGroup) HasWaited(p *check.Pass, age time.Duration) bool {
	return slices.ContainsFunc(g.Instances, func(i input.Instance) bool { return p.Older(i.Launched, age) })
}

// JoinedNodes returns the nodes of a managed node group.
func (g InstanceGroup) JoinedNodes(p *check.Pass) []*corev1.Node {
	return slices.DeleteFunc(slices.Clone(Capacity(p).Nodes), func(node *corev1.Node) bool {
		return g.Group == nil || node.Labels[model.NodeGroupLabel] != g.Name
	})
}

// cannotJoin reports whether something is confirmed to keep the instances of a node group or pool out of the cluster.
func cannotJoin(p *check.Pass, ref model.Ref) bool {
	group, ok := InstanceGroupNamed(p, ref)
	return ok && len(ConfirmedJoinFaults(p, group)) > 0
}

// An instance joins within JoinTime. One that has not joined by GiveUpTime never will.
const (
	JoinTime   = 5 * time.Minute
	GiveUpTime = 15 * time.Minute
)
