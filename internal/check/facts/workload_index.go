package facts

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/glob"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// VisibleWorkloads are those in scope, and those beside cluster DNS or an awaited release. Rules look further
// only to follow a cause, so that a snapshot that holds more gives the same answer.
var VisibleWorkloads = check.DeriveOne(func(p *check.Pass) []model.Ref {
	var refs []model.Ref
	for _, namespace := range visibleNamespaces(p) {
		refs = append(refs, WorkloadsIn(p, namespace)...)
	}
	return refs
})

// IsVisible reports whether a workload is in a namespace of VisibleWorkloads.
func IsVisible(p *check.Pass, ref model.Ref) bool {
	return containsSorted(visibleNamespaces(p), ref.Namespace)
}

var visibleNamespaces = check.DeriveOne(func(p *check.Pass) []string {
	var namespaces []string
	for _, pattern := range ScopePatterns(p) {
		switch {
		case !readsScope(p):
		case glob.IsPattern(pattern):
			namespaces = slices.Concat(namespaces, check.List(p, input.Pods, pattern).Namespaces(),
				check.List(p, input.Deployments, pattern).Namespaces(), check.List(p, input.ReplicaSets, pattern).Namespaces(),
				check.List(p, input.StatefulSets, pattern).Namespaces(), check.List(p, input.DaemonSets, pattern).Namespaces(),
				check.List(p, input.Jobs, pattern).Namespaces())
		default:
			namespaces = append(namespaces, pattern)
		}
	}
	for _, release := range p.Releases {
		namespaces = append(namespaces, release.Namespace)
	}
	if readsDNS(p) {
		namespaces = append(namespaces, LocateDNS(p).Namespace)
		if !readsScope(p) && InScope(p, metav1.NamespaceSystem) {
			// The CNI and kube-proxy are there.
			namespaces = append(namespaces, metav1.NamespaceSystem)
		}
	}
	return model.Distinct(namespaces)
})

// WorkloadsIn names the workloads of a namespace, sorted.
var WorkloadsIn = check.Derive(func(p *check.Pass, namespace string) (refs []model.Ref) {
	add := func(kind string, names []string) {
		for _, name := range names {
			refs = append(refs, model.Ref{Kind: kind, Namespace: namespace, Name: name})
		}
	}
	deployments := ListInScope(p, input.Deployments, namespace).Names()
	sets := ListInScope(p, input.ReplicaSets, namespace)
	add("Deployment", deployments)
	add("StatefulSet", ListInScope(p, input.StatefulSets, namespace).Names())
	add("DaemonSet", ListInScope(p, input.DaemonSets, namespace).Names())
	add("Job", ListInScope(p, input.Jobs, namespace).Names())
	for _, owner := range sets.IndexKeys() {
		if owner.Kind != "Deployment" || !containsSorted(deployments, owner.Name) {
			add("ReplicaSet", sets.IndexedNames(owner))
		}
	}
	for _, owner := range unlistedOwners(p, namespace)[""] {
		add("Pod", ListInScope(p, input.Pods, namespace).IndexedNames(owner))
	}
	slices.SortFunc(refs, model.CompareRefs)
	return refs
})

// isWorkload reports whether an object is a workload of its own, and not a pod or a ReplicaSet of another.
func isWorkload(p *check.Pass, ref model.Ref) bool {
	if WorkloadOf(p, ref) == nil {
		return false
	}
	_, found := slices.BinarySearchFunc(WorkloadsIn(p, ref.Namespace), ref, model.CompareRefs)
	return found
}

