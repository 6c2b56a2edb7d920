package condition

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"terraform-provider-preflight/internal/model"
)

// absence is the verdict of a spec whose objects must be gone.
func absence(objects []*unstructured.Unstructured) Verdict {
	verdict := Verdict{Met: len(objects) == 0}
	if len(objects) > 1 {
		verdict.Why = append(verdict.Why, fmt.Sprintf("%d remain.", len(objects)))
	}
	for i, object := range objects[:min(len(objects), maxFollowed)] {
		remaining := model.AwaitedDeletionOf(object)
		verdict.Remaining = append(verdict.Remaining, remaining)
		if i >= maxReasons {
			continue
		}
		owner := model.ControllerOf(object)
		switch {
		case remaining.Begun():
			verdict.Why = append(verdict.Why, object.GetName()+": it is being deleted.")
		case owner.Name != "":
			verdict.Why = append(verdict.Why, fmt.Sprintf("%s: it has not been deleted, and belongs to %s.", object.GetName(), owner))
		default:
			verdict.Why = append(verdict.Why, object.GetName()+": it has not been deleted.")
		}
	}
	return verdict
}
