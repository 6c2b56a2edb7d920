package fargate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	policyv1beta1 "k8s.io/api/policy/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

const (
	// surveyTimeout keeps a destroy short when the API server does not answer.
	surveyTimeout = 10 * time.Second
	drainInterval = 500 * time.Millisecond
	// evictionsPerPod allows for EKS's webhook learning late of a new profile.
	evictionsPerPod     = 3
	concurrentWorkloads = 16
)

// ErrCannotDrain means that the Kubernetes API is out of reach or refuses the
// caller. Any other error of Drain means that pods could not be moved safely.
var ErrCannotDrain = errors.New("cannot drain the profile")

// Drain moves the pods of the named profile to the successors that select them.
// It evicts one pod of a workload at a time, within its disruption budget, and
// waits for the replacement to be ready. Pods that would not come back, or not
// on a successor, are left alone.
func Drain(ctx context.Context, kube kubernetes.Interface, profile string, successors []Profile, progress func(string)) error {
	moves, err := survey(ctx, kube, profile, successors)
	if err != nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return fmt.Errorf("%w: %w", ErrCannotDrain, err)
	}
	// One workload's failure does not stop the others halfway.
	var group errgroup.Group
	group.SetLimit(concurrentWorkloads)
	errs := make([]error, len(moves))
	for i, m := range moves {
		m.progress = progress
		group.Go(func() error {
			if err := m.run(ctx); err != nil {
				errs[i] = fmt.Errorf("move the pods of %s: %w", m.workload, err)
			}
			return nil
		})
	}
	_ = group.Wait()
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil && !errors.Is(err, ErrCannotDrain) }); i >= 0 {
		return errs[i]
	}
	return errors.Join(errs...)
}

func survey(ctx context.Context, kube kubernetes.Interface, profile string, successors []Profile) ([]*move, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	// The name is compared here because it may be too long for a label selector.
	pods, err := kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{LabelSelector: ProfileLabel})
	if err != nil {
		return nil, fmt.Errorf("list the Fargate pods: %w", err)
	}
	var moves []*move
	seen := map[types.UID]bool{}
	for i := range pods.Items {
		pod := &pods.Items[i]
		w, ok := workloadOf(pod)
		if !ok || seen[w.uid] || !live(pod) || pod.Labels[ProfileLabel] != profile {
			continue
		}
		labels := maps.Clone(pod.Labels)
		delete(labels, ProfileLabel)
		if Pick(successors, pod.Namespace, labels) == nil {
			continue
		}
		seen[w.uid] = true
		spec, err := w.spec(ctx, kube)
		if err != nil {
			return nil, err
		}
		// A template that names this profile would send the replacement back here.
		if spec != nil && spec.template[ProfileLabel] != profile {
			moves = append(moves, &move{kube: kube, profile: profile, workload: w})
		}
	}
	return moves, nil
}

// move takes one workload's pods off a profile.
type move struct {
	waiter
	kube     kubernetes.Interface
	profile  string
	workload workload

	// Set at the first look.
	evictionsLeft int
	// bystanders are pods off Fargate, whose health the move does not wait for.
	bystanders map[types.UID]bool
	// serving is set once a pod on the profile was seen ready. A workload that never
	// was has nothing to lose, and must not hold up the deletion.
	serving bool
	// unsettled is set from an eviction until one interval after its replacement is
	// ready, which Services need to start sending it traffic.
	unsettled bool
}

func (m *move) run(ctx context.Context) error {
	for {
		reason, err := m.step(ctx)
		switch {
		case apierrors.IsForbidden(err):
			return fmt.Errorf("%w: %w", ErrCannotDrain, err)
		case errors.Is(err, errReturning):
			return err
		case err != nil && ctx.Err() != nil && m.reason != "":
			return m.stopped(ctx)
		case err != nil:
			reason = err.Error()
		case reason == "":
			return nil
		}
		if err := m.sleep(ctx, reason, drainInterval); err != nil {
			return err
		}
	}
}

var errReturning = errors.New("EKS keeps giving their replacements to the same profile")

// step evicts at most one pod. It returns what to wait for, or "" at the end.
func (m *move) step(ctx context.Context) (string, error) {
	spec, err := m.workload.spec(ctx, m.kube)
	if err != nil || spec == nil {
		return "", err
	}
	pods, err := m.workload.pods(ctx, m.kube, spec)
	if err != nil {
		return "", err
	}
	if m.bystanders == nil {
		m.bystanders, m.evictionsLeft = map[types.UID]bool{}, evictionsPerPod*len(pods)
		for _, pod := range pods {
			m.bystanders[pod.UID] = pod.Labels[ProfileLabel] == ""
		}
	}
	var readyHere, unreadyHere, unreadyThere *corev1.Pod
	for _, pod := range pods {
		switch here := pod.Labels[ProfileLabel] == m.profile; {
		case here && ready(pod):
			readyHere, m.serving = pod, true
		case here:
			unreadyHere = pod
		case !ready(pod) && !m.bystanders[pod.UID]:
			unreadyThere = pod
		}
	}
	switch {
	case unreadyHere != nil:
		return m.evict(ctx, unreadyHere)
	case m.serving && unreadyThere != nil:
		return fmt.Sprintf("the replacement %s/%s is not ready", unreadyThere.Namespace, unreadyThere.Name), nil
	case m.serving && len(pods) < spec.replicas:
		return fmt.Sprintf("%s has %d of %d pods", m.workload, len(pods), spec.replicas), nil
	case readyHere != nil && m.unsettled:
		m.unsettled = false
		return "a replacement has just become ready", nil
	case readyHere != nil:
		return m.evict(ctx, readyHere)
	}
	return "", nil
}

func (m *move) evict(ctx context.Context, pod *corev1.Pod) (string, error) {
	if m.evictionsLeft == 0 {
		return "", errReturning
	}
	meta := metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}
	options := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}}
	client := m.kube.CoreV1().Pods(pod.Namespace)
	err := client.EvictV1(ctx, &policyv1.Eviction{ObjectMeta: meta, DeleteOptions: options})
	if apierrors.IsBadRequest(err) {
		// Before Kubernetes 1.22.
		err = client.EvictV1beta1(ctx, &policyv1beta1.Eviction{ObjectMeta: meta, DeleteOptions: options})
	}
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return "", fmt.Errorf("evict %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	m.evictionsLeft--
	m.unsettled = true
	return fmt.Sprintf("evicted %s/%s", pod.Namespace, pod.Name), nil
}
