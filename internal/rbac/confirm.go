package rbac

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/component-helpers/auth/rbac/validation"

	"terraform-provider-preflight/internal/clientset"
)

// ErrCannotConfirm means that the caller may not create SubjectAccessReviews.
var ErrCannotConfirm = errors.New("the caller may not create access reviews")

const concurrentReviews = 8

// reviewBackoff starts short because the authorizer's cache usually catches up within milliseconds.
var reviewBackoff = wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Cap: time.Second, Steps: math.MaxInt}

// Confirm returns once the API server allows every permission of g to every
// subject. When ctx ends first, the error names a permission that is lacking.
func Confirm(ctx context.Context, kube clientset.Interface, g Grant) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentReviews)
	for _, spec := range g.reviews() {
		group.Go(func() error { return awaitAllowed(ctx, kube, g.Namespace, spec) })
	}
	return group.Wait()
}

func awaitAllowed(ctx context.Context, kube clientset.Interface, namespace string, spec authorizationv1.SubjectAccessReviewSpec) error {
	last := "no answer yet"
	err := reviewBackoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		status, err := review(ctx, kube, namespace, spec)
		switch {
		case err == nil && status.Allowed:
			return true, nil
		case err == nil:
			last = "it is denied: " + cmp.Or(status.Reason, status.EvaluationError, "the API server gives no reason")
		case apierrors.IsForbidden(err):
			return false, fmt.Errorf("%w: %w", ErrCannotConfirm, err)
		case apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
			return false, fmt.Errorf("confirm that %s: %w", describe(spec), err)
		case ctx.Err() == nil:
			last = err.Error()
		}
		return false, nil
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("confirm that %s (%s): %w", describe(spec), last, err)
	}
	return err
}

// review uses the local form in a namespace, which its administrators may create.
func review(
	ctx context.Context, kube clientset.Interface, namespace string, spec authorizationv1.SubjectAccessReviewSpec,
) (authorizationv1.SubjectAccessReviewStatus, error) {
	if namespace != "" {
		local := &authorizationv1.LocalSubjectAccessReview{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}, Spec: spec}
		answer, err := kube.LocalSubjectAccessReviews(namespace).Create(ctx, local, metav1.CreateOptions{})
		if err == nil {
			return answer.Status, nil
		}
		if !apierrors.IsForbidden(err) {
			return authorizationv1.SubjectAccessReviewStatus{}, err
		}
	}
	answer, err := kube.SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
	if err != nil {
		return authorizationv1.SubjectAccessReviewStatus{}, err
	}
	return answer.Status, nil
}

// reviews returns a review for each subject and single permission.
func (g Grant) reviews() []authorizationv1.SubjectAccessReviewSpec {
	var specs []authorizationv1.SubjectAccessReviewSpec
	for _, subject := range g.Subjects {
		for _, rule := range g.Rules {
			for _, single := range validation.BreakdownRule(rule) {
				specs = append(specs, g.reviewSpec(subject, single))
			}
		}
	}
	return specs
}

func (g Grant) reviewSpec(subject rbacv1.Subject, single rbacv1.PolicyRule) authorizationv1.SubjectAccessReviewSpec {
	var spec authorizationv1.SubjectAccessReviewSpec
	switch subject.Kind {
	case rbacv1.ServiceAccountKind:
		spec.User = "system:serviceaccount:" + cmp.Or(subject.Namespace, g.Namespace) + ":" + subject.Name
	case rbacv1.GroupKind:
		spec.Groups = []string{subject.Name}
	default:
		spec.User = subject.Name
	}
	if len(single.NonResourceURLs) > 0 {
		spec.NonResourceAttributes = &authorizationv1.NonResourceAttributes{Verb: single.Verbs[0], Path: single.NonResourceURLs[0]}
		return spec
	}
	resource, subresource, _ := strings.Cut(single.Resources[0], "/")
	spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Namespace: g.Namespace, Verb: single.Verbs[0], Group: single.APIGroups[0], Resource: resource, Subresource: subresource,
	}
	if len(single.ResourceNames) > 0 {
		spec.ResourceAttributes.Name = single.ResourceNames[0]
	}
	return spec
}

func describe(spec authorizationv1.SubjectAccessReviewSpec) string {
	who := fmt.Sprintf("%q", spec.User)
	if spec.User == "" {
		who = fmt.Sprintf("group %q", strings.Join(spec.Groups, ""))
	}
	if a := spec.NonResourceAttributes; a != nil {
		return fmt.Sprintf("%s may %s %s", who, a.Verb, a.Path)
	}
	a := spec.ResourceAttributes
	what := a.Resource
	for _, part := range [][2]string{{".", a.Group}, {"/", a.Subresource}, {" named ", a.Name}, {" in ", a.Namespace}} {
		if part[1] != "" {
			what += part[0] + part[1]
		}
	}
	return fmt.Sprintf("%s may %s %s", who, a.Verb, what)
}
