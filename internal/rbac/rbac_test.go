package rbac

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/component-helpers/auth/rbac/validation"

	"terraform-provider-preflight/internal/clientset"
	"terraform-provider-preflight/internal/clientset/clientsettest"
)

func rule(verb, resource string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{resource}, Verbs: []string{verb}}
}

func reader(namespace string) Grant {
	return Grant{
		Name: "reader", Namespace: namespace, Owner: "me",
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "shop", Name: "web"}, {Kind: "Group", Name: "staff"}},
		Rules:    []rbacv1.PolicyRule{rule("get", "pods")},
	}
}

func writes(kube *fake.Clientset) []string {
	var list []string
	for _, action := range kube.Actions() {
		if action.GetVerb() != "get" {
			list = append(list, action.GetVerb()+" "+strings.TrimPrefix(action.GetResource().Resource, "cluster"))
		}
	}
	kube.ClearActions()
	return list
}

func mustApply(t *testing.T, kube *fake.Clientset, g Grant, want ...string) {
	t.Helper()
	kube.ClearActions()
	wrote, err := Apply(t.Context(), clientsettest.Wrap(kube), g)
	if got := writes(kube); err != nil || wrote != (len(want) > 0) || !slices.Equal(got, want) {
		t.Fatalf("got %t, %v after %v; want the writes %v", wrote, err, got, want)
	}
	live, found, err := Get(t.Context(), clientsettest.Wrap(kube), g.Name, g.Namespace)
	if err != nil || !found || live.Owner != g.Owner || !SameRules(live.Rules, g.Rules) || !SameSubjects(live.Subjects, g.Subjects) {
		t.Fatalf("read back %+v, %t, %v; want %+v", live, found, err, g)
	}
}

func TestLifecycle(t *testing.T) {
	for _, namespace := range []string{"", "shop"} {
		kube, g := fake.NewSimpleClientset(), reader(namespace)
		mustApply(t, kube, g, "create roles", "create rolebindings")
		mustApply(t, kube, g)
		g.Rules = []rbacv1.PolicyRule{rule("list", "services")}
		mustApply(t, kube, g, "update roles")
		g.Subjects = g.Subjects[1:]
		mustApply(t, kube, g, "update rolebindings")
		for range 2 {
			if kept, err := Delete(t.Context(), clientsettest.Wrap(kube), g); err != nil || kept != nil {
				t.Fatalf("Delete: %v, %v", kept, err)
			}
		}
		if _, found, err := Get(t.Context(), clientsettest.Wrap(kube), g.Name, namespace); found || err != nil {
			t.Errorf("after Delete: found = %t, %v", found, err)
		}
	}
}

func TestApplyUndoesTamperingAndKeepsMetadata(t *testing.T) {
	g := reader("")
	meta := g.meta()
	meta.Labels["team"], meta.Annotations["note"] = "a", "b"
	kube := fake.NewSimpleClientset(
		&rbacv1.ClusterRole{ObjectMeta: meta, Rules: g.Rules, AggregationRule: &rbacv1.AggregationRule{}},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: meta, Subjects: g.Subjects, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		},
	)
	if live, _, _ := Get(t.Context(), clientsettest.Wrap(kube), g.Name, ""); live.Subjects != nil {
		t.Errorf("a binding to another role gives the subjects %v", live.Subjects)
	}
	mustApply(t, kube, g, "update roles", "delete rolebindings", "create rolebindings")
	role, binding, _ := pair{clientsettest.Wrap(kube), g.Name, ""}.read(t.Context())
	if diff := cmp.Diff(meta, role.ObjectMeta) + cmp.Diff(meta, binding.ObjectMeta); diff != "" || role.AggregationRule != nil {
		t.Errorf("aggregation rule %v; metadata (-want +got):\n%s", role.AggregationRule, diff)
	}
}

func TestOthersObjectsAreNeverWritten(t *testing.T) {
	theirs := Grant{Name: "reader", Owner: "you"}.meta()
	for name, c := range map[string]struct {
		object runtime.Object
		want   error
	}{
		"foreign role":    {&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "reader"}}, ErrForeign},
		"foreign binding": {&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "reader"}}, ErrForeign},
		"another's role":  {&rbacv1.ClusterRole{ObjectMeta: theirs}, ErrOtherOwner},
	} {
		kube := fake.NewSimpleClientset(c.object)
		_, applyErr := Apply(t.Context(), clientsettest.Wrap(kube), reader(""))
		_, extendErr := Extend(t.Context(), clientsettest.Wrap(kube), reader(""))
		kept, err := Delete(t.Context(), clientsettest.Wrap(kube), reader(""))
		if got := writes(kube); !errors.Is(applyErr, c.want) || !errors.Is(extendErr, c.want) || err != nil || len(kept) != 1 ||
			got != nil {
			t.Errorf("%s: Apply %v; Extend %v; Delete %v, %v; writes %v", name, applyErr, extendErr, kept, err, got)
		}
	}
}

