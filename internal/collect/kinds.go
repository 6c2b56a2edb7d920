package collect

import (
	"fmt"
	"path"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"terraform-provider-preflight/internal/snapshot"
)

// kind ties a Kubernetes resource to its list in the snapshot.
type kind struct {
	schema.GroupVersionResource
	name       string
	namespaced bool
	// builtin kinds have Go types that client-go can read from protobuf.
	builtin bool

	blank  func() metav1.Object
	add    func(*snapshot.Snapshot, metav1.Object)
	cover  func(*snapshot.Snapshot, string, snapshot.Source)
	source func(*snapshot.Snapshot, string) snapshot.Source
}

// allKinds is every kind that newKind made.
var allKinds []*kind

type (
	picture  = snapshot.Snapshot
	resource = snapshot.Resource
)

const (
	namespaced  = true
	clusterWide = false
)

var (
	namespaces      = newKind("v1", "namespaces", "Namespace", clusterWide, func(s *picture) *snapshot.List[corev1.Namespace] { return &s.Namespaces })
	nodes           = newKind("v1", "nodes", "Node", clusterWide, func(s *picture) *snapshot.List[corev1.Node] { return &s.Nodes })
	pods            = newKind("v1", "pods", "Pod", namespaced, func(s *picture) *snapshot.List[corev1.Pod] { return &s.Pods })
	events          = newKind("v1", "events", "Event", namespaced, func(s *picture) *snapshot.List[corev1.Event] { return &s.Events })
	services        = newKind("v1", "services", "Service", namespaced, func(s *picture) *snapshot.List[corev1.Service] { return &s.Services })
	configMaps      = newKind("v1", "configmaps", "ConfigMap", namespaced, func(s *picture) *snapshot.List[corev1.ConfigMap] { return &s.ConfigMaps })
	serviceAccounts = newKind("v1", "serviceaccounts", "ServiceAccount", namespaced, func(s *picture) *snapshot.List[corev1.ServiceAccount] { return &s.ServiceAccounts })
	quotas          = newKind("v1", "resourcequotas", "ResourceQuota", namespaced, func(s *picture) *snapshot.List[corev1.ResourceQuota] { return &s.Quotas })
	limitRanges     = newKind("v1", "limitranges", "LimitRange", namespaced, func(s *picture) *snapshot.List[corev1.LimitRange] { return &s.LimitRanges })
	deployments     = newKind("apps/v1", "deployments", "Deployment", namespaced, func(s *picture) *snapshot.List[appsv1.Deployment] { return &s.Deployments })
	replicaSets     = newKind("apps/v1", "replicasets", "ReplicaSet", namespaced, func(s *picture) *snapshot.List[appsv1.ReplicaSet] { return &s.ReplicaSets })
	statefulSets    = newKind("apps/v1", "statefulsets", "StatefulSet", namespaced, func(s *picture) *snapshot.List[appsv1.StatefulSet] { return &s.StatefulSets })
	daemonSets      = newKind("apps/v1", "daemonsets", "DaemonSet", namespaced, func(s *picture) *snapshot.List[appsv1.DaemonSet] { return &s.DaemonSets })
	jobs            = newKind("batch/v1", "jobs", "Job", namespaced, func(s *picture) *snapshot.List[batchv1.Job] { return &s.Jobs })
	endpointSlices  = newKind("discovery.k8s.io/v1", "endpointslices", "EndpointSlice", namespaced, func(s *picture) *snapshot.List[discoveryv1.EndpointSlice] { return &s.EndpointSlices })
	endpoints       = newEndpointsKind()

	csrs = newKind("certificates.k8s.io/v1", "certificatesigningrequests", "CertificateSigningRequest", clusterWide,
		func(s *picture) *snapshot.List[certificatesv1.CertificateSigningRequest] { return &s.CSRs })

	clusterRoles    = newKind("rbac.authorization.k8s.io/v1", "clusterroles", "ClusterRole", clusterWide, func(s *picture) *snapshot.List[rbacv1.ClusterRole] { return &s.ClusterRoles })
	clusterBindings = newKind("rbac.authorization.k8s.io/v1", "clusterrolebindings", "ClusterRoleBinding", clusterWide, func(s *picture) *snapshot.List[rbacv1.ClusterRoleBinding] { return &s.ClusterBindings })
	roles           = newKind("rbac.authorization.k8s.io/v1", "roles", "Role", namespaced, func(s *picture) *snapshot.List[rbacv1.Role] { return &s.Roles })
	roleBindings    = newKind("rbac.authorization.k8s.io/v1", "rolebindings", "RoleBinding", namespaced, func(s *picture) *snapshot.List[rbacv1.RoleBinding] { return &s.RoleBindings })

	validators = newKind("admissionregistration.k8s.io/v1", "validatingwebhookconfigurations", "ValidatingWebhookConfiguration", clusterWide,
		func(s *picture) *snapshot.List[admissionv1.ValidatingWebhookConfiguration] { return &s.Validators })
	mutators = newKind("admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations", "MutatingWebhookConfiguration", clusterWide,
		func(s *picture) *snapshot.List[admissionv1.MutatingWebhookConfiguration] { return &s.Mutators })

	policies         = newKind("admissionregistration.k8s.io/v1", "validatingadmissionpolicies", "ValidatingAdmissionPolicy", clusterWide, func(s *picture) *snapshot.List[resource] { return &s.Policies })
	policyBindings   = newKind("admissionregistration.k8s.io/v1", "validatingadmissionpolicybindings", "ValidatingAdmissionPolicyBinding", clusterWide, func(s *picture) *snapshot.List[resource] { return &s.PolicyBindings })
	priorityClasses  = newKind("scheduling.k8s.io/v1", "priorityclasses", "PriorityClass", clusterWide, func(s *picture) *snapshot.List[resource] { return &s.PriorityClasses })
	apiServices      = newKind("apiregistration.k8s.io/v1", "apiservices", "APIService", clusterWide, func(s *picture) *snapshot.List[resource] { return &s.APIServices })
	crds             = newKind("apiextensions.k8s.io/v1", "customresourcedefinitions", "CustomResourceDefinition", clusterWide, func(s *picture) *snapshot.List[resource] { return &s.CRDs })
	clusterOperators = newKind("config.openshift.io/v1", "clusteroperators", "ClusterOperator", clusterWide, func(s *picture) *snapshot.List[resource] { return &s.ClusterOperators })
	clusterVersions  = newKind("config.openshift.io/v1", "clusterversions", "ClusterVersion", clusterWide, func(s *picture) *snapshot.List[resource] { return &s.ClusterVersions })
)

