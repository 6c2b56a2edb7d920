package facts

import (
	"slices"
	"time"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/catalog"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/redact"
)

// usualDeletionTime is how long a sound deletion may take. A load balancer drains its targets for five minutes by default.
const usualDeletionTime = 5 * time.Minute

// AwaitedDeletions are those that have begun, and that a teardown or a wait_for block with absent waits for.
var AwaitedDeletions = check.DeriveOne(func(p *check.Pass) map[model.Ref]model.AwaitedDeletion {
	deletions := slices.Clone(p.Deletions)
	for _, spec := range p.WaitFor {
		if spec.Absent {
			deletions = append(deletions, WaitVerdict(p, spec).Value.Remaining...)
		}
	}
	byRef := map[model.Ref]model.AwaitedDeletion{}
	for _, deletion := range deletions {
		if deletion.Begun() {
			byRef[deletion.Ref] = deletion
		}
	}
	return byRef
})

// BlockedDeletion is a namespace, or an object of any kind, that is still there long after its deletion, or while that is awaited.
type BlockedDeletion struct {
	Ref   model.Ref
	Since time.Time
	// Finalizers are those of the object, and those of a namespace's contents.
	Finalizers []string
	// Held are the objects that have the finalizers, as far as they were read.
	Held []model.Object
	// Conditions and UndiscoveredGroups are a namespace's.
	Conditions         model.Conditions
	UndiscoveredGroups []string
	// Awaited is nil unless it is one of the AwaitedDeletions.
	Awaited *model.AwaitedDeletion
}

// BlockedDeletionOf takes a model.QualifiedRef. It returns nil unless the object's deletion is overdue or awaited.
var BlockedDeletionOf = check.Derive(func(p *check.Pass, ref model.Ref) *BlockedDeletion {
	awaited, isAwaited := AwaitedDeletions(p)[ref]
	if ref.Kind == "Namespace" {
		return blockedNamespace(p, ref, isAwaited)
	}
	if isAwaited {
		return &BlockedDeletion{
			Ref: ref, Since: awaited.DeletedAt, Finalizers: awaited.Finalizers, Held: []model.Object{awaited.Object}, Awaited: &awaited,
		}
	}
	object := ReadObject(p, ref).Object
	if object == nil || !object.Deleting() || !p.Older(object.DeletedAt, usualDeletionTime) {
		return nil
	}
	return &BlockedDeletion{Ref: object.Ref, Since: object.DeletedAt, Finalizers: object.Finalizers, Held: []model.Object{*object}}
})

func blockedNamespace(p *check.Pass, ref model.Ref, isAwaited bool) *BlockedDeletion {
	namespace := check.Named(p, input.Namespaces, "", ref.Name).Value
	if namespace == nil || namespace.DeletionTimestamp == nil {
		return nil
	}
	if !isAwaited && !p.Older(namespace.DeletionTimestamp.Time, usualDeletionTime) {
		return nil
	}
	status := model.DeletionOf(namespace)
	blocked := &BlockedDeletion{
		Ref:                ref,
		Since:              namespace.DeletionTimestamp.UTC(),
		Finalizers:         model.Distinct(slices.Concat(status.Finalizers, namespace.Finalizers)),
		UndiscoveredGroups: status.UndiscoveredGroups,
	}
	for _, c := range status.Conditions {
		c.Message = redact.Text(c.Message)
		blocked.Conditions = append(blocked.Conditions, c)
	}
	for _, resource := range status.Resources {
		for _, object := range objectsOfResource(p, resource, ref.Name) {
			if object.Deleting() {
				blocked.Held = append(blocked.Held, object)
			}
		}
	}
	return blocked
}

// DeletedNamespacesInScope names the namespaces that are being deleted and that the user's namespaces select.
var DeletedNamespacesInScope = check.DeriveOne(func(p *check.Pass) []model.Ref {
	if len(p.Namespaces) == 0 || !p.Selects(check.Workloads) {
		return nil
	}
	var refs []model.Ref
	for _, namespace := range check.List(p, input.Namespaces, "").Items() {
		if namespace.DeletionTimestamp != nil && InScope(p, namespace.Name) {
			refs = append(refs, model.RefOf("Namespace", namespace))
		}
	}
	return refs
})

// FinalizerController is the controller that removes a finalizer.
type FinalizerController struct {
	// Finalizer is the zero value for a finalizer that the catalogue lacks.
	*catalog.Finalizer
	// Found are the controller's workloads that want a pod, and Stopped those that are scaled to zero.
	Found, Stopped []model.Ref
	// Missing is set if the controller has to run in the cluster, and no workload of it wants a pod.
	Missing bool
}

// ControllerOfFinalizer looks in all namespaces.
var ControllerOfFinalizer = check.Derive(func(p *check.Pass, name string) FinalizerController {
	controller := FinalizerController{Finalizer: catalog.FinalizerNamed(name)}
	if len(controller.Workloads) == 0 {
		return controller
	}
	isController := func(w *model.Workload) bool {
		return catalog.HasWords(w.Name+" "+w.Template.Labels["app.kubernetes.io/name"], controller.Workloads...)
	}
	controller.Found = findAnywhere(p, func(w *model.Workload) bool { return w.Desired > 0 && isController(w) })
	controller.Stopped = FindDeployments(p, func(w *model.Workload) bool { return w.Desired == 0 && isController(w) })
	allListed := check.List(p, input.Deployments, "").OK() && check.List(p, input.StatefulSets, "").OK()
	mayBeHosted := controller.InClusterWith != "" && !APIGroups(p).Value.Serves(controller.InClusterWith)
	controller.Missing = allListed && len(controller.Found) == 0 && !mayBeHosted
	return controller
})

// DriverIsMissing reports whether a CSI driver whose controller has to run in the cluster has no Deployment that wants a pod.
func DriverIsMissing(p *check.Pass, driver string) bool {
	runs := func(w *model.Workload) bool { return w.Kind == "Deployment" && w.Desired > 0 }
	return catalog.ComponentOfDriver(driver).Addon != "" && check.List(p, input.Deployments, "").OK() &&
		!slices.ContainsFunc(Workloads(p, DriverWorkloads(p, driver)), runs)
}
