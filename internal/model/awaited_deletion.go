package model

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// DoNotDisruptAnnotation keeps Karpenter from evicting a pod.
const DoNotDisruptAnnotation = "karpenter.sh/do-not-disrupt"

// AwaitedDeletion is an object whose end somebody waits for, with what that end rests on.
type AwaitedDeletion struct {
	Object
	// Node is the node that must be drained first.
	Node string `json:"node,omitempty"`
	// Driver is set for a volume that has lost its claim, and that this CSI driver is to delete.
	Driver string `json:"driver,omitempty"`
	// Refusal is the API server's answer, if it has refused the deletion or a change that comes before it.
	Refusal string `json:"refusal,omitempty"`
}

// Begun reports whether anybody has tried to delete the object.
func (d AwaitedDeletion) Begun() bool {
	return !d.DeletedAt.IsZero() || d.Driver != "" || d.Refusal != ""
}

// AwaitedDeletionOf keeps nothing of the object's content but the names above.
func AwaitedDeletionOf(object *unstructured.Unstructured) AwaitedDeletion {
	kind := object.GroupVersionKind().GroupKind()
	d := AwaitedDeletion{Object: Object{Ref: QualifiedRef(kind, object.GetNamespace(), object.GetName()), UID: object.GetUID()}}
	if deleted := object.GetDeletionTimestamp(); deleted != nil {
		d.DeletedAt = deleted.UTC()
		d.Finalizers = object.GetFinalizers()
	}
	switch d.Ref.Kind {
	case "Node":
		d.Node = object.GetName()
	case "NodeClaim.karpenter.sh":
		d.Node = StringAt(object, "status", "nodeName")
	case "PersistentVolume":
		phase := StringAt(object, "status", "phase")
		if (phase == "Released" || phase == "Failed") && StringAt(object, "spec", "persistentVolumeReclaimPolicy") == "Delete" {
			d.Driver = StringAt(object, "spec", "csi", "driver")
		}
	}
	return d
}

// StringAt returns a string field of an object, or "".
func StringAt(object *unstructured.Unstructured, path ...string) string {
	text, _, _ := unstructured.NestedString(object.Object, path...)
	return text
}
