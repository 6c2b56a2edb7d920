package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/model"
)

const (
	concurrentWorkloads = 16
	// progressDeadline is how long a pod may stay unready with no cause that needs action. It is a Deployment's default.
	progressDeadline  = 10 * time.Minute
	diagnosisInterval = 15 * time.Second
	// reattachTimeout is short, because it may follow Ctrl-C.
	reattachTimeout = 1500 * time.Millisecond
)

// ErrRefused means that a disruption budget or a policy kept refusing the write that moves a pod.
var ErrRefused = errors.New("the cluster refuses to let the pod go")

// MoveError names the workload whose pods could not be moved.
type MoveError struct {
	Workload Workload
	Err      error
	// Diagnosis is that of the workload when its move failed. It may have no findings.
	Diagnosis check.Result
}

func (e *MoveError) Error() string { return fmt.Sprintf("move the pods of %s: %s", e.Workload, e.Err) }
func (e *MoveError) Unwrap() error { return e.Err }

// A strategy makes at most one round of changes to a workload's pods. It returns
// what to wait for, or "" at the end.
type strategy interface {
	step(ctx context.Context, m *move, state workloadState) (string, error)
}

// notStarting is the error of a strategy whose new pod has been blocked for too long.
type notStarting struct{ error }

// move follows one workload's pods to a profile.
type move struct {
	Client
	workload  Workload
	recreator Recreator

	// initial are the pods that existed at the first look, and refusedPods those that Fargate was seen to refuse.
	initial, refusedPods sets.Set[types.UID]
	// detached are the pods to put back if the move fails.
	detached []*corev1.Pod

	readsFailing, writesFailing failureTimer
	// unready is how long new pods have been waited for, and blocked how long they have been seen unable to start.
	unready, blocked failureTimer
	nextDiagnosis    time.Time
	// cause is the latest diagnosis that needed action since a new pod last started.
	cause *check.Result
}

// moveAll returns the first failure that is not for lack of access or a refusal, if there is one. One
// workload's failure does not stop the others half way.
func (c Client) moveAll(ctx context.Context, workloads []Workload, strategyFor func(Workload) strategy) error {
	var group errgroup.Group
	group.SetLimit(concurrentWorkloads)
	errs := make([]error, len(workloads))
	for i, w := range workloads {
		m, s := &move{Client: c, workload: w, refusedPods: sets.New[types.UID]()}, strategyFor(w)
		group.Go(func() error {
			if err := c.poll(ctx, func() (string, error) { return m.sync(ctx, s) }); err != nil {
				errs[i] = m.fail(ctx, err)
			}
			return nil
		})
	}
	_ = group.Wait()
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil && !CannotAct(err) }); i >= 0 {
		return errs[i]
	}
	return cmp.Or(errs...)
}

// CannotAct reports whether a move failed with nothing wrong in the workload itself.
func CannotAct(err error) bool { return errors.Is(err, ErrNoAccess) || errors.Is(err, ErrRefused) }

// sync looks at the workload and takes one step. A request that fails is a reason to wait until its limit is reached.
func (m *move) sync(ctx context.Context, s strategy) (string, error) {
	state, err := m.stateOf(ctx, m.workload)
	if err != nil {
		return err.Error(), m.accessError(&m.readsFailing, err)
	}
	m.readsFailing.clear()
	m.detached = state.detached
	if m.initial == nil {
		m.initial = uids(state.pods)
	}
	reason, err := s.step(ctx, m, state)
	var answer apierrors.APIStatus
	switch {
	case err == nil, errors.As(err, new(notStarting)):
		return reason, err
	case !errors.As(err, &answer), apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
		return err.Error(), m.accessError(&m.writesFailing, err)
	case m.writesFailing.lasted(m.FailAfter):
		return "", fmt.Errorf("%w: %w: %s", ErrRefused, err, m.gaveUp())
	}
	return err.Error(), nil
}

// fail diagnoses the workload while its new pods are still there, and then gives it back its detached pods.
func (m *move) fail(ctx context.Context, err error) error {
	failure := &MoveError{Workload: m.workload, Err: err}
	if !errors.Is(ctx.Err(), context.Canceled) && !CannotAct(err) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), diagnosisInterval)
		defer cancel()
		failure.Diagnosis = m.Diagnose(ctx, m.workload)
		// A pod that has just replaced a refused one shows nothing yet, and this diagnosis may have run out of time.
		if m.cause != nil && !anyNeedsAction(failure.Diagnosis) {
			failure.Diagnosis = *m.cause
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reattachTimeout)
	defer cancel()
	for _, pod := range m.detached {
		// A pod that stays detached still serves, and the next run finds its mark.
		_ = m.reattach(ctx, m.workload, pod)
	}
	return failure
}

