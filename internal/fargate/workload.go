package fargate

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

// workload is a controller that replaces an evicted pod with an equal one. A Job
// is not one: an eviction would cost it its work just as the deletion does.
type workload struct {
	kind, namespace, name string
	uid                   types.UID
}

func (w workload) String() string { return w.kind + " " + w.namespace + "/" + w.name }

func workloadOf(pod *corev1.Pod) (workload, bool) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.APIVersion != "apps/v1" || owner.Kind != "ReplicaSet" && owner.Kind != "StatefulSet" {
		return workload{}, false
	}
	return workload{owner.Kind, pod.Namespace, owner.Name, owner.UID}, true
}

type workloadSpec struct {
	replicas int
	selector *metav1.LabelSelector
	// template is the labels of new pods.
	template map[string]string
}

// spec returns nil for a workload that is gone or going.
func (w workload) spec(ctx context.Context, kube kubernetes.Interface) (*workloadSpec, error) {
	var meta metav1.ObjectMeta
	var spec workloadSpec
	var replicas *int32
	var err error
	if w.kind == "ReplicaSet" {
		set, getErr := kube.AppsV1().ReplicaSets(w.namespace).Get(ctx, w.name, metav1.GetOptions{})
		if err = getErr; err == nil {
			meta, replicas, spec.selector, spec.template = set.ObjectMeta, set.Spec.Replicas, set.Spec.Selector, set.Spec.Template.Labels
		}
	} else {
		set, getErr := kube.AppsV1().StatefulSets(w.namespace).Get(ctx, w.name, metav1.GetOptions{})
		if err = getErr; err == nil {
			meta, replicas, spec.selector, spec.template = set.ObjectMeta, set.Spec.Replicas, set.Spec.Selector, set.Spec.Template.Labels
		}
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("read %s: %w", w, err)
	}
	if meta.UID != w.uid || meta.DeletionTimestamp != nil {
		return nil, nil
	}
	if spec.replicas = 1; replicas != nil {
		spec.replicas = int(*replicas)
	}
	return &spec, nil
}

// pods returns the workload's live pods.
func (w workload) pods(ctx context.Context, kube kubernetes.Interface, spec *workloadSpec) ([]*corev1.Pod, error) {
	selector, err := metav1.LabelSelectorAsSelector(spec.selector)
	if err != nil {
		return nil, fmt.Errorf("read the selector of %s: %w", w, err)
	}
	list, err := kube.CoreV1().Pods(w.namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return nil, fmt.Errorf("list the pods of %s: %w", w, err)
	}
	var pods []*corev1.Pod
	for i := range list.Items {
		if owner, _ := workloadOf(&list.Items[i]); owner == w && live(&list.Items[i]) {
			pods = append(pods, &list.Items[i])
		}
	}
	return pods, nil
}

func live(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

func ready(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
