package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/clientset/clientsettest"
	"terraform-provider-preflight/internal/model"
)

const active = ekstypes.FargateProfileStatusActive

var (
	never = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
	// shop is the profile that the pods are moved to.
	shop = model.Profile{Name: "a-new", Status: active, Selectors: []model.Selector{{Namespace: "shop"}}}

	errForbidden = apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New("no"))
	errBudget    = apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0)
)

// wantError checks that err holds text, or is nil if text is empty.
func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want %q", err, text)
	}
}

// fakeReplicaSet runs on synctest's clock, and replaces a removed or detached pod after a second.
type fakeReplicaSet struct {
	set        *appsv1.ReplicaSet
	deployment *appsv1.Deployment
	// objects are the namespace's claims, Services and budgets.
	objects []runtime.Object
	pods    []fakePod
	// Replacements go to the profile early until admitsAt, and to shop from then on.
	// "" is no profile. They are ready after startup, unless they get an event.
	early    string
	admitsAt time.Time
	startup  time.Duration
	event    string
	// previews is set where a dry run shows the profile, and stuck where a diagnosis needs action.
	previews, stuck bool
	// minAvailable is the disruption budget that evictions obey.
	minAvailable int
	// refuse may fail a request to list, patch or remove pods.
	refuse func(verb string) error

	made, removed, minReady, most int
}

type fakePod struct {
	name, profile, event string
	since, readyAt       time.Time
	// mark is set while the pod is detached.
	mark string
	edit func(*corev1.Pod)
}

// newFakeReplicaSet has three ready pods on the profile "old", and no surge.
func newFakeReplicaSet() *fakeReplicaSet {
	labels := map[string]string{"app": "web", hashLabel: "5d8"}
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "deployment"}}
	f := &fakeReplicaSet{startup: 50 * time.Second, deployment: deployment, set: &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: "web-5d8", UID: "set",
			OwnerReferences: []metav1.OwnerReference{
				*metav1.NewControllerRef(deployment, appsv1.SchemeGroupVersion.WithKind("Deployment")),
			},
		},
		Spec: appsv1.ReplicaSetSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}},
	}}
	f.scale(3)
	return f
}

func (f *fakeReplicaSet) scale(replicas int) {
	f.set.Spec.Replicas, f.minReady, f.most, f.pods = new(int32(replicas)), replicas, replicas, nil
	for i := range replicas {
		f.pods = append(f.pods, fakePod{name: fmt.Sprint("old-", i), profile: "old", since: time.Now()})
	}
}

// surging has so many replicas, and a Deployment's default surge.
func surging(replicas int, then ...func(*fakeReplicaSet)) func(*fakeReplicaSet) {
	return func(f *fakeReplicaSet) {
		f.scale(replicas)
		f.deployment.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("25%"))}
		for _, change := range then {
			change(f)
		}
	}
}

func (f *fakeReplicaSet) each(change func(*fakePod)) {
	for i := range f.pods {
		change(&f.pods[i])
	}
}

func editEach(edit func(*corev1.Pod)) func(*fakeReplicaSet) {
	return func(f *fakeReplicaSet) { f.each(func(p *fakePod) { p.edit = edit }) }
}

// refuseFor fails one kind of request for a while.
func refuseFor(verb string, err error, lasts time.Duration) func(*fakeReplicaSet) {
	return func(f *fakeReplicaSet) {
		until := time.Now().Add(lasts)
		f.refuse = func(v string) error { return map[bool]error{true: err}[v == verb && time.Now().Before(until)] }
	}
}

// withClaim mounts a bound claim in the template and the pods.
func withClaim(mode corev1.PersistentVolumeAccessMode, provisioner string) func(*fakeReplicaSet) {
	return func(f *fakeReplicaSet) {
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
		f.set.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: source}}
		f.objects = append(f.objects, &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{
				Namespace:   "shop",
				Name:        "data",
				Annotations: map[string]string{"volume.kubernetes.io/storage-provisioner": provisioner},
			},
			Spec:   corev1.PersistentVolumeClaimSpec{AccessModes: []corev1.PersistentVolumeAccessMode{mode}},
			Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound},
		})
	}
}