// recreate deletes the candidates that are due. It returns a reason to wait if it did, or if others await their turn.
func (m *move) recreate(ctx context.Context, candidates Candidates) (string, error) {
	round, err := m.recreator.Next(ctx, m.Kube, candidates)
	if err != nil {
		return "", err
	}
	if !round.Empty() {
		if _, err := m.recreator.Delete(ctx, m.Kube, round); err != nil {
			return "", err
		}
		m.writesFailing.clear()
	}
	switch {
	case round.AwaitsAdmission:
		// The webhook's lag is not the new pod's own time to start.
		m.unready.clear()
		return "EKS does not give new pods to the profile yet", nil
	case !round.Empty():
		return "the pods that Fargate refused are being replaced", nil
	}
	return "", nil
}

// stuck returns the pod as a candidate if Fargate gave up on it before this run, or if retry is set and Fargate has refused it since.
func (m *move) stuck(ctx context.Context, pod *corev1.Pod, retry bool) (model.StuckPod, bool) {
	if m.initial.Has(pod.UID) {
		return model.StuckPod{Pod: pod}, m.abandoned(ctx, pod)
	}
	return model.StuckPod{Pod: pod, MayClear: true}, retry && m.refusedPods.Has(pod.UID) && model.Unscheduled(pod)
}

// await is the step for a pod that is on its way to being ready.
func (m *move) await(ctx context.Context, pod *corev1.Pod) (string, error) {
	if !m.refusedPods.Has(pod.UID) && m.refused(ctx, pod) {
		m.refusedPods.Insert(pod.UID)
		// The refusal's evidence goes with the pod.
		m.diagnose(ctx)
	}
	if !model.Unscheduled(pod) && m.refusedPods.Len() > 0 {
		// Fargate has placed a pod, so its earlier refusals no longer count.
		m.refusedPods.Clear()
		m.blocked.clear()
		m.cause = nil
	}
	return m.awaitStart(ctx, fmt.Sprintf("the new pod %s/%s is not ready", pod.Namespace, pod.Name), m.refusedPods.Len() > 0)
}

// awaitCreation is the step for pods that the controller has yet to make.
func (m *move) awaitCreation(ctx context.Context, have, want int) (string, error) {
	return m.awaitStart(ctx, fmt.Sprintf("%s has %d of %d pods", m.workload, have, want), m.refusedPods.Len() > 0)
}

// awaitStart fails once Fargate has refused the new pods for FailAfter, or they are that late for a cause that needs action.
func (m *move) awaitStart(ctx context.Context, reason string, refused bool) (string, error) {
	deadline := max(progressDeadline, m.FailAfter)
	switch {
	case refused && m.blocked.lasted(m.FailAfter), m.unready.lasted(m.FailAfter) && m.diagnose(ctx):
		return "", notStarting{fmt.Errorf("%s, and the cause does not clear by itself: %s", reason, m.gaveUp())}
	case m.unready.lasted(deadline):
		return "", notStarting{fmt.Errorf("%s after %s; a longer fail_after would give it more time", reason, deadline)}
	}
	return reason, nil
}

// diagnose records the cause of the workload's trouble if that needs action. It asks at most once in diagnosisInterval.
func (m *move) diagnose(ctx context.Context) (needsAction bool) {
	if time.Now().Before(m.nextDiagnosis) {
		return false
	}
	m.nextDiagnosis = time.Now().Add(min(max(m.FailAfter, pollInterval), diagnosisInterval))
	diagnosis := m.Diagnose(ctx, m.workload)
	if !anyNeedsAction(diagnosis) {
		return false
	}
	m.cause = &diagnosis
	return true
}

func anyNeedsAction(diagnosis check.Result) bool {
	return slices.ContainsFunc(diagnosis.RootCauses(), func(f *check.Finding) bool { return f.NeedsAction })
}

// started records that all the pods that were waited for are ready.
func (m *move) started() {
	m.unready.clear()
	m.blocked.clear()
	m.refusedPods.Clear()
	m.cause = nil
}
