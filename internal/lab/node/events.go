package node

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// repeatAfter spaces out the repeats of one event.
const repeatAfter = 15 * time.Second

// Recorder writes one source's events about one pod, and counts repeats. It is
// for one goroutine.
type Recorder struct {
	client kubernetes.Interface
	pod    corev1.ObjectReference
	source corev1.EventSource
	sent   map[string]*corev1.Event
}

// NewRecorder returns a Recorder for pod.
func NewRecorder(client kubernetes.Interface, pod *corev1.Pod, source corev1.EventSource) *Recorder {
	return &Recorder{
		client: client, source: source, sent: map[string]*corev1.Event{},
		pod: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
	}
}

// Record is best effort, as events are. container may be empty.
func (r *Recorder) Record(ctx context.Context, container, kind, reason, message string) {
	events, key, at := r.client.CoreV1().Events(r.pod.Namespace), container+reason+message, metav1.Now()
	event := r.sent[key].DeepCopy()
	var err error
	switch {
	case event == nil:
		event = &corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{Name: fmt.Sprintf("%s.%x", r.pod.Name, at.UnixNano())},
			InvolvedObject: r.pod, Source: r.source, ReportingController: r.source.Component, ReportingInstance: r.source.Host,
			Type: kind, Reason: reason, Message: message, Count: 1, FirstTimestamp: at, LastTimestamp: at,
		}
		if container != "" {
			event.InvolvedObject.FieldPath = "spec.containers{" + container + "}"
		}
		event, err = events.Create(ctx, event, metav1.CreateOptions{})
	case at.Sub(event.LastTimestamp.Time) >= repeatAfter:
		event.Count, event.LastTimestamp = event.Count+1, at
		event, err = events.Update(ctx, event, metav1.UpdateOptions{})
	}
	if err == nil {
		r.sent[key] = event
	}
}