func withBudget(minAvailable int) func(*fakeReplicaSet) {
	return func(f *fakeReplicaSet) {
		f.minAvailable = minAvailable
		f.objects = append(f.objects, &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: fmt.Sprint("budget-", len(f.objects))},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}},
			Status:     policyv1.PodDisruptionBudgetStatus{ExpectedPods: *f.set.Spec.Replicas, DesiredHealthy: int32(minAvailable)},
		})
	}
}

func (f *fakeReplicaSet) lag(early string, lasts time.Duration) {
	f.early, f.admitsAt = early, time.Now().Add(lasts)
}

func (f *fakeReplicaSet) next() fakePod {
	p := fakePod{
		name: fmt.Sprint("new-", f.made+1), profile: shop.Name, event: f.event,
		since: time.Now().Add(time.Second), readyAt: time.Now().Add(f.startup),
	}
	if time.Now().Before(f.admitsAt) {
		p.profile = f.early
	}
	if p.profile == "" || p.event != "" {
		p.readyAt = never
	}
	return p
}

// reconcile does what the controller does: it adds pods, or removes first those that are not ready.
func (f *fakeReplicaSet) reconcile() {
	for f.count(func(p fakePod) bool { return p.mark == "" }) < int(*f.set.Spec.Replicas) {
		f.pods = append(f.pods, f.next())
		f.made++
	}
	for f.count(func(p fakePod) bool { return p.mark == "" }) > int(*f.set.Spec.Replicas) {
		latest := slices.MaxFunc(f.pods, func(a, b fakePod) int { return a.readyAt.Compare(b.readyAt) })
		f.pods = slices.DeleteFunc(f.pods, func(p fakePod) bool { return p.name == latest.name })
	}
	f.minReady, f.most = min(f.minReady, f.ready()), max(f.most, len(f.pods))
}

// render places a pod when it gets ready, since Fargate makes its node for it.
func (f *fakeReplicaSet) render(p fakePod) *corev1.Pod {
	pod := &corev1.Pod{Spec: *f.set.Spec.Template.Spec.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
		Namespace: "shop", Name: p.name, UID: types.UID(p.name), CreationTimestamp: metav1.NewTime(p.since),
		Labels:          map[string]string{"app": "web", hashLabel: "5d8"},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(f.set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))},
	}}
	if p.mark != "" {
		delete(pod.Labels, hashLabel)
		pod.OwnerReferences, pod.Annotations = nil, map[string]string{DetachedAnnotation: p.mark}
	}
	if p.profile != "" {
		pod.Labels[model.ProfileLabel], pod.Spec.SchedulerName = p.profile, model.FargateScheduler
	}
	if !time.Now().Before(p.readyAt) {
		pod.Spec.NodeName, pod.Status.Conditions = "node-"+p.name, []corev1.PodCondition{{
			Type: corev1.PodReady, Status: corev1.ConditionTrue,
		}}
	}
	if p.edit != nil {
		p.edit(pod)
	}
	return pod
}

func (f *fakeReplicaSet) list() *corev1.PodList {
	list := &corev1.PodList{}
	for _, p := range f.pods {
		if !time.Now().Before(p.since) {
			list.Items = append(list.Items, *f.render(p))
		}
	}
	return list
}

func (f *fakeReplicaSet) count(condition func(fakePod) bool) (count int) {
	for _, p := range f.pods {
		if condition(p) {
			count++
		}
	}
	return count
}

func (f *fakeReplicaSet) ready() int {
	return f.count(func(p fakePod) bool { return !time.Now().Before(p.since) && model.PodReady(f.render(p)) })
}

func (f *fakeReplicaSet) on(profile string) int {
	return f.count(func(p fakePod) bool { return p.profile == profile })
}

func (f *fakeReplicaSet) refusal(verb string) error {
	if f.refuse == nil {
		return nil
	}
	return f.refuse(verb)
}

