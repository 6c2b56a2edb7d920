package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"terraform-provider-preflight/internal/clientset"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/dryrun"
	"terraform-provider-preflight/internal/redact"
)

const (
	// requestTimeout bounds one request to the API server, and removeTimeout the wait for a Job to go.
	requestTimeout = 10 * time.Second
	removeTimeout  = 10 * time.Second
	// patience is how long a cause that often clears by itself, such as a full node, is not reported.
	patience = 5 * time.Second
)

// notRunError says why a probe did not run.
type notRunError struct {
	reason  input.NotRunReason
	message string
}

func (e notRunError) Error() string { return e.message }

// requestError classifies the error of a request that takes this permission.
func requestError(err error, permission string) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot "):
		return notRunError{input.ProbeForbidden, permission}
	}
	return notRunError{input.ProbeUnreachable, fmt.Sprintf("could not %s: %s", permission, err)}
}

func resultOf(err error) input.ProbeResult {
	notRun := notRunError{input.ProbeUnreachable, err.Error()}
	errors.As(err, &notRun)
	return input.ProbeResult{NotRun: notRun.reason, Message: redact.Text(notRun.message)}
}

// job is a probe's Job in a cluster.
type job struct {
	*batchv1.Job
	client  clientset.Interface
	fargate bool
}

// create is not cut short by ctx, or the Job could appear after it was removed.
func (j job) create(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	unanswered := func(err error) bool {
		return !refusedByAdmission(err) && !apierrors.IsForbidden(err) && ctx.Err() == nil
	}
	err := retry.OnError(retry.DefaultBackoff, unanswered, func() error {
		_, err := j.client.Jobs(j.Namespace).Create(ctx, j.Job, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			// The answer to an earlier try was lost.
			return nil
		}
		return err
	})
	if refusedByAdmission(err) {
		return notRunError{input.ProbeRefused, err.Error()}
	}
	return requestError(err, "create jobs.batch in "+j.Namespace)
}

// refusedByAdmission tells a refusal of the Job, by admission or by the platform, from a missing permission or a busy server.
func refusedByAdmission(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) || dryrun.NotAuthorized(err) {
		return false
	}
	mayPassLater := apierrors.IsTooManyRequests(err) || apierrors.IsUnauthorized(err)
	clientError := status.Status().Code < http.StatusInternalServerError && !mayPassLater
	return clientError || strings.Contains(err.Error(), "webhook")
}

// remove deletes the Job even if ctx has ended, and waits a while for its pod to go.
func (j job) remove(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removeTimeout)
	defer cancel()
	jobs := j.client.Jobs(j.Namespace)
	var err error
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		err = jobs.Delete(ctx, j.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)})
		return err == nil || apierrors.IsNotFound(err) || apierrors.IsForbidden(err), nil
	})
	if err != nil {
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	}
	// From here on the garbage collector needs no help.
	_ = poll(ctx, func(ctx context.Context) (bool, error) {
		_, err := jobs.Get(ctx, j.Name, metav1.GetOptions{})
		return err != nil, nil
	})
	return nil
}

// poll is quick at first, since a pod mostly starts in a moment.
func poll(ctx context.Context, done wait.ConditionWithContextFunc) error {
	backoff := wait.Backoff{Duration: 50 * time.Millisecond, Factor: 1.3, Steps: 20, Cap: 500 * time.Millisecond}
	return backoff.DelayFunc().Until(ctx, true, true, done)
}

// awaitPod returns the Job's pod once its container runs, or else an error that says why it does not.
func (j job) awaitPod(ctx context.Context, limit time.Duration) (pod *corev1.Pod, err error) {
	started := time.Now()
	var eventsRead time.Time
	err = poll(ctx, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		waited := time.Since(started)
		var err error
		if pod, err = j.pod(ctx); err != nil {
			if apierrors.IsForbidden(err) || waited > patience {
				return false, requestError(err, "list pods in "+j.Namespace)
			}
			return false, nil
		}
		if pod != nil {
			err = j.failureInStatus(ctx, pod, waited)
			if err != nil || containerState(pod).Running != nil {
				return true, err
			}
		}
		if waited > time.Second && time.Since(eventsRead) > 2*time.Second {
			eventsRead = time.Now()
			if err := j.failureInEvents(ctx, pod, waited > limit); err != nil {
				return false, err
			}
		}
		return false, nil
	})
	return pod, err
}

// pod returns nil while there is none.
func (j job) pod(ctx context.Context) (*corev1.Pod, error) {
	pods, err := j.client.Pods(j.Namespace).List(ctx, metav1.ListOptions{LabelSelector: jobLabel + "=" + j.Name})
	if err != nil || len(pods.Items) == 0 {
		return nil, err
	}
	return &pods.Items[0], nil
}

