package rollout

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"terraform-provider-preflight/internal/clientset"
	"terraform-provider-preflight/internal/model"
)

// autoscalerReasons are the events by which Karpenter and the Cluster Autoscaler say that a pod's node is on its way.
var autoscalerReasons = []string{"Nominated", "TriggeredScaleUp"}

func isJobPod(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.APIVersion == "batch/v1" && owner.Kind == "Job"
}

// recreatable reports whether the pod's controller is known to make another. Many operators fail their task instead.
func recreatable(pod *corev1.Pod) bool {
	return model.Unscheduled(pod) && !isDetached(pod) && (workloadOf(pod).replicated || isJobPod(pod))
}

// missedWebhook reports whether the pod waits for the default scheduler, though nothing in the pod itself keeps it from Fargate.
func missedWebhook(pod *corev1.Pod) bool {
	byDefault := pod.Spec.SchedulerName == "" || pod.Spec.SchedulerName == corev1.DefaultSchedulerName
	isPreempting := pod.Status.NominatedNodeName != ""
	return byDefault && model.Unscheduled(pod) && !isPreempting && suitsFargate(pod.Annotations, pod.Spec)
}

// suitsFargate is false for a pod that Fargate would skip or always refuse.
func suitsFargate(annotations map[string]string, spec corev1.PodSpec) bool {
	return !model.PinnedToEC2(annotations) && len(spec.SchedulingGates) == 0 && len(model.NodeRequirements(spec)) == 0
}

// awaitingNodes returns those of a namespace's pods that should go on waiting for an ordinary node:
// an autoscaler is adding one, or Fargate could not mount their claims.
func awaitingNodes(ctx context.Context, kube clientset.Interface, pods []*corev1.Pod) (sets.Set[types.UID], error) {
	namespace, awaiting := pods[0].Namespace, sets.New[types.UID]()
	for _, reason := range autoscalerReasons {
		events, err := list(ctx, kube.Events(namespace).List, metav1.ListOptions{FieldSelector: "reason=" + reason})
		if apierrors.IsForbidden(err) {
			// A pod that is recreated in spite of its node still runs, on Fargate.
			break
		}
		if err != nil {
			return nil, fmt.Errorf("list the events of %s: %w", namespace, err)
		}
		for _, event := range events.Items {
			if event.Reason == reason {
				awaiting.Insert(event.InvolvedObject.UID)
			}
		}
	}
	if !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return len(model.Claims(pod)) > 0 }) {
		return awaiting.Intersection(uids(pods)), nil
	}
	claims, err := claimsOf(ctx, kube, namespace)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	for _, pod := range pods {
		if slices.ContainsFunc(model.Claims(pod), func(name string) bool { return !model.FargateCanMount(claims[name]) }) {
			awaiting.Insert(pod.UID)
		}
	}
	return awaiting.Intersection(uids(pods)), nil
}

// claimsOf returns a namespace's claims by their names.
func claimsOf(ctx context.Context, kube clientset.Interface, namespace string) (map[string]*corev1.PersistentVolumeClaim, error) {
	all, err := list(ctx, kube.PersistentVolumeClaims(namespace).List, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the claims of %s: %w", namespace, err)
	}
	claims := map[string]*corev1.PersistentVolumeClaim{}
	for i := range all.Items {
		claims[all.Items[i].Name] = &all.Items[i]
	}
	return claims, nil
}
