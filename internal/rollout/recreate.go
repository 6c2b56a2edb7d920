package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"terraform-provider-preflight/internal/clientset"
	"terraform-provider-preflight/internal/model"
)

// sparedFor is how long a pod that waits for a node is left alone before the reason is checked again.
const sparedFor = 15 * time.Second

// Recreator deletes one workload's Pending pods until Fargate takes their successors. EKS gives a pod to a
// profile only at the pod's creation, and Fargate tries each pod once. The zero value is ready to use.
type Recreator struct {
	history
	// sparedUntil has the pods that were found to wait for a node.
	sparedUntil map[types.UID]time.Time
}

// Next returns the candidates that pass the guards and whose turn has come. It writes nothing.
func (r *Recreator) Next(ctx context.Context, kube clientset.Interface, c Candidates) (Round, error) {
	now := time.Now()
	c = r.guard(now, c)
	round := r.next(now, c)
	if len(round.Missed) > 0 {
		awaiting, err := awaitingNodes(ctx, kube, c.Missed)
		if err != nil {
			return Round{}, err
		}
		if r.sparedUntil == nil {
			r.sparedUntil = map[types.UID]time.Time{}
		}
		for uid := range awaiting {
			r.sparedUntil[uid] = now.Add(sparedFor)
		}
		c = r.guard(now, c)
		round = r.next(now, c)
	}
	if failsJob(c, round) {
		return Round{}, nil
	}
	return round, nil
}

// guard drops the candidates that must not be deleted.
func (r *Recreator) guard(now time.Time, c Candidates) Candidates {
	c.Missed = slices.DeleteFunc(slices.Clone(c.Missed), func(pod *corev1.Pod) bool {
		return !recreatable(pod) || !missedWebhook(pod) || now.Before(r.sparedUntil[pod.UID])
	})
	c.Stuck = slices.DeleteFunc(slices.Clone(c.Stuck), func(pod model.StuckPod) bool { return !recreatable(pod.Pod) })
	return c
}

// failsJob reports whether the round would use up a Job's retries. A Job counts each deleted pod as a failure.
func failsJob(c Candidates, round Round) bool {
	return slices.ContainsFunc(c.Pods, isJobPod) && c.RetriesLeft < max(1, len(round.Missed)+len(round.Stuck))
}

// Deleted counts the pods of a round that were deleted.
type Deleted struct{ Missed, Stuck int }

// Delete carries a round out. It passes over a pod that has changed since it was listed, and stops at any other failure.
func (r *Recreator) Delete(ctx context.Context, kube clientset.Interface, round Round) (Deleted, error) {
	var deleted Deleted
	r.record(time.Now(), round)
	for _, pod := range round.Missed {
		err := deletePod(ctx, kube, pod)
		if err == nil {
			deleted.Missed++
		} else if !isStale(err) {
			return deleted, fmt.Errorf("delete pod %s/%s, which missed its Fargate profile: %w", pod.Namespace, pod.Name, err)
		}
	}
	for _, pod := range round.Stuck {
		err := deletePod(ctx, kube, pod.Pod)
		if err == nil {
			deleted.Stuck++
			continue
		}
		r.failures.Tried(time.Now(), maxAdmissionPause)
		if !isStale(err) {
			return deleted, fmt.Errorf("delete pod %s/%s, which Fargate would not try again: %w", pod.Namespace, pod.Name, err)
		}
	}
	return deleted, nil
}

func deletePod(ctx context.Context, kube clientset.Interface, pod *corev1.Pod) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return kube.Pods(pod.Namespace).Delete(ctx, pod.Name, *deleteOptions(pod))
}

// NoteRollout counts a rollout that replaces these pods as the first try of Fargate's webhook.
func (r *Recreator) NoteRollout(pods []*corev1.Pod) { r.known = uids(pods) }

// NextTry is when a pod that missed its profile is next due. It is zero until one has been deleted.
func (r *Recreator) NextTry() time.Time { return r.admission.Due }

// DeletedStuck reports whether any pod that Fargate had taken was deleted.
func (r *Recreator) DeletedStuck() bool { return len(r.older) > 0 }
