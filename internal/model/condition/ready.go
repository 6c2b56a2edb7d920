package condition

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

// builtinGroups are those with a dot that Kubernetes itself serves. Other groups under k8s.io are custom.
var builtinGroups = vocabulary(`admissionregistration apiextensions apiregistration certificates coordination discovery events
	flowcontrol.apiserver internal.apiserver metrics networking node rbac.authorization resource scheduling storage storagemigration`)

// IsCustom reports whether an API group is one that Kubernetes itself does not define.
func IsCustom(group string) bool {
	name, official := strings.CutSuffix(group, ".k8s.io")
	return strings.Contains(group, ".") && (!official || !builtinGroups.Has(name))
}

// ReadsSigns reports whether the spec leaves it to a custom kind's own signs to say what ready means.
func (s Spec) ReadsSigns() bool {
	return !s.Absent && s.Condition == "" && s.Expression == "" && IsCustom(schema.FromAPIVersionAndKind(s.APIVersion, s.Kind).Group)
}

// signOf says whether one object is as the spec wants it.
func (s Spec) signOf(ctx context.Context, cel *evaluation, definition Definition, object *unstructured.Unstructured) sign {
	var why string
	switch {
	case s.Expression != "":
		why = cel.unmet(ctx, s.Expression, object)
	case s.Condition != "":
		kind, want, _ := strings.Cut(s.Condition, "=")
		why = lacksCondition(object, kind, cmp.Or(want, "True"))
	case IsCustom(object.GroupVersionKind().Group):
		return readSigns(object, definition)
	default:
		why = builtinUnready(object)
	}
	if why != "" && s.Expression == "" && failedJob(object) {
		return sign{failed, why}
	}
	return sign{readyIf(why == ""), why}
}

// builtinUnready says why an object of one of Kubernetes's own kinds is not ready, or returns "".
func builtinUnready(object *unstructured.Unstructured) string {
	group := object.GroupVersionKind().GroupKind().String()
	addresses, _, _ := unstructured.NestedSlice(object.Object, "status", "loadBalancer", "ingress")
	switch {
	case failedPod(object):
		// kstatus calls a pod current however it ended.
		return "the pod has failed"
	case failedJob(object):
		return "the Job has failed"
	case group == "Job.batch":
		// kstatus calls a Job current as soon as it has started.
		return lacksCondition(object, "Complete", "True")
	case group == "APIService.apiregistration.k8s.io":
		return lacksCondition(object, "Available", "True")
	case group == "HorizontalPodAutoscaler.autoscaling":
		conditions, _ := conditionsOf(object)
		// A target that was scaled to zero by hand turns the autoscaler off, as intended.
		if slices.ContainsFunc(conditions, func(c statusCondition) bool { return c.Reason == "ScalingDisabled" }) {
			return ""
		}
		return cmp.Or(lacksCondition(object, "AbleToScale", "True"), lacksCondition(object, "ScalingActive", "True"))
	case len(addresses) > 0:
	case group == "Ingress.networking.k8s.io", group == "Ingress.extensions":
		return "the Ingress has no address yet"
	case group == "Service":
		if kind, _, _ := unstructured.NestedString(object.Object, "spec", "type"); kind == "LoadBalancer" {
			return "the load balancer has no address yet"
		}
	}
	result, err := status.Compute(object)
	switch {
	case err != nil:
		return "its status cannot be read: " + err.Error()
	case result.Status != status.CurrentStatus:
		return fmt.Sprintf("%s: %s", result.Status, result.Message)
	}
	return ""
}

func failedPod(object *unstructured.Unstructured) bool {
	phase, _, _ := unstructured.NestedString(object.Object, "status", "phase")
	return object.GetAPIVersion() == "v1" && object.GetKind() == "Pod" && phase == "Failed"
}

func failedJob(object *unstructured.Unstructured) bool {
	return object.GroupVersionKind().GroupKind().String() == "Job.batch" && lacksCondition(object, "Failed", "True") == ""
}

// ReadySince returns when the condition that speaks for an object turned true, as the object has it, or "".
func ReadySince(object *unstructured.Unstructured) string {
	conditions, _ := conditionsOf(object)
	if summary := summaryOf(conditions, ""); summary != nil && summary.Status == "True" {
		return summary.LastTransitionTime
	}
	return ""
}

type statusCondition struct {
	Type               string `json:"type"`
	Status             string `json:"status"`
	Reason             string `json:"reason"`
	Message            string `json:"message"`
	ObservedGeneration int64  `json:"observedGeneration"`
	LastTransitionTime string `json:"lastTransitionTime"`
}

func conditionsOf(object *unstructured.Unstructured) ([]statusCondition, error) {
	var with struct {
		Status struct {
			Conditions []statusCondition `json:"conditions"`
		} `json:"status"`
	}
	// This version has no field for them.
	text := object.GetAnnotations()["autoscaling.alpha.kubernetes.io/conditions"]
	if text != "" && object.GetAPIVersion() == "autoscaling/v1" {
		err := json.Unmarshal([]byte(text), &with.Status.Conditions)
		return with.Status.Conditions, err
	}
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &with)
	return with.Status.Conditions, err
}

func (c statusCondition) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%s is %s: %s", c.Type, c.Status, cmp.Or(c.Message, c.Reason)), ": ")
}

func lacksCondition(object *unstructured.Unstructured, kind, want string) string {
	conditions, err := conditionsOf(object)
	if err != nil {
		return "its conditions cannot be read: " + err.Error()
	}
	if observed, ok, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration"); ok && observed < object.GetGeneration() {
		return outdated
	}
	for _, c := range conditions {
		if !strings.EqualFold(c.Type, kind) {
			continue
		}
		if c.ObservedGeneration != 0 && c.ObservedGeneration < object.GetGeneration() {
			return outdated
		}
		if strings.EqualFold(c.Status, want) {
			return ""
		}
		return c.String()
	}
	return fmt.Sprintf("it has no condition %s yet", kind)
}