func newKind[T any, P snapshot.Object[T]](groupVersion, plural, name string, inNamespace bool, list func(*picture) *snapshot.List[T]) *kind {
	gv, _ := schema.ParseGroupVersion(groupVersion)
	_, builtin := metav1.Object(P(new(T))).(runtime.Object)
	k := &kind{
		GroupVersionResource: gv.WithResource(plural), name: name, namespaced: inNamespace, builtin: builtin,
		blank:  func() metav1.Object { return P(new(T)) },
		add:    func(s *picture, o metav1.Object) { list(s).Items = append(list(s).Items, o.(P)) },
		cover:  func(s *picture, namespace string, source snapshot.Source) { list(s).Cover(namespace, source) },
		source: func(s *picture, namespace string) snapshot.Source { return list(s).In(namespace) },
	}
	allKinds = append(allKinds, k)
	return k
}

// newEndpointsKind reads Endpoints, for servers and files that have no
// EndpointSlices, into the same list.
func newEndpointsKind() *kind {
	k := newKind("v1", "endpoints", "Endpoints", namespaced, func(s *picture) *snapshot.List[discoveryv1.EndpointSlice] { return &s.EndpointSlices })
	k.blank = func() metav1.Object { return &corev1.Endpoints{} } //nolint:staticcheck // Old servers have nothing else.
	k.add = func(s *picture, o metav1.Object) {
		slice := &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{
			Namespace: o.GetNamespace(), Name: o.GetName(), Labels: map[string]string{discoveryv1.LabelServiceName: o.GetName()},
		}}
		for _, subset := range o.(*corev1.Endpoints).Subsets { //nolint:staticcheck // As above.
			for _, address := range subset.Addresses {
				slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{address.IP}, Conditions: discoveryv1.EndpointConditions{Ready: ptr.To(true)}})
			}
		}
		s.EndpointSlices.Items = append(s.EndpointSlices.Items, slice)
	}
	return k
}

// decode reads one object of the kind from JSON, untrimmed.
func (k *kind) decode(data []byte) (metav1.Object, error) {
	object := k.blank()
	if err := json.Unmarshal(data, object); err != nil {
		return nil, fmt.Errorf("not a valid %s: %w", k.name, err)
	}
	return object, nil
}

func (k *kind) path(namespace string) string {
	if namespace != "" {
		return path.Join(groupPath(k.GroupVersion().String()), "namespaces", namespace, k.Resource)
	}
	return path.Join(groupPath(k.GroupVersion().String()), k.Resource)
}

func groupPath(groupVersion string) string {
	if groupVersion == "v1" {
		return "/api/v1"
	}
	return "/apis/" + groupVersion
}

// permission words what a verb on the kind takes.
func (k *kind) permission(verb, namespace string) string {
	return snapshot.Access{Verb: verb, Group: k.Group, Resource: k.Resource, Namespace: namespace}.Permission()
}
