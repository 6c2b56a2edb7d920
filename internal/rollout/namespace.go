package rollout

import (
	"context"
	"fmt"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"terraform-provider-preflight/internal/model"
)

// namespace has the objects that decide how a namespace's workloads can move. Each list is read once, when it is first needed.
type namespace struct {
	deployments func() (*appsv1.DeploymentList, error)
	services    func() (*corev1.ServiceList, error)
	budgets     func() (*policyv1.PodDisruptionBudgetList, error)
	claims      func() (map[string]*corev1.PersistentVolumeClaim, error)
}

func (c Client) readNamespace(ctx context.Context, name string) *namespace {
	return &namespace{
		deployments: listOnce(ctx, c.Kube.Deployments(name).List),
		services:    listOnce(ctx, c.Kube.Services(name).List),
		budgets:     listOnce(ctx, c.Kube.PodDisruptionBudgets(name).List),
		claims:      sync.OnceValues(func() (map[string]*corev1.PersistentVolumeClaim, error) { return claimsOf(ctx, c.Kube, name) }),
	}
}

func listOnce[L any](ctx context.Context, call func(context.Context, metav1.ListOptions) (L, error)) func() (L, error) {
	return sync.OnceValues(func() (L, error) { return list(ctx, call, metav1.ListOptions{}) })
}

// assessMove fills in the fate of a replicated workload whose successors have a profile to go to.
func (ns *namespace) assessMove(a *Assessment, spec workloadSpec, pods []*corev1.Pod) error {
	surge, noSurge, err := ns.surgeOf(a.Workload, spec)
	if err != nil {
		return err
	}
	a.Fate, a.surge = Moves, surge
	hasSpare := surge > 0 || slices.ContainsFunc(pods, isDetached)
	if spec.replicas == 1 && !hasSpare {
		a.Fate, a.Reason = Interrupts, "it has one replica, and "+noSurge
		return nil
	}
	if reason := ns.budgetRefusal(pods[0], hasSpare); reason != "" {
		a.Fate, a.Reason = Blocked, reason
		if !hasSpare {
			a.Reason += ", and " + noSurge
		}
	}
	return nil
}

// surgeOf returns how many spare pods the workload may run while it moves. For none, it also says why.
func (ns *namespace) surgeOf(w Workload, spec workloadSpec) (surge int, noSurge string, err error) {
	owner := metav1.GetControllerOfNoCopy(&spec.meta)
	if owner == nil || owner.APIVersion != "apps/v1" || owner.Kind != "Deployment" || spec.selector.MatchLabels[hashLabel] == "" {
		return 0, "only a Deployment can run a spare pod", nil
	}
	deployments, err := ns.deployments()
	if err != nil {
		return 0, "", fmt.Errorf("list the Deployments of %s: %w", w.Namespace, err)
	}
	for _, deployment := range deployments.Items {
		rolling := deployment.Spec.Strategy.RollingUpdate
		if deployment.UID == owner.UID && rolling != nil {
			// The API server has validated the value.
			surge, _ = intstr.GetScaledValueFromIntOrPercent(rolling.MaxSurge, spec.replicas, true)
		}
	}
	if surge == 0 {
		return 0, "its strategy allows no surge", nil
	}

	for _, volume := range spec.template.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		claims, err := ns.claims()
		if err != nil {
			return 0, "", err
		}
		if name := volume.PersistentVolumeClaim.ClaimName; !sharable(claims[name]) {
			return 0, fmt.Sprintf("its claim %s is ReadWriteOnce", name), nil
		}
	}

	services, err := ns.services()
	if err != nil {
		return 0, "", fmt.Errorf("list the Services of %s: %w", w.Namespace, err)
	}
	for _, service := range services.Items {
		// kubectl expose gives such a selector to the Service of a pod or ReplicaSet. A detached pod would drop out of it.
		if service.Spec.Selector[hashLabel] == w.hash {
			return 0, fmt.Sprintf("Service %s selects its pods by %s", service.Name, hashLabel), nil
		}
	}
	return surge, "", nil
}

// sharable reports whether pods on two nodes may mount the claim at once.
func sharable(claim *corev1.PersistentVolumeClaim) bool {
	if claim == nil {
		return false
	}
	return slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) || slices.Contains(claim.Spec.AccessModes, corev1.ReadOnlyMany)
}

// budgetRefusal says why the pod could not be evicted even when all of its workload's pods are ready, or
// returns "". It only informs the plan, so budgets that cannot be read are passed over: the eviction itself obeys them.
func (ns *namespace) budgetRefusal(pod *corev1.Pod, hasSpare bool) string {
	budgets, err := ns.budgets()
	if err != nil || !model.PodReady(pod) {
		return ""
	}
	covering := slices.DeleteFunc(slices.Clone(budgets.Items), func(budget policyv1.PodDisruptionBudget) bool {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		return err != nil || !selector.Matches(labels.Set(pod.Labels))
	})
	if len(covering) == 0 {
		return ""
	}
	if len(covering) > 1 {
		return fmt.Sprintf("Kubernetes evicts no pod that has two disruption budgets, here %s and %s", covering[0].Name, covering[1].Name)
	}
	allowed := covering[0].Status.ExpectedPods - covering[0].Status.DesiredHealthy
	if hasSpare {
		allowed++
	}
	if allowed > 0 {
		return ""
	}
	return fmt.Sprintf("PodDisruptionBudget %s allows no eviction", covering[0].Name)
}
