package facts

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// Drain is what keeps a node from being empty.
type Drain struct {
	// Pods are yet to be evicted. Undisruptable are those of them that tell Karpenter not to.
	Pods, Undisruptable []model.Ref
	// Budgets allow no eviction of one of the Pods.
	Budgets []model.Ref
}

// DrainOf takes a node's name.
var DrainOf = check.Derive(func(p *check.Pass, node string) Drain {
	var drain Drain
	for _, pod := range check.List(p, input.Pods, "").Items() {
		owner := model.ControllerOf(pod).Kind
		finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		if pod.Spec.NodeName != node || finished || pod.DeletionTimestamp != nil || owner == "DaemonSet" || owner == "Node" {
			continue
		}
		ref := model.RefOf("Pod", pod)
		drain.Pods = append(drain.Pods, ref)
		if pod.Annotations[model.DoNotDisruptAnnotation] == "true" {
			drain.Undisruptable = append(drain.Undisruptable, ref)
		}
		drain.Budgets = append(drain.Budgets, exhaustedBudgetsOf(p, pod)...)
	}
	slices.SortFunc(drain.Budgets, model.CompareRefs)
	drain.Budgets = slices.Compact(drain.Budgets)
	return drain
})

func exhaustedBudgetsOf(p *check.Pass, pod *corev1.Pod) []model.Ref {
	var refs []model.Ref
	for _, budget := range check.List(p, input.DisruptionBudgets, "").In(pod.Namespace).Items() {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err == nil && budget.Status.DisruptionsAllowed == 0 && selector.Matches(labels.Set(pod.Labels)) {
			refs = append(refs, model.RefOf("PodDisruptionBudget", budget))
		}
	}
	return refs
}

// AwaitsDrain reports whether one of the AwaitedDeletions is that of a node.
func AwaitsDrain(p *check.Pass) bool {
	for _, deletion := range AwaitedDeletions(p) {
		if deletion.Node != "" {
			return true
		}
	}
	return false
}
