package repair

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/fargate"
	"terraform-provider-preflight/internal/snapshot"
)

const (
	// A workload's pods are recreated this many times, at doubling intervals, in
	// case Fargate's webhook has yet to learn of the profile.
	maxRecreations  = 6
	recreationPause = time.Second
)

// recreator deletes Pending pods that came before their Fargate profile, so that
// their controllers make new ones that the profile takes.
type recreator struct{ rounds map[snapshot.Ref]round }

type round struct {
	count int
	next  time.Time
}

// recreate returns when it wants to be called again; zero for never.
func (r *recreator) recreate(ctx context.Context, c *cluster.Cluster, v *snapshot.View, result check.Result, log *journal) (time.Time, error) {
	var again time.Time
	for _, w := range v.Workloads {
		pods, last := strandedPods(v, result, w), r.rounds[w.Ref]
		if len(pods) == 0 || last.count == maxRecreations {
			continue
		}
		if time.Now().Before(last.next) {
			again = last.next
			continue
		}
		if r.rounds == nil {
			r.rounds = map[snapshot.Ref]round{}
		}
		r.rounds[w.Ref] = round{last.count + 1, time.Now().Add(recreationPause << last.count)}
		for _, pod := range pods {
			// The version makes sure that the pod has not been scheduled since we looked.
			err := c.Kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
				Preconditions: &metav1.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion},
			})
			switch {
			case err == nil:
				log.note(fmt.Sprintf("deleted Pending pods of %s that had missed their Fargate profile", w))
			case !apierrors.IsNotFound(err) && !passing(err):
				return again, fmt.Errorf("delete pod %s/%s, which missed its Fargate profile: %w", pod.Namespace, pod.Name, err)
			}
		}
	}
	return again, nil
}

// strandedPods returns the workload's pods that are safe and useful to delete.
func strandedPods(v *snapshot.View, result check.Result, w *snapshot.Workload) []*corev1.Pod {
	if !slices.ContainsFunc(result.Findings, func(f *check.Finding) bool {
		return f.Code == check.FargatePodPredatesProfile && f.Object == w.Ref && !f.Ignored
	}) {
		return nil
	}
	pods := slices.DeleteFunc(slices.Clone(w.Pods), func(pod *corev1.Pod) bool {
		profile := fargate.Pick(v.EKS.Profiles.Value, pod.Namespace, pod.Labels)
		return pod.Spec.NodeName != "" || snapshot.OnFargate(pod) || check.PinnedToEC2(pod.Annotations) ||
			metav1.GetControllerOfNoCopy(pod) == nil || profile == nil || !profile.Active()
	})
	// A Job counts a deleted pod as a failure, and must not be failed by our help.
	if job := snapshot.Find(v.Jobs, w.Namespace, w.Name); w.Kind == "Job" && int(ptr.Deref(job.Spec.BackoffLimit, 6)-job.Status.Failed) < len(pods) {
		return nil
	}
	return pods
}
