package rollout

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/model"
)

// podStartTimeout is well past the minute that Fargate usually takes to give a pod a node.
const podStartTimeout = 3 * time.Minute

func live(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

// profileOf returns the profile that took the pod, or "". The label alone does
// not show that, because a template may set it.
func profileOf(pod *corev1.Pod) string {
	if !model.OnFargate(pod) {
		return ""
	}
	return pod.Labels[model.ProfileLabel]
}

func onAnyOf(pod *corev1.Pod, profiles []string) bool {
	return model.OnFargate(pod) && slices.Contains(profiles, profileOf(pod))
}

// ownLabels are a pod's labels without the one that EKS adds.
func ownLabels(pod *corev1.Pod) map[string]string {
	labels := maps.Clone(pod.Labels)
	delete(labels, model.ProfileLabel)
	return labels
}

// refused reports whether Fargate has said that it cannot place a pod that a profile took.
func (c Client) refused(ctx context.Context, pod *corev1.Pod) bool {
	if !model.OnFargate(pod) || !model.Unscheduled(pod) {
		return false
	}
	events, err := list(ctx, c.Kube.Events(pod.Namespace).List, metav1.ListOptions{
		FieldSelector: "involvedObject.uid=" + string(pod.UID),
	})
	return err == nil && slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return e.Reason == "FailedScheduling" })
}

// abandoned reports whether Fargate will not place a pod that a profile took. Events expire, so a long
// silence counts as a refusal.
func (c Client) abandoned(ctx context.Context, pod *corev1.Pod) bool {
	overdue := model.OnFargate(pod) && model.Unscheduled(pod) && time.Since(pod.CreationTimestamp.Time) > podStartTimeout
	return overdue || c.refused(ctx, pod)
}

// deleteOptions has preconditions that protect a pod which was scheduled, or turned ready, after it was listed.
func deleteOptions(pod *corev1.Pod) *metav1.DeleteOptions {
	options := metav1.NewPreconditionDeleteOptions(string(pod.UID))
	if !model.PodReady(pod) {
		options.Preconditions.ResourceVersion = &pod.ResourceVersion
	}
	return options
}

// isStale reports whether a write failed because the pod was deleted or changed after it was listed.
func isStale(err error) bool { return apierrors.IsNotFound(err) || apierrors.IsConflict(err) }

// writeError names the pod of a write that failed. It is nil if the pod was only stale.
func writeError(verb string, pod *corev1.Pod, err error) error {
	if err == nil || isStale(err) {
		return nil
	}
	return fmt.Errorf("%s pod %s/%s: %w", verb, pod.Namespace, pod.Name, err)
}
