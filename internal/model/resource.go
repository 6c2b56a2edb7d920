package model

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

// Resource is the part that we read of kinds whose Go types we do not link.
type Resource struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		// Service is an APIService's backend.
		Service *Ref `json:"service,omitempty"`
		// PolicyName is a ValidatingAdmissionPolicyBinding's policy.
		PolicyName string `json:"policyName,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		Conditions Conditions `json:"conditions,omitempty"`
		// RelatedObjects are a ClusterOperator's.
		RelatedObjects []RelatedObject `json:"relatedObjects,omitempty"`
	} `json:"status,omitzero"`
}

// RelatedObject is an object that a ClusterOperator manages. Without a Name it is every object of the Resource.
type RelatedObject struct {
	Group     string `json:"group,omitempty"`
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Condition is a status condition of any kind.
type Condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// Conditions are those of one object.
type Conditions []Condition

// Find returns the condition of this type, or a zero one.
func (cs Conditions) Find(kind string) Condition {
	if i := slices.IndexFunc(cs, func(c Condition) bool { return c.Type == kind }); i >= 0 {
		return cs[i]
	}
	return Condition{}
}

// Condition returns the condition of this type, or a zero one.
func (r *Resource) Condition(kind string) Condition { return r.Status.Conditions.Find(kind) }

// True reports whether the condition holds.
func (c Condition) True() bool { return c.Status == string(metav1.ConditionTrue) }

// False reports whether the condition is known not to hold.
func (c Condition) False() bool { return c.Status == string(metav1.ConditionFalse) }

// APIGroups are the group versions that an API server serves, such as "apps/v1".
type APIGroups []string

// Versions returns the group versions of one group.
func (g APIGroups) Versions(group string) []string {
	return slices.DeleteFunc(slices.Clone(g), func(gv string) bool { return !strings.HasPrefix(gv, group+"/") })
}

// ByStability returns the versions of one group, the most stable first.
func (g APIGroups) ByStability(group string) []schema.GroupVersion {
	var versions []schema.GroupVersion
	for _, groupVersion := range g.Versions(group) {
		versions = append(versions, schema.FromAPIVersionAndKind(groupVersion, "").GroupVersion())
	}
	slices.SortFunc(versions, func(a, b schema.GroupVersion) int {
		return version.CompareKubeAwareVersionStrings(b.Version, a.Version)
	})
	return versions
}

// Serves reports whether the server has the API group.
func (g APIGroups) Serves(group string) bool {
	return slices.ContainsFunc(g, func(gv string) bool { return strings.HasPrefix(gv, group+"/") })
}

// OpenShift reports whether the cluster is one.
func (g APIGroups) OpenShift() bool {
	return g.Serves("config.openshift.io") || g.Serves("security.openshift.io")
}
