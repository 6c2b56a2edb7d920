// Package scheduling says why the default scheduler finds no node for a pod.
package scheduling

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/deps"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/check/subjects"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/model"
)

// Rules are this topic's.
var Rules = []check.Rule{schedulingRule}

var schedulingRule = subjects.PerPod(check.Rule{
	Name:  "scheduling",
	Check: check.Workloads,
	Codes: []check.Entry{{
		Code:    codes.PodUnschedulable,
		Aspect:  deps.Scheduling,
		Meaning: "No node can take a pod.",
		Decided: "From its PodScheduled condition. Taints are read from the nodes. It needs action only when every node repels the pod " +
			"and none is on its way. It is the root cause only when no node group, pool, Machine or claim stands behind it, and the pod " +
			"would fit on no node that is cordoned or down.",
		Fix: "Add nodes that fit, or relax the demand that the scheduler names. For a control plane's taint, add workers.",
	}},
}, explainScheduling)

func explainScheduling(p *check.Pass, w *model.Workload, pod *corev1.Pod) *check.Finding {
	trouble := facts.SchedulingTrouble(p, w, pod)
	message, _ := facts.SchedulerVerdict(p, pod)
	switch trouble {
	case facts.SchedulingGated:
		return &check.Finding{
			Code:     codes.PodUnschedulable,
			Summary:  "A scheduling gate holds " + wording.PodsOf(p, w),
			Evidence: []string{fmt.Sprintf("Pod %s has the gate %s.", pod.Name, pod.Spec.SchedulingGates[0].Name)},
			Remedy:   "look at the controller that should remove the gate.",
		}
	case facts.ClaimUnbound:
		return &check.Finding{
			Code:        codes.PodConfigMissing,
			NeedsAction: true,
			Summary:     "A PersistentVolumeClaim is missing or unbound for " + wording.PodsOf(p, w),
			Evidence:    []string{wording.Quote("The scheduler says", message)},
			Remedy: "create the claim if it is missing, or see why it is not bound: kubectl -n " + wording.ShellQuote(w.Namespace) +
				" describe pvc",
			WaitsOn: deps.On(w.Ref, deps.Volumes),
		}
	case facts.Unschedulable:
		f := unschedulable(p, w, pod, message)
		if !facts.IsInfrastructure(w) {
			wording.AddAutoscalerAnswer(p, w, f)
			quoteAutoscalers(p, pod, f)
		}
		return f
	}
	return nil
}

// fargateTaint is how the scheduler counts Fargate nodes. Tolerating that taint helps nothing, so it is kept out of the evidence.
var fargateTaint = regexp.MustCompile(
	`had (?:untolerated )?taint \{` + regexp.QuoteMeta(model.ComputeTypeKey) + `: fargate\}(?:, that the pod didn't tolerate)?`)

func unschedulable(p *check.Pass, w *model.Workload, pod *corev1.Pod, message string) *check.Finding {
	message, _, _ = strings.Cut(message, " preemption: ")
	message = strings.TrimSuffix(message, " no new claims to deallocate,")
	nodes := facts.Capacity(p)
	f := &check.Finding{
		Code:     codes.PodUnschedulable,
		Summary:  "No node can take " + wording.PodsOf(p, w),
		WaitsOn:  awaitedByAnyPod(p, w, pod),
		Evidence: []string{wording.Quote("The scheduler says", fargateTaint.ReplaceAllString(message, "belong to a Fargate pod"))},
		Remedy:   "address what the scheduler says. For the pod's demands: " + wording.Kubectl("describe", model.RefOf("Pod", pod)),
		Fold:     check.Fold{Summary: "No node can take pods", Detail: message},
	}
	if len(nodes.Usable) == 0 {
		f.WaitsOn = append(f.WaitsOn, deps.OnCluster(deps.UsableNodes)...)
	}
	if !nodes.Known {
		return f
	}
	if len(nodes.Usable) == 0 {
		f.Remedy = "add nodes, or bring back those that take no pods."
	}
	taints := model.BlockingTaints(nodes.Usable, pod)
	switch {
	case len(nodes.Nodes) == 0 && facts.Provisioner(p) != "":
		f.Evidence = []string{fmt.Sprintf("The cluster has no nodes for them yet; %s can start some.", facts.Provisioner(p))}
		f.Remedy = fmt.Sprintf("wait; if none comes, look at the node pools and the log of %s.", facts.Provisioner(p))
	case len(taints) > 0 && w.Kind != "DaemonSet":
		describeTaints(p, w, taints, f)
	case len(nodes.Usable) > 0:
		describeMisfit(p, w, pod, message, f)
	}
	unusable := facts.UnusableNodesFor(p, w, pod, message)
	if len(unusable) > 0 {
		describeUnusableNodes(p, unusable, f)
	}
	return f
}

// awaitedByAnyPod returns what an unschedulable pod waits on, whatever the scheduler's reason.
func awaitedByAnyPod(p *check.Pass, w *model.Workload, pod *corev1.Pod) []check.Dependency {
	awaited := slices.Concat(deps.On(facts.ClusterRef(p), deps.NodeCount), deps.On(w.Ref, deps.Selection, deps.Volumes, deps.Nodes))
	if !facts.AwaitsNewNode(pod) || facts.IsKarpenter(w) {
		return awaited
	}
	return slices.Concat(awaited, deps.On(w.Ref, deps.Pools), deps.OnCluster(deps.Autoscaling))
}

// anotherNode is what a pod waits on when the usable nodes are full, or of the wrong kind.
func anotherNode() []check.Dependency { return deps.OnCluster(deps.NewNodes, deps.Workers) }

func describeUnusableNodes(p *check.Pass, nodes []string, f *check.Finding) {
	f.Evidence = append(f.Evidence, fmt.Sprintf("It would fit on %s, which can take no pods now.", wording.List(nodes)))
	f.Remedy = "bring that node back, or add one like it."
	for _, node := range nodes {
		f.WaitsOn = append(f.WaitsOn, deps.OnNodeFault(facts.NodeNamed(p, node))...)
	}
}

// quoteAutoscalers adds what Karpenter and the Cluster Autoscaler say of a pod that waits for a node.
func quoteAutoscalers(p *check.Pass, pod *corev1.Pod, f *check.Finding) {
	for _, e := range facts.CurrentEvents(p, "Pod", pod, "FailedScheduling", "FailedScaleUp") {
		if e.Reason == "FailedScaleUp" || strings.HasPrefix(e.Message, "Failed to schedule pod") {
			f.Evidence = append(f.Evidence, wording.Quote("The autoscaler says", e.Message))
			f.Remedy = "no node is started for it: make the pod and the node pools fit each other, as the autoscaler says."
			return
		}
	}
	if facts.AutoscalerHadTime(p, pod) {
		for _, ref := range facts.Autoscalers(p) {
			wording.AddControllerErrors(p, ref, f)
		}
	}
}
