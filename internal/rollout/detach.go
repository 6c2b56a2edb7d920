package rollout

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"terraform-provider-preflight/internal/cluster"
)

// DetachedAnnotation marks a pod that was taken out of its ReplicaSet, which then starts another. The pod keeps
// the labels that Services and disruption budgets select, so it serves until that successor is ready. The
// mark lets a later run finish a move that was killed.
const DetachedAnnotation = "preflight.terraform.io/detached-from"

// origin is the value of DetachedAnnotation.
type origin struct {
	Name string    `json:"replicaSet"`
	UID  types.UID `json:"uid"`
	Hash string    `json:"hash"`
}

func detachedFrom(pod *corev1.Pod) (from origin, ok bool) {
	// A pod that has its hash label was put back by hand, or copied the mark from a template.
	if _, attached := pod.Labels[hashLabel]; attached {
		return from, false
	}
	return from, json.Unmarshal([]byte(pod.Annotations[DetachedAnnotation]), &from) == nil && from.UID != ""
}

func isDetached(pod *corev1.Pod) bool {
	_, ok := detachedFrom(pod)
	return ok
}

// detach removes the pod's hash label and marks the pod, in one patch.
func (c Client) detach(ctx context.Context, w Workload, pod *corev1.Pod) error {
	mark, err := json.Marshal(origin{Name: w.Name, UID: w.UID, Hash: w.hash})
	if err != nil {
		return err
	}
	return c.patchMembership(ctx, pod, nil, new(string(mark)))
}

// reattach undoes detach. The ReplicaSet then has a pod too many, and deletes one, choosing first one that is not ready.
func (c Client) reattach(ctx context.Context, w Workload, pod *corev1.Pod) error {
	return c.patchMembership(ctx, pod, &w.hash, nil)
}

// patchMembership sets the hash label and the mark. A nil one is removed.
func (c Client) patchMembership(ctx context.Context, pod *corev1.Pod, hash, mark *string) error {
	var patch struct {
		Metadata struct {
			// UID cannot change, so it acts as a precondition.
			UID         types.UID          `json:"uid"`
			Labels      map[string]*string `json:"labels"`
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.UID = pod.UID
	patch.Metadata.Labels = map[string]*string{hashLabel: hash}
	patch.Metadata.Annotations = map[string]*string{DetachedAnnotation: mark}
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err = c.Kube.Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, data, metav1.PatchOptions{
		FieldManager: cluster.FieldManager,
	})
	return err
}
