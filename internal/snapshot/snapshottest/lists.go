package snapshottest

import (
	"math/rand/v2"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"terraform-provider-preflight/internal/snapshot"
)

// List is one of a snapshot's lists, whatever its kind.
type List struct {
	APIVersion, Kind string
	Cover            func(namespace string, source snapshot.Source)
	Shuffle          func(*rand.Rand)
	// Objects returns the items as kubectl would print them.
	Objects func() []*unstructured.Unstructured
	// Refs names the items.
	Refs   func() []snapshot.Ref
	settle func()
}

func listOf[T any, P snapshot.Object[T]](apiVersion, kind string, l *snapshot.List[T]) List {
	return List{
		APIVersion: apiVersion, Kind: kind, Cover: l.Cover,
		Shuffle: func(r *rand.Rand) {
			r.Shuffle(len(l.Items), func(i, j int) { l.Items[i], l.Items[j] = l.Items[j], l.Items[i] })
		},
		Objects: func() (objects []*unstructured.Unstructured) {
			for _, item := range l.Items {
				content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(item)
				if err != nil {
					panic(err)
				}
				content["apiVersion"], content["kind"] = apiVersion, kind
				objects = append(objects, &unstructured.Unstructured{Object: content})
			}
			return objects
		},
		Refs: func() (refs []snapshot.Ref) {
			for _, item := range l.Items {
				refs = append(refs, snapshot.RefOf(kind, P(item)))
			}
			return refs
		},
		settle: func() {
			l.Items = slices.DeleteFunc(slices.Clone(l.Items), func(item *T) bool { return !l.In(P(item).GetNamespace()).OK() })
			for i, item := range l.Items {
				own := *item
				snapshot.Trim(P(&own))
				l.Items[i] = &own
			}
		},
	}
}

// Lists returns every list of the snapshot.
func Lists(s *snapshot.Snapshot) []List {
	const rbac, admission, openShift = "rbac.authorization.k8s.io/v1", "admissionregistration.k8s.io/v1", "config.openshift.io/v1"
	return []List{
		listOf("v1", "Namespace", &s.Namespaces), listOf("v1", "Node", &s.Nodes), listOf("v1", "Pod", &s.Pods),
		listOf("v1", "Event", &s.Events), listOf("v1", "Service", &s.Services), listOf("v1", "ConfigMap", &s.ConfigMaps),
		listOf("v1", "ServiceAccount", &s.ServiceAccounts), listOf("v1", "ResourceQuota", &s.Quotas), listOf("v1", "LimitRange", &s.LimitRanges),
		listOf("discovery.k8s.io/v1", "EndpointSlice", &s.EndpointSlices),
		listOf("apps/v1", "Deployment", &s.Deployments), listOf("apps/v1", "ReplicaSet", &s.ReplicaSets),
		listOf("apps/v1", "StatefulSet", &s.StatefulSets), listOf("apps/v1", "DaemonSet", &s.DaemonSets), listOf("batch/v1", "Job", &s.Jobs),
		listOf("certificates.k8s.io/v1", "CertificateSigningRequest", &s.CSRs),
		listOf(rbac, "ClusterRole", &s.ClusterRoles), listOf(rbac, "ClusterRoleBinding", &s.ClusterBindings),
		listOf(rbac, "Role", &s.Roles), listOf(rbac, "RoleBinding", &s.RoleBindings),
		listOf(admission, "ValidatingWebhookConfiguration", &s.Validators), listOf(admission, "MutatingWebhookConfiguration", &s.Mutators),
		listOf(admission, "ValidatingAdmissionPolicy", &s.Policies), listOf(admission, "ValidatingAdmissionPolicyBinding", &s.PolicyBindings),
		listOf("scheduling.k8s.io/v1", "PriorityClass", &s.PriorityClasses), listOf("apiregistration.k8s.io/v1", "APIService", &s.APIServices),
		listOf("apiextensions.k8s.io/v1", "CustomResourceDefinition", &s.CRDs),
		listOf(openShift, "ClusterOperator", &s.ClusterOperators), listOf(openShift, "ClusterVersion", &s.ClusterVersions),
	}
}

// Objects returns the snapshot's objects as kubectl would print them.
func Objects(s *snapshot.Snapshot) (objects []*unstructured.Unstructured) {
	for _, list := range Lists(s) {
		objects = append(objects, list.Objects()...)
	}
	return objects
}
