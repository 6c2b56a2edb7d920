// Package condition judges the objects that a wait_for block names.
package condition

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/redact"
)

// Spec is one wait_for block.
type Spec struct {
	APIVersion, Kind string
	// An empty Namespace is every namespace.
	Namespace, Name, LabelSelector string
	// MinCount is how many objects must be ready. Zero asks for all, and at least one.
	MinCount int
	// Condition is "Type" or "Type=Status". Expression is CEL over object.
	Condition, Expression string
	// Absent asks that no object is selected.
	Absent bool
	// Outputs is nil if there are none. It is a pointer so that a Spec is comparable.
	Outputs *Outputs
}

// Validate names the first argument that is wrong.
func (s Spec) Validate() error {
	switch {
	case s.Kind == "":
		return errors.New("kind is required")
	case s.Name != "" && s.LabelSelector != "":
		return errors.New("name and label_selector exclude each other")
	case s.Condition != "" && s.Expression != "":
		return errors.New("condition and expression exclude each other")
	case s.MinCount < 0:
		return errors.New("min_count must not be negative")
	case s.Absent && (s.Condition != "" || s.Expression != "" || s.MinCount > 0):
		return errors.New("absent excludes condition, expression and min_count")
	}
	if err := ValidateAPIVersion(s.APIVersion); err != nil {
		return fmt.Errorf("api_version: %w", err)
	}
	if _, err := labels.Parse(s.LabelSelector); err != nil {
		return fmt.Errorf("label_selector: %w", err)
	}
	if s.Expression != "" {
		if err := ValidateExpression(s.Expression); err != nil {
			return fmt.Errorf("expression: %w", err)
		}
	}
	return nil
}

// ValidateAPIVersion checks the form "v1" or "group/version".
func ValidateAPIVersion(s string) error {
	gv, err := schema.ParseGroupVersion(s)
	if err != nil || gv.Version == "" || strings.ContainsAny(s, " ?#%") || strings.Contains(gv.Version, ".") {
		return fmt.Errorf(`%q is not an API version such as "v1" or "apps/v1"`, s)
	}
	return nil
}

// Key identifies the spec in a snapshot.
func (s Spec) Key() string {
	key := fmt.Sprintf("%s %s %q %q %q %d %q %q",
		s.APIVersion, s.Kind, s.Namespace, s.Name, s.LabelSelector, s.MinCount, s.Condition, s.Expression)
	if s.Outputs != nil {
		key += fmt.Sprintf(" %q", *s.Outputs)
	}
	if s.Absent {
		key += " absent"
	}
	return key
}

// Selects reports whether an object of the spec's kind is one that it names.
func (s Spec) Selects(object *unstructured.Unstructured) bool {
	selector, err := labels.Parse(s.LabelSelector)
	return err == nil && selector.Matches(labels.Set(object.GetLabels())) &&
		(s.Name == "" || s.Name == object.GetName()) &&
		(s.Namespace == "" || object.GetNamespace() == "" || s.Namespace == object.GetNamespace())
}

// Verdict is the outcome of a spec. But for Values it holds none of the objects' content, which may be Secrets.
type Verdict struct {
	Met bool `json:"met"`
	// Why says what is missing.
	Why []string `json:"why,omitempty"`
	// Unready are the first MaxQuoted of the objects that are not ready, and then one for each further controller.
	Unready []Object `json:"unready,omitempty"`
	// Remaining are the first of the objects that should be absent.
	Remaining []model.AwaitedDeletion `json:"remaining,omitempty"`
	// Final is set when an object that must turn ready has failed, and NoSign when nothing in its status says whether it has.
	Final  bool `json:"final,omitempty"`
	NoSign bool `json:"noSign,omitempty"`
	// TooCostly is set when an expression was stopped at its cost limit.
	TooCostly bool `json:"tooCostly,omitempty"`
	// Values are the spec's outputs, once it is met. They are never saved.
	Values map[string]string `json:"-"`
}

// Object is one of the objects that a spec selects.
type Object struct {
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid,omitempty"`
}

const (
	maxReasons = 5
	// MaxQuoted is how many objects have their conditions and events quoted, and maxFollowed how many are followed to a cause.
	MaxQuoted   = 2
	maxFollowed = 20
)

// Evaluate decides the spec for the objects that it selects. If ctx has ended, the verdict means nothing.
func (s Spec) Evaluate(ctx context.Context, definition Definition, objects []*unstructured.Unstructured) Verdict {
	objects = slices.SortedFunc(slices.Values(objects), func(a, b *unstructured.Unstructured) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	if s.Absent {
		return absence(objects)
	}
	if s.Name == "" && s.Expression == "" {
		// An evicted pod keeps its labels, long after another has taken its place.
		objects = slices.DeleteFunc(objects, failedPod)
	}
	cel := &evaluation{budget: costLimit}
	var unmet Verdict
	var values map[string]string
	var quoted []*unstructured.Unstructured
	states := map[state]int{}
	controllers := sets.New[model.Ref]()
	for _, object := range objects {
		if ctx.Err() != nil {
			return Verdict{}
		}
		result := s.signOf(ctx, cel, definition, object)
		if result.state == ready && states[ready] == 0 {
			values, result.why = s.Outputs.evaluate(ctx, cel, object)
			result.state = readyIf(result.why == "")
		}
		if cel.tooCostly {
			return Verdict{TooCostly: true, Why: []string{redact.Text(object.GetName() + ": " + result.why)}}
		}
		states[result.state]++
		if result.state == ready {
			continue
		}
		if len(unmet.Why) < maxReasons {
			unmet.Why = append(unmet.Why, redact.Text(object.GetName()+": "+result.why))
		}
		controller := model.ControllerOf(object)
		hasUnreadySibling := controller.Name != "" && controllers.Has(controller)
		controllers.Insert(controller)
		if len(quoted) < MaxQuoted {
			quoted = append(quoted, object)
		} else if hasUnreadySibling || len(unmet.Unready) == maxFollowed {
			continue
		}
		unmet.Unready = append(unmet.Unready, Object{object.GetNamespace(), object.GetName(), object.GetUID()})
	}

	wanted := cmp.Or(s.MinCount, max(len(objects), 1))
	switch {
	case states[ready] >= wanted:
		return Verdict{Met: true, Values: values}
	case len(objects) == 0:
		return Verdict{Why: []string{"No such object exists yet."}}
	case wanted > 1:
		unmet.Why = slices.Insert(unmet.Why, 0, fmt.Sprintf("%d of the %d wanted are ready.", states[ready], wanted))
	}
	for _, object := range quoted {
		unmet.Why = append(unmet.Why, quoteConditions(object, unmet.Why)...)
	}
	// With a count, objects that are yet to come could still make up for one that has failed.
	needsEach := s.MinCount == 0 || s.Name != ""
	unmet.Final = states[failed] > 0 && needsEach
	unmet.NoSign = states[unknown] > 0 && (needsEach || states[unknown] == len(objects))
	return unmet
}
