package snapshot

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"

	"terraform-provider-preflight/internal/glob"
	"terraform-provider-preflight/internal/timeline"
)

// View joins a snapshot's objects into the things that checks and repairs talk
// about. What it returns does not depend on the order of the objects.
type View struct {
	*Snapshot
	Scope Scope
	// Patterns are the namespaces whose workloads count.
	Patterns []string
	// Workloads are those in sight, sorted.
	Workloads []*Workload
	DNS       DNS

	events map[Ref][]*corev1.Event
	nodes  map[string]*corev1.Node
}

// NewView indexes a snapshot, which must not change afterwards.
func NewView(s *Snapshot, scope Scope) *View {
	v := &View{
		Snapshot: s, Scope: scope, Patterns: scope.NamespacesOn(s.API),
		events: map[Ref][]*corev1.Event{}, nodes: map[string]*corev1.Node{},
	}
	for _, e := range s.Events.Items {
		about := Ref{Kind: e.InvolvedObject.Kind, Namespace: cmp.Or(e.InvolvedObject.Namespace, e.Namespace), Name: e.InvolvedObject.Name}
		v.events[about] = append(v.events[about], e)
	}
	for _, node := range s.Nodes.Items {
		v.nodes[node.Name] = node
	}
	v.Workloads = workloads(s)
	v.DNS = v.findDNS()
	v.Workloads = slices.DeleteFunc(v.Workloads, func(w *Workload) bool { return !v.InSight(w.Namespace) })
	return v
}

// InScope reports whether a namespace's workloads count.
func (v *View) InScope(namespace string) bool { return glob.MatchAny(v.Patterns, namespace) }

// InSight reports whether a namespace is read for this scope. Checks look no
// further, so that a snapshot that holds more gives the same answer.
func (v *View) InSight(namespace string) bool {
	return v.InScope(namespace) || v.Scope.DNS && namespace == v.DNS.Namespace || namespace == PolicyControllerNamespace
}

// Node returns the named node, or nil.
func (v *View) Node(name string) *corev1.Node { return v.nodes[name] }

// EventsOf returns the warnings about this very object, not an earlier one of
// its name, that have one of the reasons. The latest comes first.
func (v *View) EventsOf(about Ref, uid types.UID, reasons ...string) []*corev1.Event {
	var found []*corev1.Event
	for _, e := range v.events[about] {
		if slices.Contains(reasons, e.Reason) && (uid == "" || e.InvolvedObject.UID == "" || e.InvolvedObject.UID == uid) {
			found = append(found, e)
		}
	}
	slices.SortFunc(found, func(a, b *corev1.Event) int {
		// Within one second only the names, which end in a nanosecond time, tell the order.
		return cmp.Or(LastSeen(b).Compare(LastSeen(a)), cmp.Compare(b.Name, a.Name))
	})
	return found
}

// PodEvent returns the message of a pod's latest such warning, or "".
func (v *View) PodEvent(pod *corev1.Pod, reasons ...string) string {
	if events := v.EventsOf(RefOf("Pod", pod), pod.UID, reasons...); len(events) > 0 {
		return events[0].Message
	}
	return ""
}

// LastSeen is when an event last happened.
func LastSeen(e *corev1.Event) time.Time {
	_, last, _ := timeline.Span(e)
	return last
}

// ReadyEndpoints counts a Service's ready addresses.
func (v *View) ReadyEndpoints(namespace, service string) Fact[int] {
	count := Fact[int]{Source: v.EndpointSlices.In(namespace)}
	for _, slice := range v.EndpointSlices.Items {
		if slice.Namespace != namespace || slice.Labels[discoveryv1.LabelServiceName] != service {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			if endpoint.Conditions.Ready == nil || *endpoint.Conditions.Ready {
				count.Value++
			}
		}
	}
	return count
}
