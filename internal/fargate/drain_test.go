package fargate

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

// fleet is one ReplicaSet, whose evicted pods come back after a while.
type fleet struct {
	set  *appsv1.ReplicaSet
	pods []fleetPod
	// Replacements appear after a second, on the profile next, and are ready after startup.
	next     string
	startup  time.Duration
	refuse   func() error
	evicted  int
	minReady int
}

type fleetPod struct {
	name, profile  string
	since, readyAt time.Time
	bare           bool
}

func newFleet() *fleet {
	labels := map[string]string{"app": "web"}
	f := &fleet{next: "a-new", startup: 50 * time.Second, minReady: 3, set: &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "set"},
		Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(3)), Selector: &metav1.LabelSelector{MatchLabels: labels}},
	}}
	for i := range 3 {
		f.pods = append(f.pods, fleetPod{name: fmt.Sprint("old-", i), profile: "old"})
	}
	return f
}

func (f *fleet) list() *corev1.PodList {
	list := &corev1.PodList{}
	for _, p := range f.pods {
		pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: p.name, UID: types.UID(p.name), Labels: map[string]string{"app": "web"}}}
		if p.profile != "" {
			pod.Labels[ProfileLabel] = p.profile
		}
		if !p.bare {
			pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(f.set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
		}
		if !time.Now().Before(p.readyAt) {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		}
		if !time.Now().Before(p.since) {
			list.Items = append(list.Items, pod)
		}
	}
	return list
}

func (f *fleet) ready() (count int) {
	for _, pod := range f.list().Items {
		if ready(&pod) {
			count++
		}
	}
	return count
}

func (f *fleet) client() *fake.Clientset {
	kube := fake.NewClientset(f.set)
	kube.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, f.list(), nil })
	kube.PrependReactor("create", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if f.refuse != nil {
			if err := f.refuse(); err != nil {
				return true, nil, err
			}
		}
		for i, p := range f.pods {
			if p.name == action.(clienttesting.CreateAction).GetObject().(*policyv1.Eviction).Name {
				f.evicted++
				f.pods[i] = fleetPod{name: fmt.Sprint("new-", f.evicted), profile: f.next, since: time.Now().Add(time.Second), readyAt: time.Now().Add(f.startup)}
			}
		}
		f.minReady = min(f.minReady, f.ready())
		return true, nil, nil
	})
	return kube
}

func TestDrain(t *testing.T) {
	never := time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
	each := func(change func(*fleetPod)) func(*fleet) {
		return func(f *fleet) {
			for i := range f.pods {
				change(&f.pods[i])
			}
		}
	}
	budget := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0)
	for name, c := range map[string]struct {
		setup                    func(*fleet)
		err                      string
		evicted, minReady, ready int
	}{
		"one at a time":      {func(*fleet) {}, "", 3, 2, 3},
		"on another profile": {each(func(p *fleetPod) { p.profile = "other" }), "", 0, 3, 3},
		"bare pods":          {each(func(p *fleetPod) { p.bare = true }), "", 0, 3, 3},
		"template names it":  {func(f *fleet) { f.set.Spec.Template.Labels = map[string]string{ProfileLabel: "old"} }, "", 0, 3, 3},
		"broken anyway":      {each(func(p *fleetPod) { p.readyAt = never }), "", 3, 0, 0},
		"unready pod first":  {func(f *fleet) { f.pods[0].readyAt = never }, "", 3, 2, 3},
		"spare off Fargate":  {func(f *fleet) { f.pods[0] = fleetPod{name: "spare", readyAt: never} }, "", 2, 1, 2},
		"resumes halfway": {func(f *fleet) {
			f.pods[0] = fleetPod{name: "moved", profile: "a-new", readyAt: time.Now().Add(time.Minute)}
		}, "", 2, 2, 3},
		"replacement not ready": {func(f *fleet) { f.startup = time.Hour }, "the replacement shop/new-1 is not ready: gave up after 10m0s", 1, 2, 2},
		"replacement unmatched": {func(f *fleet) { f.next, f.startup = "", time.Hour }, "shop/new-1 is not ready", 1, 2, 2},
		"replacements return":   {func(f *fleet) { f.next = "old" }, "same profile", 9, 2, 2},
		"budget never allows":   {func(f *fleet) { f.refuse = func() error { return budget } }, "disruption budget", 0, 3, 3},
		"budget allows later": {func(f *fleet) {
			until := time.Now().Add(time.Minute)
			f.refuse = func() error { return map[bool]error{true: budget}[time.Now().Before(until)] }
		}, "", 3, 2, 3},
		"forbidden": {func(f *fleet) {
			f.refuse = func() error { return apierrors.NewForbidden(corev1.Resource("pods"), "old-2", errors.New("no")) }
		}, "cannot drain the profile", 0, 3, 3},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFleet()
				c.setup(f)
				ctx, cancel := withLimit(t.Context(), 10*time.Minute, "timeouts.delete")
				defer cancel()
				err := Drain(ctx, f.client(), "old", []Profile{{Name: "a-new", Status: active, Selectors: []Selector{{Namespace: "shop"}}}}, nil)
				wantError(t, err, c.err)
				if errors.Is(err, ErrCannotDrain) != (name == "forbidden") {
					t.Errorf("only a refusal may let the deletion go ahead; got %v", err)
				}
				if f.evicted != c.evicted || f.minReady != c.minReady || f.ready() != c.ready {
					t.Errorf("evicted %d, with at least %d ready and %d at the end; want %d, %d and %d", f.evicted, f.minReady, f.ready(), c.evicted, c.minReady, c.ready)
				}
			})
		})
	}
}

func TestDrainLeavesPodsThatNoSuccessorSelects(t *testing.T) {
	f := newFleet()
	err := Drain(t.Context(), f.client(), "old", []Profile{{Name: "a-new", Status: active, Selectors: []Selector{{Namespace: "bank"}}}}, nil)
	if err != nil || f.evicted != 0 {
		t.Errorf("got %v after %d evictions", err, f.evicted)
	}
}
