package facts

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/catalog"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// normalEventKind returns what the catalogue takes an event of type Normal for, or "".
func normalEventKind(e *corev1.Event) string {
	return catalog.NormalEvents.Find(catalog.EventText(e.Reason, e.Message)).Kind()
}

// normalEventsOf returns the events of type Normal about an object, less the routine ones. The latest comes first.
// Each object takes a request of its own, so callers ask only about a few objects that fail.
func normalEventsOf(p *check.Pass, kind string, object metav1.Object) []*corev1.Event {
	about := model.RefOf(kind, object)
	about.Namespace = cmp.Or(about.Namespace, metav1.NamespaceDefault)
	events := check.ListWhere(p, input.NormalEvents, about.Namespace, input.ByInvolvedObject(about)).Indexed(about)
	events = slices.DeleteFunc(events, func(e *corev1.Event) bool {
		if normalEventKind(e) == catalog.RoutineEvent {
			return true
		}
		// A kubelet gives its node's name as the UID, so only the time tells the events of an earlier node of the name.
		return lastSeen(p, e).Before(object.GetCreationTimestamp().Time)
	})
	slices.SortFunc(events, LatestFirst)
	return events
}

// launchTime is what an autoscaler takes to answer a pod.
const launchTime = time.Minute

// AutoscalerHadTime reports whether a pod awaits a new node, and an autoscaler's answer to it is worth reading.
func AutoscalerHadTime(p *check.Pass, pod *corev1.Pod) bool {
	return AwaitsNewNode(pod) && (p.Thorough || p.Older(pod.CreationTimestamp.Time, launchTime))
}

// maxPodsAsked bounds the pods whose Normal events are read, for when many workloads wait for nodes at once.
const maxPodsAsked = 10

// podAwaitingNode names a pod of the workload that an autoscaler has had time to answer, or returns "".
var podAwaitingNode = DeriveByWorkload(func(p *check.Pass, w *model.Workload) string {
	for _, pod := range UnreadyPods(w) {
		if AutoscalerHadTime(p, pod) {
			return pod.Name
		}
	}
	return ""
})

var workloadsAwaitingNodes = check.DeriveOne(func(p *check.Pass) []model.Ref {
	var refs []model.Ref
	for _, ref := range Examined(p) {
		if len(refs) < maxPodsAsked && podAwaitingNode(p, ref) != "" {
			refs = append(refs, ref)
		}
	}
	return refs
})

// AutoscalerAnswer returns the current event in which an autoscaler says whether it starts a node for a workload's pods, or nil.
func AutoscalerAnswer(p *check.Pass, w *model.Workload) *corev1.Event {
	name := podAwaitingNode(p, w.Ref)
	i := slices.IndexFunc(w.Pods, func(pod *corev1.Pod) bool { return pod.Name == name })
	if i < 0 || !slices.Contains(workloadsAwaitingNodes(p), w.Ref) {
		return nil
	}
	for _, e := range normalEventsOf(p, "Pod", w.Pods[i]) {
		kind := normalEventKind(e)
		isAnswer := kind == catalog.ScaleUpEvent || kind == catalog.NoScaleUpEvent
		if isAnswer && !p.Older(model.LastSeen(e), EventLife) {
			return e
		}
	}
	return nil
}
