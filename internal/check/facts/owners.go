package facts

import (
	"slices"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/model"
)

// maxOwnerDepth bounds a chain of owners, which may be a cycle. cert-manager's, from a Challenge to an Ingress, has four links.
const maxOwnerDepth = 5

// WorkloadsOwnedBy names the unsettled workloads that the object of a model.QualifiedRef owns, directly or not.
func WorkloadsOwnedBy(p *check.Pass, owner model.Ref) []model.Ref {
	if owner.Namespace != "" {
		return workloadsMatching(p, owner.Namespace, func(w *model.Workload) bool {
			return isUnsettled(w) && descendsFrom(p, model.OwnersOf(w.Meta), owner, maxOwnerDepth)
		})
	}
	return findAnywhere(p, func(w *model.Workload) bool {
		lacksPods := w.Available < w.Desired || !w.RolledOut
		return lacksPods && descendsFrom(p, model.OwnersOf(w.Meta), owner, maxOwnerDepth)
	})
}

// ObjectsOwnedBy names the objects of any kind that an object owns, directly or not. Nothing lists an object's dependents,
// so it finds only those that have current warnings.
func ObjectsOwnedBy(p *check.Pass, owner model.Ref) []model.Ref {
	var owned []model.Ref
	for _, ref := range warnedObjectsIn(p, owner.Namespace) {
		if ref == owner || len(ObjectWarnings(p, ref, "")) == 0 {
			continue
		}
		object := ReadObject(p, ref).Object
		if object != nil && descendsFrom(p, object.Owners, owner, maxOwnerDepth) {
			owned = append(owned, object.Ref)
		}
	}
	return owned
}

func descendsFrom(p *check.Pass, owners []model.Ref, ancestor model.Ref, depth int) bool {
	return depth > 0 && slices.ContainsFunc(owners, func(owner model.Ref) bool {
		if owner.Kind == ancestor.Kind && owner.Name == ancestor.Name {
			return true
		}
		object := ReadObject(p, owner).Object
		return object != nil && descendsFrom(p, object.Owners, ancestor, depth-1)
	})
}

// EnclosingWorkload returns the workload that a pod or a ReplicaSet belongs to. It returns any other object as it is.
func EnclosingWorkload(p *check.Pass, ref model.Ref) model.Ref {
	for _, kind := range []string{"Pod", "ReplicaSet"} {
		if ref.Kind != kind {
			continue
		}
		w := WorkloadOf(p, ref)
		if w != nil && WorkloadOf(p, model.ControllerOf(w.Meta)) != nil {
			ref = model.ControllerOf(w.Meta)
		}
	}
	return ref
}
