package collect

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/snapshot"
)

// questions are the permissions that the checks will ask about.
func (a *assembly) questions() []snapshot.Access {
	questions := slices.Clone(a.scope.CanI)
	if a.scope.DNS {
		questions = append(questions, slices.Concat(a.view().DNSNeeds()...)...)
	}
	if a.judgesAllocation() {
		questions = append(questions, a.snapshot.API.AllocatorNeeds()...)
	}
	return questions
}

func (a *assembly) reviews() []probe {
	var probes []probe
	api := a.cluster.API
	for _, question := range a.questions() {
		probes = append(probes, probe{id: "review " + question.String(), inputs: fmt.Sprint(a.observer.rbacEdits), run: func(ctx context.Context) reading {
			allowed := review(ctx, api, question)
			return reading{source: allowed.Source, unsettled: !allowed.Value, apply: func(a *assembly) { a.snapshot.Access.Set(question.String(), allowed) }}
		}})
	}
	return probes
}

func review(ctx context.Context, api *cluster.API, question snapshot.Access) snapshot.Fact[bool] {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	plural, subresource, _ := strings.Cut(question.Resource, "/")
	attributes := &authorizationv1.ResourceAttributes{
		Verb: question.Verb, Group: question.Group, Resource: plural, Subresource: subresource, Namespace: question.Namespace,
	}
	client := api.Kube.AuthorizationV1()
	if question.ServiceAccount.Name == "" {
		answer, err := client.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: attributes},
		}, metav1.CreateOptions{})
		return snapshot.Fact[bool]{Source: sourceOf(err, "create selfsubjectaccessreviews.authorization.k8s.io"), Value: err == nil && answer.Status.Allowed}
	}
	answer, err := client.SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{ResourceAttributes: attributes, User: question.User(), Groups: question.Groups()},
	}, metav1.CreateOptions{})
	return snapshot.Fact[bool]{Source: sourceOf(err, "create subjectaccessreviews.authorization.k8s.io"), Value: err == nil && answer.Status.Allowed}
}

// roleLists reads roles and bindings once a review has said no, or was refused:
// they stand in for it, show why, and tell when to ask again.
func (a *assembly) roleLists() []probe {
	var probes []probe
	for _, question := range a.questions() {
		if a.snapshot.Access[question.String()].Value {
			continue
		}
		probes = append(probes, a.lists(snapshot.Everywhere, clusterRoles, clusterBindings)...)
		if question.Namespace != "" {
			probes = append(probes, a.lists(question.Namespace, roles, roleBindings)...)
		}
	}
	return probes
}

// maxMounts bounds the lookups when a whole cluster's pods start at once.
const maxMounts = 50

// mounts asks whether the Secrets and ConfigMaps exist that starting pods wait
// for. It reads their metadata only.
func (a *assembly) mounts() []probe {
	var probes []probe
	api := a.cluster.API
	for _, pod := range a.snapshot.Pods.Items {
		if pod.Status.Phase != corev1.PodPending || pod.Spec.NodeName == "" || pod.DeletionTimestamp != nil || len(probes) >= maxMounts {
			continue
		}
		for _, ref := range snapshot.Mounts(pod) {
			id := "exists " + ref.String()
			if slices.ContainsFunc(probes, func(p probe) bool { return p.id == id }) {
				continue
			}
			probes = append(probes, probe{id: id, run: func(ctx context.Context) reading {
				exists := lookUp(ctx, api, ref)
				return reading{source: exists.Source, unsettled: exists.OK() && !exists.Value, apply: func(a *assembly) { a.snapshot.Exists.Set(ref.String(), exists) }}
			}})
		}
	}
	return probes
}

func lookUp(ctx context.Context, api *cluster.API, ref snapshot.Ref) snapshot.Fact[bool] {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	plural := strings.ToLower(ref.Kind) + "s"
	_, err := api.Metadata.Resource(corev1.SchemeGroupVersion.WithResource(plural)).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return snapshot.Known(false)
	}
	return snapshot.Fact[bool]{Source: sourceOf(err, "get "+plural+" in "+ref.Namespace), Value: err == nil}
}