func (f *fakeReplicaSet) find(name string) int {
	return slices.IndexFunc(f.pods, func(p fakePod) bool { return p.name == name })
}

func (f *fakeReplicaSet) remove(name string, err error) (bool, runtime.Object, error) {
	if err == nil {
		f.removed++
		f.pods = slices.Delete(f.pods, f.find(name), f.find(name)+1)
		f.reconcile()
	}
	return true, nil, err
}

// Evict implements DryRunner.
func (f *fakeReplicaSet) Evict(_ context.Context, pod *corev1.Pod) error {
	if model.PodReady(f.render(f.pods[f.find(pod.Name)])) && f.ready() <= f.minAvailable {
		return errBudget
	}
	return f.refusal("remove")
}

// NextPod implements DryRunner.
func (f *fakeReplicaSet) NextPod(ctx context.Context, _ Workload) *corev1.Pod {
	return f.Admit(ctx, nil)
}

// Admit implements DryRunner.
func (f *fakeReplicaSet) Admit(context.Context, *corev1.Pod) *corev1.Pod {
	if !f.previews {
		return nil
	}
	return f.render(f.next())
}

func (f *fakeReplicaSet) patch(action clienttesting.Action) (bool, runtime.Object, error) {
	request := action.(clienttesting.PatchAction)
	var patch corev1.Pod
	if err := errors.Join(f.refusal("patch"), json.Unmarshal(request.GetPatch(), &patch)); err != nil {
		return true, nil, err
	}
	if (patch.Labels[hashLabel] == "5d8") == (patch.Annotations[DetachedAnnotation] != "") {
		return true, nil, fmt.Errorf("a pod must have its hash or its mark, but the patch is %s", request.GetPatch())
	}
	if i := f.find(request.GetName()); i >= 0 {
		f.pods[i].mark = patch.Annotations[DetachedAnnotation]
	}
	f.reconcile()
	return true, nil, nil
}

func (f *fakeReplicaSet) events(action clienttesting.Action) (bool, runtime.Object, error) {
	events, selector := &corev1.EventList{}, action.(clienttesting.ListAction).GetListRestrictions().Fields.String()
	for _, p := range f.pods {
		if p.event != "" && (selector == "involvedObject.uid="+p.name || selector == "reason="+p.event) {
			events.Items = append(events.Items, corev1.Event{
				Reason: p.event, InvolvedObject: corev1.ObjectReference{UID: types.UID(p.name)},
			})
		}
	}
	return true, events, nil
}

// client has a fail_after of three minutes, and waits as long for access.
func (f *fakeReplicaSet) client() Client {
	kube := fake.NewSimpleClientset(append(f.objects, f.set, f.deployment)...)
	kube.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, f.list(), f.refusal("list")
	})
	kube.PrependReactor("create", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		eviction := action.(clienttesting.CreateAction).GetObject().(*policyv1.Eviction)
		return f.remove(eviction.Name, f.Evict(context.Background(), &corev1.Pod{ObjectMeta: eviction.ObjectMeta}))
	})
	kube.PrependReactor("delete", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		return f.remove(action.(clienttesting.DeleteAction).GetName(), f.refusal("remove"))
	})
	kube.PrependReactor("patch", "pods", f.patch)
	kube.PrependReactor("list", "events", f.events)
	return Client{
		Kube: clientsettest.Wrap(kube), DryRun: f, Progress: func(string) {}, FailAfter: 3 * time.Minute, AccessTimeout: 3 * time.Minute,
		Diagnose: func(context.Context, Workload) check.Result {
			return check.Result{
				Findings: []*check.Finding{{Severity: check.Error, NeedsAction: f.stuck, Summary: fmt.Sprint(len(f.pods), " pods")}},
			}
		},
	}
}

func withLimit(t *testing.T, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeoutCause(t.Context(), limit, fmt.Errorf("gave up after %s (timeout)", limit))
	t.Cleanup(cancel)
	return ctx
}
