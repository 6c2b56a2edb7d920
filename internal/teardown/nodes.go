package teardown

import (
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	karpenterLabel = "app.kubernetes.io/name"
	poolLabel      = "karpenter.sh/nodepool"
	autoModeGroup  = "eks.amazonaws.com"
)

func (p *plan) addNodes() {
	karpentersNodes := sets.New[string]()
	for _, pod := range p.objects[pods] {
		if node := pod.text("spec", "nodeName"); node != "" && pod.GetLabels()[karpenterLabel] == "karpenter" {
			karpentersNodes.Insert(node)
		}
	}
	keptPools, karpentersPools := sets.New[string](), sets.New[string]()
	for _, claim := range p.objects[nodeClaims] {
		pool := claim.GetLabels()[poolLabel]
		// A pool takes its claims with it.
		if p.kept(claim) {
			keptPools.Insert(pool)
		}
		if karpentersNodes.Has(claim.text("status", "nodeName")) {
			karpentersPools.Insert(pool)
		}
	}
	keptClasses := sets.New[string]()
	for _, pool := range p.objects[nodePools] {
		s := step{object: pool, stage: deletingPools}
		if karpentersPools.Has(pool.GetName()) {
			s.action = orphan
		}
		switch {
		case pool.text("spec", "template", "spec", "nodeClassRef", "group") == autoModeGroup:
			p.stay(pool, "EKS ends its nodes with the cluster")
		case p.kept(pool) || keptPools.Has(pool.GetName()):
			keptPools.Insert(pool.GetName())
			keptClasses.Insert(pool.text("spec", "template", "spec", "nodeClassRef", "name"))
			p.stay(pool, namedInKeep+", with its nodes")
		default:
			p.add(s)
		}
	}
	p.inAWS.KeptPools = sets.List(keptPools)
	for _, claim := range p.objects[nodeClaims] {
		s := step{object: claim, stage: deletingNodes, costly: true, note: nodeOf(claim)}
		if karpentersNodes.Has(claim.text("status", "nodeName")) {
			s.stage = deletingKarpentersNodes
		}
		switch {
		case claim.text("spec", "nodeClassRef", "group") == autoModeGroup:
		case keptPools.Has(claim.GetLabels()[poolLabel]):
			keptClasses.Insert(claim.text("spec", "nodeClassRef", "name"))
		default:
			p.add(s)
		}
	}
	for _, class := range p.objects[nodeClasses] {
		if !p.kept(class) && !keptClasses.Has(class.GetName()) {
			p.add(step{object: class, stage: deletingNodeClasses})
		}
	}
}

func nodeOf(claim object) string {
	if node := claim.text("status", "nodeName"); node != "" {
		return "node " + node
	}
	return ""
}
