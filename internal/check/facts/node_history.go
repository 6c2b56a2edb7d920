package facts

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/catalog"
	"terraform-provider-preflight/internal/model"
)

const (
	// maxNodesAsked bounds the nodes whose Normal events are read, for when many fail at once.
	maxNodesAsked = 3
	// statusPeriod is how far apart the times of one status report may lie.
	statusPeriod = 20 * time.Second
	// causeWindow is how long before a node stops being Ready an event may say why.
	causeWindow = 2 * time.Minute
)

// WentSilent reports whether a node's kubelet has reported, and no longer does.
func WentSilent(node *corev1.Node) bool {
	ready := model.NodeCondition(node, corev1.NodeReady)
	return ready.Status == corev1.ConditionUnknown && ready.Reason != "NodeStatusNeverUpdated" && !ready.LastTransitionTime.IsZero()
}

// TurnedNotReady reports whether a node's conditions show that it was Ready. A kubelet sets all of them when it registers,
// so a Ready condition that has changed later than the others was True before. All of these times are by the node's clock.
func TurnedNotReady(node *corev1.Node) bool {
	ready := model.NodeCondition(node, corev1.NodeReady)
	other := model.NodeCondition(node, corev1.NodeMemoryPressure)
	if ready.Status != corev1.ConditionFalse || other.LastTransitionTime.IsZero() {
		return false
	}
	return ready.LastTransitionTime.Sub(other.LastTransitionTime.Time) > statusPeriod
}

// NodeBroke reports whether a node that is not Ready is seen to have worked before.
func NodeBroke(p *check.Pass, node *corev1.Node) bool {
	if model.NodeCondition(node, corev1.NodeReady).Status == corev1.ConditionTrue {
		return false
	}
	if WentSilent(node) || TurnedNotReady(node) {
		return true
	}
	// A restart sets all conditions anew. A kubelet records neither of these events for the status that it registers with.
	return slices.ContainsFunc(normalEventsOfNode(p, node), func(e *corev1.Event) bool {
		kind := normalEventKind(e)
		return kind == catalog.NodeReadyEvent || kind == catalog.NodeNotReadyEvent
	})
}

// BeingRemoved reports whether an autoscaler or a deletion is draining a node, as opposed to a cordon alone.
func BeingRemoved(node *corev1.Node) bool {
	uncordoned := *node
	uncordoned.Spec.Unschedulable = false
	return model.Draining(&uncordoned)
}

// NodeHistory returns the Normal events that may say why a node is down or is being removed. The latest comes first.
func NodeHistory(p *check.Pass, node *corev1.Node) []*corev1.Event {
	ready := model.NodeCondition(node, corev1.NodeReady)
	return slices.DeleteFunc(normalEventsOfNode(p, node), func(e *corev1.Event) bool {
		if normalEventKind(e) == catalog.NodeReadyEvent {
			return true
		}
		if ready.Status == corev1.ConditionTrue {
			return p.Older(lastSeen(p, e), EventLife)
		}
		return model.LastSeen(e).Before(ready.LastTransitionTime.Add(-causeWindow))
	})
}

func normalEventsOfNode(p *check.Pass, node *corev1.Node) []*corev1.Event {
	if !slices.Contains(nodesWithHistory(p), node.Name) {
		return nil
	}
	return normalEventsOf(p, "Node", node)
}

// nodesWithHistory names the nodes whose Normal events are read.
var nodesWithHistory = check.DeriveOne(func(p *check.Pass) []string {
	var down, removed []string
	for _, node := range Capacity(p).Nodes {
		ready := model.NodeCondition(node, corev1.NodeReady)
		switch {
		case ready.Status != corev1.ConditionTrue && !unchangedSinceRegistration(node):
			down = append(down, node.Name)
		case BeingRemoved(node):
			removed = append(removed, node.Name)
		}
	}
	names := append(down, removed...)
	return names[:min(len(names), maxNodesAsked)]
})

// unchangedSinceRegistration only saves a read, so a node's clock that is wrong does no harm here.
func unchangedSinceRegistration(node *corev1.Node) bool {
	ready := model.NodeCondition(node, corev1.NodeReady)
	sinceCreation := ready.LastTransitionTime.Sub(node.CreationTimestamp.Time)
	return ready.Status == corev1.ConditionFalse && sinceCreation.Abs() <= statusPeriod
}
