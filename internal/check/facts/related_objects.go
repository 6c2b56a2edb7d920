package facts

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// relatedObjectsOf returns those of a ClusterOperator's related objects that are not well, are being deleted or have an owner.
// It leaves out the kinds of RelatedInputObjects.
var relatedObjectsOf = check.Derive(func(p *check.Pass, operatorName string) []model.Object {
	operator := check.List(p, input.ClusterOperators, "").Get(operatorName)
	if operator == nil {
		return nil
	}
	var objects []model.Object
	for _, related := range operator.Status.RelatedObjects {
		for _, object := range objectsOfResource(p, resourceOf(related), related.Namespace) {
			if related.Name == "" || related.Name == object.Ref.Name {
				objects = append(objects, object)
			}
		}
	}
	return objects
})

func resourceOf(related model.RelatedObject) schema.GroupResource {
	return schema.GroupResource{Group: related.Group, Resource: strings.ToLower(related.Resource)}
}

// RelatedInputObjects names those of an operator's related objects that have a name, and a kind with an input of its own.
func RelatedInputObjects(p *check.Pass, operatorName string) []model.Ref {
	operator := check.List(p, input.ClusterOperators, "").Get(operatorName)
	if operator == nil {
		return nil
	}
	var refs []model.Ref
	for _, related := range operator.Status.RelatedObjects {
		kind := declaredKind(resourceOf(related))
		if kind != nil && related.Name != "" && kind.Namespaced == (related.Namespace != "") {
			refs = append(refs, model.Ref{Kind: kind.Kind, Namespace: related.Namespace, Name: related.Name})
		}
	}
	return refs
}

// FailingRelatedObjects names an operator's related objects that report a failure which the operator does not. Most operators
// copy the conditions of their own configuration into their ClusterOperator, and such a copy is no deeper cause.
func FailingRelatedObjects(p *check.Pass, operatorName string) []model.Ref {
	operator := check.List(p, input.ClusterOperators, "").Get(operatorName)
	var refs []model.Ref
	for _, object := range relatedObjectsOf(p, operatorName) {
		isCopied := slices.ContainsFunc(object.Faults, func(fault model.Fault) bool { return fault.Failed && repeats(operator, fault) })
		if object.Failed() && !isCopied {
			refs = append(refs, object.Ref)
		}
	}
	return refs
}

// repeats reports whether an operator's conditions have a fault's type or the start of its message. The operator puts the
// type before each line of the message, and a long message has lost its middle.
func repeats(operator *model.Resource, fault model.Fault) bool {
	const comparedLength = 200
	start, _, _ := strings.Cut(strings.TrimSpace(fault.Message), "\n")
	start = start[:min(len(start), comparedLength)]
	return slices.ContainsFunc(operator.Status.Conditions, func(c model.Condition) bool {
		hasType := !fault.Summary && strings.HasPrefix(c.Message, fault.Type+": ")
		return hasType || strings.Contains(c.Message, start)
	})
}

// FailingOperatorOf returns the first unavailable or degraded operator that an object is related to, or nil.
func FailingOperatorOf(p *check.Pass, ref model.Ref) *model.Resource {
	for _, operator := range FailingOperators(p) {
		if slices.ContainsFunc(relatedObjectsOf(p, operator.Name), func(object model.Object) bool { return object.Ref == ref }) {
			return operator
		}
	}
	return nil
}

// ReleaseSettled reports whether no release is rolling out. While one is, operators come and go for many minutes.
func ReleaseSettled(p *check.Pass) bool {
	return !slices.ContainsFunc(check.List(p, input.ClusterVersions, "").Items(), isProgressing)
}

// OperatorSettled reports whether neither an operator nor the release is progressing.
func OperatorSettled(p *check.Pass, operator *model.Resource) bool {
	return ReleaseSettled(p) && !isProgressing(operator)
}

func isProgressing(resource *model.Resource) bool { return resource.Condition("Progressing").True() }
