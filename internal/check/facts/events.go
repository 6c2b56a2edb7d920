package facts

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/catalog"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// EventsOf returns the warnings about this very object, and not about an earlier one of its name. With reasons, it returns
// only those that have one of them. The latest comes first.
func EventsOf(p *check.Pass, about model.Ref, uid types.UID, reasons ...string) []*corev1.Event {
	about.Namespace = cmp.Or(about.Namespace, metav1.NamespaceDefault)
	found := slices.DeleteFunc(ListInScope(p, input.Events, about.Namespace).Indexed(about), func(e *corev1.Event) bool {
		// A kubelet gives its node's name as the UID.
		involved := e.InvolvedObject.UID
		ofEarlierObject := uid != "" && involved != "" && involved != uid && string(involved) != about.Name
		otherReason := len(reasons) > 0 && !slices.Contains(reasons, e.Reason)
		return ofEarlierObject || otherReason
	})
	slices.SortFunc(found, LatestFirst)
	return found
}

// LatestFirst orders events by when they last happened.
func LatestFirst(a, b *corev1.Event) int {
	// Within one second only the names, which end in a nanosecond time, tell the order.
	return cmp.Or(model.LastSeen(b).Compare(model.LastSeen(a)), cmp.Compare(b.Name, a.Name))
}

// PodEvent returns the message of a pod's latest such warning, or "".
func PodEvent(p *check.Pass, pod *corev1.Pod, reasons ...string) string {
	events := EventsOf(p, model.RefOf("Pod", pod), pod.UID, reasons...)
	if len(events) > 0 {
		return events[0].Message
	}
	return ""
}

// EventLife is how long an event speaks for the present. A fault that persists
// is recorded again within five minutes, even when the recorder throttles.
const EventLife = 11 * time.Minute

// CurrentEvents is EventsOf for the warnings that still count.
func CurrentEvents(p *check.Pass, kind string, object metav1.Object, reasons ...string) []*corev1.Event {
	return slices.DeleteFunc(EventsOf(p, model.RefOf(kind, object), object.GetUID(), reasons...),
		func(e *corev1.Event) bool { return p.Older(lastSeen(p, e), EventLife) })
}

// recentEvent is PodEvent for a warning that still counts.
func recentEvent(p *check.Pass, pod *corev1.Pod, reasons ...string) string {
	events := CurrentEvents(p, "Pod", pod, reasons...)
	if len(events) > 0 {
		return events[0].Message
	}
	return ""
}

// IsRoutineEvent reports whether a warning comes on healthy clusters too.
func IsRoutineEvent(e *corev1.Event) bool {
	switch e.Reason {
	case "LoggingDisabled":
		// Every Fargate pod without a log router has it.
		return true
	case "InvalidDiskCapacity":
		// A kubelet says so once at each start, before it has the runtime's statistics.
		return e.Count <= 1
	case "FailedMount":
		return catalog.Mounts.Find(e.Message).Kind() == routineMountFailure
	}
	return false
}
