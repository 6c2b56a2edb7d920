package rollout

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// hashLabel ties a pod to one ReplicaSet of its Deployment.
const hashLabel = appsv1.DefaultDeploymentUniqueLabelKey

// Workload is a pod's controller, or the pod itself if it has none.
type Workload struct {
	Kind, Namespace, Name string
	UID                   types.UID
	// hash is the hashLabel of a ReplicaSet that has one.
	hash string
	// replicated is set for a controller that replaces a deleted pod with an equal one. A Job does not:
	// it loses the pod's work, and counts a failure.
	replicated bool
}

// Top returns the kind and name that users know the workload by.
func (w Workload) Top() (kind, name string) {
	if deployment, ok := strings.CutSuffix(w.Name, "-"+w.hash); ok && w.hash != "" {
		return "Deployment", deployment
	}
	return w.Kind, w.Name
}

func (w Workload) String() string {
	kind, name := w.Top()
	return kind + " " + w.Namespace + "/" + name
}

// workloadOf counts a detached pod with the ReplicaSet that it was taken from.
func workloadOf(pod *corev1.Pod) Workload {
	if from, ok := detachedFrom(pod); ok {
		return Workload{Kind: "ReplicaSet", Namespace: pod.Namespace, Name: from.Name, UID: from.UID, hash: from.Hash, replicated: true}
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return Workload{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
	}
	w := Workload{Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name, UID: owner.UID}
	w.replicated = owner.APIVersion == "apps/v1" && (w.Kind == "ReplicaSet" || w.Kind == "StatefulSet")
	if w.Kind == "ReplicaSet" {
		w.hash = pod.Labels[hashLabel]
	}
	return w
}

// workloadSpec is what a ReplicaSet or StatefulSet asks for.
type workloadSpec struct {
	meta     metav1.ObjectMeta
	replicas int
	selector *metav1.LabelSelector
	template corev1.PodTemplateSpec
	minReady time.Duration
}

// byName lists one object. A plan's role may list workloads, but not get them.
func byName(name string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: "metadata.name=" + name}
}

// specOf returns nil for a replicated workload that is gone or going.
func (c Client) specOf(ctx context.Context, w Workload) (*workloadSpec, error) {
	var specs []workloadSpec
	if w.Kind == "ReplicaSet" {
		sets, err := list(ctx, c.Kube.ReplicaSets(w.Namespace).List, byName(w.Name))
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", w, err)
		}
		for _, set := range sets.Items {
			specs = append(specs,
				newSpec(set.ObjectMeta, set.Spec.Replicas, set.Spec.Selector, set.Spec.Template, set.Spec.MinReadySeconds))
		}
	} else {
		sets, err := list(ctx, c.Kube.StatefulSets(w.Namespace).List, byName(w.Name))
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", w, err)
		}
		for _, set := range sets.Items {
			specs = append(specs,
				newSpec(set.ObjectMeta, set.Spec.Replicas, set.Spec.Selector, set.Spec.Template, set.Spec.MinReadySeconds))
		}
	}
	for _, spec := range specs {
		if spec.meta.UID == w.UID && spec.meta.DeletionTimestamp == nil {
			return &spec, nil
		}
	}
	return nil, nil
}

func newSpec(
	meta metav1.ObjectMeta, replicas *int32, selector *metav1.LabelSelector, template corev1.PodTemplateSpec, minReadySeconds int32,
) workloadSpec {
	return workloadSpec{
		meta: meta, replicas: int(ptr.Deref(replicas, 1)), selector: selector, template: template,
		minReady: time.Duration(minReadySeconds) * time.Second,
	}
}

// workloadState is a replicated workload and its live pods at one moment.
type workloadState struct {
	// workloadSpec asks for no pods if the workload is gone.
	workloadSpec
	// pods are those that the controller counts, and detached those that a move has taken from it.
	pods, detached []*corev1.Pod
}

func (c Client) stateOf(ctx context.Context, w Workload) (workloadState, error) {
	var state workloadState
	spec, err := c.specOf(ctx, w)
	if err != nil {
		return state, err
	}
	var options metav1.ListOptions
	if spec != nil {
		state.workloadSpec = *spec
		withDetached := spec.selector.DeepCopy()
		delete(withDetached.MatchLabels, hashLabel)
		selector, err := metav1.LabelSelectorAsSelector(withDetached)
		if err != nil {
			return state, fmt.Errorf("read the selector of %s: %w", w, err)
		}
		options.LabelSelector = selector.String()
	}
	pods, err := c.livePods(ctx, w.Namespace, options)
	for _, pod := range slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return workloadOf(pod).UID != w.UID }) {
		if isDetached(pod) {
			state.detached = append(state.detached, pod)
		} else if spec != nil {
			state.pods = append(state.pods, pod)
		}
	}
	return state, err
}
