package deps

import (
	"slices"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/catalog"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/condition"
)

// The aspects of objects of any kind. Their objects are named by model.QualifiedRef.
const (
	// Status is what an object's conditions, warnings and finalizers say. The generic findings stand there.
	Status check.Aspect = "status"
	// Owners are those that made an object.
	Owners check.Aspect = "owners"
	// Finalization is what the deletion of an object waits for.
	Finalization check.Aspect = "finalization"
)

var objectEdges = []check.Edge{
	{From: Status, To: dependentsOf},
	{From: Status, To: controllerOf},
	{From: Owners, To: ownersOf},
	{From: Finalization, To: finalizingControllersOf},
}

// OnObject returns the vertices at which the findings on the object of a model.QualifiedRef stand, whatever its kind.
func OnObject(p *check.Pass, ref model.Ref) []check.Dependency {
	switch {
	case facts.IsReadAsObject(ref):
		return On(ref, Status)
	case ref.Kind == "Namespace":
		return On(ref, check.Whole, Status)
	}
	return On(facts.EnclosingWorkload(p, model.Unqualified(ref)), check.Whole, Serving)
}

// OnNeedsOfController is OnNeeds for the message of a controller whose pods are not known.
func OnNeedsOfController(p *check.Pass, needs []catalog.Need) []check.Dependency {
	if !slices.Contains(needs, catalog.NeedsDNS) {
		return nil
	}
	return append(OnCluster(DNS), On(facts.DNSWorkloadRef(p), Answers)...)
}

// dependentsOf leads from a custom resource to the workloads and other objects that it owns.
func dependentsOf(p *check.Pass, ref model.Ref) []check.Dependency {
	if !condition.IsCustom(model.GroupKindOf(ref).Group) {
		return nil
	}
	return append(OnEach(facts.WorkloadsOwnedBy(p, ref), check.Whole), OnEach(facts.ObjectsOwnedBy(p, ref), Status)...)
}

// controllerOf leads from one of Kubernetes's own kinds to the edges that know its controller.
func controllerOf(_ *check.Pass, ref model.Ref) []check.Dependency {
	if condition.IsCustom(model.GroupKindOf(ref).Group) {
		return nil
	}
	return On(model.Unqualified(ref), Controller)
}

// ownersOf leads to the workloads that own an object, and to its other owners that have failed. An owner usually fails
// because its dependent does, so those count only while the object reports no failure of its own.
func ownersOf(p *check.Pass, ref model.Ref) []check.Dependency {
	object := facts.ReadObject(p, ref).Object
	if object == nil {
		return nil
	}
	var dependencies []check.Dependency
	for _, owner := range object.Owners {
		if !facts.IsReadAsObject(owner) {
			dependencies = append(dependencies, OnObject(p, owner)...)
			continue
		}
		if facts.FailureOf(p, ref) != nil {
			continue
		}
		read := facts.ReadObject(p, owner).Object
		if read != nil && read.Failed() {
			dependencies = append(dependencies, On(read.Ref, Status)...)
		}
	}
	return dependencies
}

// finalizingControllersOf leads to the controllers of an object's finalizers, to a volume's driver, to the budgets that hold a node, and
// to the APIs that a namespace cannot be emptied without.
func finalizingControllersOf(p *check.Pass, ref model.Ref) []check.Dependency {
	blocked := facts.BlockedDeletionOf(p, ref)
	if blocked == nil {
		return nil
	}
	var dependencies []check.Dependency
	for _, finalizer := range blocked.Finalizers {
		dependencies = append(dependencies, OnEach(facts.ControllerOfFinalizer(p, finalizer).Found, Serving)...)
	}
	for _, object := range blocked.Held {
		dependencies = append(dependencies, controllerOf(p, object.Ref)...)
	}
	for _, group := range blocked.UndiscoveredGroups {
		dependencies = append(dependencies, OnAPIGroup(group)...)
	}
	if awaited := blocked.Awaited; awaited != nil && awaited.Driver != "" {
		dependencies = append(dependencies, OnDriver(awaited.Driver)...)
	}
	if awaited := blocked.Awaited; awaited != nil && awaited.Node != "" {
		dependencies = append(dependencies, OnEach(facts.DrainOf(p, awaited.Node).Budgets, check.Whole)...)
	}
	if ref.Kind == "Namespace" && len(blocked.Finalizers)+len(blocked.Conditions) == 0 {
		dependencies = append(dependencies, OnCluster(ControllerManager)...)
	}
	return dependencies
}