func containerState(pod *corev1.Pod) corev1.ContainerState {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == containerName {
			return status.State
		}
	}
	return corev1.ContainerState{}
}

// failureInStatus returns the reason that a pod's status gives for the probe not running, or nil.
func (j job) failureInStatus(ctx context.Context, pod *corev1.Pod, waited time.Duration) error {
	state, scheduled := containerState(pod), model.PodCondition(pod, corev1.PodScheduled)
	waiting := cmp.Or(state.Waiting, &corev1.ContainerStateWaiting{})
	switch {
	case j.fargate && !model.OnFargate(pod):
		return notRunError{input.ProbeNotSelected, ""}
	case state.Terminated != nil:
		log, _ := j.log(ctx, pod)
		last := strings.TrimSpace(log[strings.LastIndex(strings.TrimSpace(log), "\n")+1:])
		return notRunError{input.ProbeCrashed, cmp.Or(last, state.Terminated.Message,
			fmt.Sprintf("%s, exit code %d", state.Terminated.Reason, state.Terminated.ExitCode))}
	case pod.Status.Phase == corev1.PodFailed:
		return notRunError{input.ProbeNotStarted, cmp.Or(pod.Status.Message, pod.Status.Reason)}
	case strings.Contains(waiting.Reason, "Image"):
		// The first event has the runtime's error, where the status soon says only that it backs off.
		failed := j.warnings(ctx, "Pod", pod.Name, func(e corev1.Event) bool { return strings.HasPrefix(e.Message, "Failed to pull") })
		return notRunError{input.ProbeNotPulled, cmp.Or(failed, waiting.Message, waiting.Reason)}
	case waited < patience:
	case strings.HasSuffix(waiting.Reason, "Error"):
		return notRunError{input.ProbeNotStarted, cmp.Or(waiting.Message, waiting.Reason)}
	case scheduled.Reason == corev1.PodReasonUnschedulable:
		return notRunError{input.ProbeUnscheduled, scheduled.Message}
	}
	return nil
}

// failureInEvents returns a reason that only events show. For an overdue probe it returns an error whatever the events say.
func (j job) failureInEvents(ctx context.Context, pod *corev1.Pod, overdue bool) error {
	if pod == nil {
		refusal := j.warnings(ctx, "Job", j.Name, func(e corev1.Event) bool { return e.Reason == "FailedCreate" })
		if refusal != "" {
			return notRunError{input.ProbeRefused, refusal}
		}
		if overdue {
			return notRunError{input.ProbeNotStarted, "the Job controller made no pod"}
		}
		return nil
	}
	if j.fargate && model.Unscheduled(pod) {
		// Fargate tries a pod once. It may yet start one whose provisioning timed out.
		refused := func(e corev1.Event) bool {
			return e.Reason == "FailedScheduling" && !strings.Contains(e.Message, "timed out")
		}
		refusal := j.warnings(ctx, "Pod", pod.Name, refused)
		if refusal != "" {
			return notRunError{input.ProbeUnscheduled, refusal}
		}
	}
	if overdue {
		last := j.warnings(ctx, "Pod", pod.Name, func(e corev1.Event) bool { return e.Reason != "LoggingDisabled" })
		return notRunError{input.ProbeNotStarted, cmp.Or(last, "its pod stays Pending, and no event says why")}
	}
	return nil
}

// warnings returns the message of an object's last warning that matches, or "". Events are only evidence, so an error is none.
func (j job) warnings(ctx context.Context, kind, name string, match func(corev1.Event) bool) string {
	selector := fmt.Sprintf("type=Warning,involvedObject.kind=%s,involvedObject.name=%s", kind, name)
	events, err := j.client.Events(j.Namespace).List(ctx, metav1.ListOptions{FieldSelector: selector})
	if err != nil {
		return ""
	}
	for _, e := range slices.Backward(events.Items) {
		if match(e) {
			return e.Message
		}
	}
	return ""
}

func (j job) log(ctx context.Context, pod *corev1.Pod) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, input.KubeletTimeout)
	defer cancel()
	options := &corev1.PodLogOptions{Container: containerName, LimitBytes: new(int64(1 << 20))}
	// Unlike DoRaw, this reads the Status of a failure.
	result := j.client.Pods(j.Namespace).GetLogs(pod.Name, options).Do(ctx)
	text, _ := result.Raw()
	return string(text), requestError(result.Error(), "get pods/log in "+j.Namespace)
}
