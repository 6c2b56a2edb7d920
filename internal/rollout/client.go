// Package rollout is the one way to move or recreate a pod, with the guards that keep that from doing harm.
//
// Harm is stopping a workload's last serving pod, or a running pod that no controller would bring back.
package rollout

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/clientset"
	"terraform-provider-preflight/internal/model"
)

const (
	// pollInterval separates two looks at a workload's pods.
	pollInterval = 500 * time.Millisecond
	// requestTimeout keeps one request to an API server that never answers from using up the whole wait.
	requestTimeout = 10 * time.Second
	// busyTimeout is how long 429 and 5xx responses are retried even where a lack of access is not.
	busyTimeout = time.Minute
)

// ErrNoAccess means that the Kubernetes API is out of reach or refuses the caller.
var ErrNoAccess = errors.New("the Kubernetes API does not answer, or refuses")

// Client moves a cluster's pods when Fargate profiles are created and deleted.
type Client struct {
	Kube   clientset.Interface
	DryRun DryRunner
	// Diagnose returns the findings that affect a workload.
	Diagnose func(context.Context, Workload) check.Result
	// Progress is called whenever the reason for waiting changes.
	Progress func(string)

	// FailAfter is how long a move may be blocked: by a refused eviction, or by a new pod that cannot start.
	FailAfter time.Duration
	// AccessTimeout is how long an API server that is out of reach, or forbids a request, is tried again.
	AccessTimeout time.Duration
}

// failureTimer times a failure that has lasted without a break. The zero value is no failure.
type failureTimer struct{ since time.Time }

// lasted records that the failure is still there, and reports whether it has been for limit.
func (t *failureTimer) lasted(limit time.Duration) bool {
	if t.since.IsZero() {
		t.since = time.Now()
	}
	return time.Since(t.since) >= limit
}

func (t *failureTimer) clear() { t.since = time.Time{} }

// accessError returns the error with which to give up on a request that keeps failing, or nil to try again.
func (c Client) accessError(failing *failureTimer, err error) error {
	limit := c.AccessTimeout
	if isBusy(err) {
		limit = max(limit, min(c.FailAfter, busyTimeout))
	}
	switch {
	case !failing.lasted(limit):
		return nil
	case limit > 0 && limit == c.FailAfter:
		return fmt.Errorf("%w: %w: %s", ErrNoAccess, err, c.gaveUp())
	}
	return fmt.Errorf("%w: %w", ErrNoAccess, err)
}

func (c Client) gaveUp() string { return fmt.Sprintf("gave up after %s (fail_after)", c.FailAfter) }

func isBusy(err error) bool {
	var answer apierrors.APIStatus
	return apierrors.IsTooManyRequests(err) || errors.As(err, &answer) && answer.Status().Code >= 500
}

// read repeats a function that only reads, until it succeeds or accessError gives up.
func (c Client) read(ctx context.Context, attempt func(context.Context) error) error {
	var failing failureTimer
	return c.poll(ctx, func() (string, error) {
		err := attempt(ctx)
		if err == nil {
			return "", nil
		}
		return err.Error(), c.accessError(&failing, err)
	})
}

// poll calls attempt until it fails, or gives no reason to wait. If ctx ends first, the error has the last reason.
func (c Client) poll(ctx context.Context, attempt func() (reason string, err error)) error {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	last := ""
	for {
		reason, err := attempt()
		finished := reason == "" && err == nil
		switch {
		case finished:
			return nil
		case ctx.Err() != nil && last == "":
			return context.Cause(ctx)
		case ctx.Err() != nil:
			return fmt.Errorf("%s: %w", last, context.Cause(ctx))
		case err != nil:
			return err
		case reason != last:
			last = reason
			c.Progress(reason)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%s: %w", last, context.Cause(ctx))
		case <-ticker.C:
		}
	}
}

// list sends one list request, under requestTimeout.
func list[L any](ctx context.Context, call func(context.Context, metav1.ListOptions) (L, error), options metav1.ListOptions) (L, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return call(ctx, options)
}

// livePods returns the pods of a namespace, or of all, that have neither ended nor been deleted.
func (c Client) livePods(ctx context.Context, namespace string, options metav1.ListOptions) ([]*corev1.Pod, error) {
	all, err := list(ctx, c.Kube.Pods(namespace).List, options)
	if err != nil {
		return nil, fmt.Errorf("list pods: %w", err)
	}
	var pods []*corev1.Pod
	for i := range all.Items {
		if live(&all.Items[i]) {
			pods = append(pods, &all.Items[i])
		}
	}
	return pods, nil
}

// podsOn returns the live pods of the profiles. Their names are compared here, because one may be too long for a label selector.
func (c Client) podsOn(ctx context.Context, profiles []string) (pods []*corev1.Pod, err error) {
	all, err := c.livePods(ctx, metav1.NamespaceAll, metav1.ListOptions{LabelSelector: model.ProfileLabel})
	for _, pod := range all {
		if onAnyOf(pod, profiles) {
			pods = append(pods, pod)
		}
	}
	return pods, err
}