func containsSorted(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

// unlistedOwners returns the controllers that pods name and no list has. ReplicaSets are
// under the name of their Deployment if that is there, and all others under "".
var unlistedOwners = check.Derive(func(p *check.Pass, namespace string) map[string][]model.Ref {
	pods := ListInScope(p, input.Pods, namespace)
	deployments := ListInScope(p, input.Deployments, namespace).Names()
	listed := map[string][]string{
		"ReplicaSet":  ListInScope(p, input.ReplicaSets, namespace).Names(),
		"StatefulSet": ListInScope(p, input.StatefulSets, namespace).Names(),
		"DaemonSet":   ListInScope(p, input.DaemonSets, namespace).Names(), "Job": ListInScope(p, input.Jobs, namespace).Names(),
	}
	owners := map[string][]model.Ref{}
	for _, owner := range pods.IndexKeys() {
		if containsSorted(listed[owner.Kind], owner.Name) {
			continue
		}
		var deployment string
		if owner.Kind == "ReplicaSet" {
			// Its name is the Deployment's and a hash.
			hash := pods.Indexed(owner)[0].Labels[appsv1.DefaultDeploymentUniqueLabelKey]
			name := strings.TrimSuffix(owner.Name, "-"+hash)
			if containsSorted(deployments, name) {
				deployment = name
			}
		}
		owners[deployment] = append(owners[deployment], owner)
	}
	return owners
})

// WorkloadOf joins a controller and its pods. It returns nil for a workload that has gone, a pod that has ended, a probe, and
// an object of another kind.
func WorkloadOf(p *check.Pass, ref model.Ref) *model.Workload {
	switch ref.Kind {
	case "Pod":
		// A lone pod is cheap to wrap again, and a cluster may have thousands.
		return joinWorkload(p, ref)
	case "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job":
		return controllerWorkload(p, ref)
	}
	return nil
}

var controllerWorkload = check.Derive(joinWorkload)

func joinWorkload(p *check.Pass, ref model.Ref) *model.Workload {
	w := readWorkload(p, ref)
	if w == nil {
		return nil
	}
	switch ref.Kind {
	case "Pod":
	case "Deployment":
		pods := ListInScope(p, input.Pods, ref.Namespace)
		w.AddReplicaSets(ListInScope(p, input.ReplicaSets, ref.Namespace).Indexed(ref), pods.Indexed)
		for _, set := range unlistedOwners(p, ref.Namespace)[ref.Name] {
			w.AddPods(pods.Indexed(set), true)
		}
	default:
		w.AddPods(ListInScope(p, input.Pods, ref.Namespace).Indexed(ref), true)
	}
	discountCrashLoops(p, w)
	return w
}

// readWorkload returns a workload without the pods that its controller has made.
func readWorkload(p *check.Pass, ref model.Ref) *model.Workload {
	switch ref.Kind {
	case "Deployment":
		return newWorkload(p, input.Deployments, ref, model.FromDeployment)
	case "ReplicaSet":
		return newWorkload(p, input.ReplicaSets, ref, model.FromReplicaSet)
	case "StatefulSet":
		return newWorkload(p, input.StatefulSets, ref, model.FromStatefulSet)
	case "DaemonSet":
		return newWorkload(p, input.DaemonSets, ref, model.FromDaemonSet)
	case "Job":
		return newWorkload(p, input.Jobs, ref, model.FromJob)
	}
	return newWorkload(p, input.Pods, ref, model.FromPod)
}

func newWorkload[T any](p *check.Pass, list input.List[T], ref model.Ref, from func(*T) *model.Workload) *model.Workload {
	object := ListInScope(p, list, ref.Namespace).Get(ref.Name)
	if object != nil {
		w := from(object)
		if w != nil && !model.IsProbe(w.Meta) {
			return w
		}
	}
	return nil
}

// Workloads returns the named workloads that still exist.
func Workloads(p *check.Pass, refs []model.Ref) []*model.Workload {
	var workloads []*model.Workload
	for _, ref := range refs {
		w := WorkloadOf(p, ref)
		if w != nil {
			workloads = append(workloads, w)
		}
	}
	return workloads
}

// DeriveByWorkload is check.Derive for a function of a workload. A workload that has gone gives the zero value.
func DeriveByWorkload[V any](f func(*check.Pass, *model.Workload) V) func(*check.Pass, model.Ref) V {
	return check.Derive(func(p *check.Pass, ref model.Ref) (value V) {
		w := WorkloadOf(p, ref)
		if w != nil {
			value = f(p, w)
		}
		return value
	})
}