func TestFailedWrites(t *testing.T) {
	bindings := rbacv1.Resource("clusterrolebindings")
	for name, c := range map[string]struct{ refusal, want error }{
		"race": {apierrors.NewAlreadyExists(bindings, "reader"), nil},
		"escalation": {
			apierrors.NewForbidden(bindings, "reader", errors.New(`user "ci" is attempting to grant RBAC permissions not currently held`)),
			ErrEscalation,
		},
		"lost reply": {io.ErrUnexpectedEOF, ErrUnanswered},
	} {
		kube, first := fake.NewSimpleClientset(), true
		kube.PrependReactor("create", "clusterrolebindings", func(clienttesting.Action) (handled bool, _ runtime.Object, _ error) {
			handled, first = first, false
			return handled, nil, c.refusal
		})
		if wrote, err := Apply(t.Context(), clientsettest.Wrap(kube), reader("")); !wrote || !errors.Is(err, c.want) {
			t.Errorf("%s: got %t, %v; want the role written and %v", name, wrote, err, c.want)
		}
	}
}

func TestExtendLosesNothingAndSettles(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 50 {
		kube := fake.NewSimpleClientset()
		var requested Grant
		for range 6 {
			g := Grant{
				Name:     "dns",
				Subjects: []rbacv1.Subject{{Kind: pick("User", "Group"), Name: pick("a", "b")}},
				Rules:    []rbacv1.PolicyRule{rule(pick("get", "list", "*"), pick("pods", "services", "*"))},
			}
			requested.Rules, requested.Subjects = append(requested.Rules, g.Rules...), append(requested.Subjects, g.Subjects...)
			if _, err := Extend(t.Context(), clientsettest.Wrap(kube), g); err != nil {
				t.Fatal(err)
			}
			if wrote, err := Extend(t.Context(), clientsettest.Wrap(kube), g); wrote || err != nil {
				t.Fatalf("a second Extend gave %t, %v", wrote, err)
			}
		}
		live, _, _ := Get(t.Context(), clientsettest.Wrap(kube), "dns", "")
		enough, _ := validation.Covers(live.Rules, requested.Rules)
		noMore, _ := validation.Covers(requested.Rules, live.Rules)
		if !enough || !noMore || slices.ContainsFunc(defaulted(requested.Subjects), func(s rbacv1.Subject) bool {
			return !slices.Contains(live.Subjects, s)
		}) {
			t.Fatalf("asked for %+v, and got %+v", requested, live)
		}
	}
}

func reviewing(answer func(authorizationv1.SubjectAccessReviewSpec) (bool, error)) clientset.Interface {
	kube := fake.NewSimpleClientset()
	kube.PrependReactor("create", "*", func(action clienttesting.Action) (_ bool, _ runtime.Object, err error) {
		object := action.(clienttesting.CreateAction).GetObject()
		switch review := object.(type) {
		case *authorizationv1.SubjectAccessReview:
			review.Status.Allowed, err = answer(review.Spec)
		case *authorizationv1.LocalSubjectAccessReview:
			review.Status.Allowed, err = answer(review.Spec)
		}
		return true, object, err
	})
	return clientsettest.Wrap(kube)
}

func TestConfirmAsksAboutEachPermission(t *testing.T) {
	for namespace, c := range map[string]struct {
		rule rbacv1.PolicyRule
		want []string
	}{
		"": {rbacv1.PolicyRule{NonResourceURLs: []string{"/metrics"}, Verbs: []string{"get"}}, []string{
			`"system:serviceaccount:shop:web" may get /metrics`, `group "staff" may get /metrics`,
		}},
		"shop": {rbacv1.PolicyRule{
			APIGroups: []string{"apps"}, Resources: []string{"deployments/scale"}, ResourceNames: []string{"web"}, Verbs: []string{
				"get", "patch",
			},
		}, []string{
			`"system:serviceaccount:shop:web" may get deployments.apps/scale named web in shop`,
			`"system:serviceaccount:shop:web" may patch deployments.apps/scale named web in shop`,
			`group "staff" may get deployments.apps/scale named web in shop`,
			`group "staff" may patch deployments.apps/scale named web in shop`,
		}},
	} {
		var mu sync.Mutex
		var reviewed []string
		g := reader(namespace)
		g.Rules = []rbacv1.PolicyRule{c.rule}
		err := Confirm(t.Context(), reviewing(func(spec authorizationv1.SubjectAccessReviewSpec) (bool, error) {
			mu.Lock()
			defer mu.Unlock()
			reviewed = append(reviewed, describe(spec))
			return true, nil
		}), g)
		slices.Sort(reviewed)
		if diff := cmp.Diff(c.want, reviewed); err != nil || diff != "" {
			t.Errorf("%v; reviews (-want +got):\n%s", err, diff)
		}
	}
}

func TestConfirmWaits(t *testing.T) {
	forbidden := apierrors.NewForbidden(authorizationv1.Resource("subjectaccessreviews"), "", errors.New("no"))
	for name, c := range map[string]struct {
		lag     time.Duration
		refusal error
		want    string
		within  time.Duration
	}{
		"cache lags":    {25 * time.Millisecond, nil, "<nil>", 30 * time.Millisecond},
		"server faults": {3 * time.Second, io.EOF, "<nil>", 4 * time.Second},
		"never allowed": {time.Hour, nil, `confirm that group "staff" may get pods (it is denied`, time.Minute},
		"may not ask":   {time.Hour, forbidden, ErrCannotConfirm.Error(), 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			err := Confirm(ctx, reviewing(func(spec authorizationv1.SubjectAccessReviewSpec) (bool, error) {
				if spec.User == "" && time.Since(began) < c.lag {
					return false, c.refusal
				}
				return true, nil
			}), reader(""))
			if took := time.Since(began); !strings.HasPrefix(fmt.Sprint(err), c.want) || took > c.within || err == nil && took < c.lag {
				t.Errorf("%s: got %v after %s", name, err, took)
			}
		})
	}
}
