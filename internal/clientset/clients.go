package clientset

import (
	"context"
	"errors"
	"net/http"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	policyv1beta1 "k8s.io/api/policy/v1beta1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
)

// clients has a REST client for each API group.
type clients struct{ apps, authorization, batch, core, policy, rbac rest.Interface }

// New returns clients that share one HTTP client.
func New(config *rest.Config, client *http.Client) (Interface, error) {
	var errs []error
	forGroup := func(path string, version schema.GroupVersion) rest.Interface {
		own := rest.CopyConfig(config)
		own.APIPath, own.GroupVersion = path, &version
		own.NegotiatedSerializer = rest.CodecFactoryForGeneratedClient(Scheme, Codecs).WithoutConversion()
		group, err := rest.RESTClientForConfigAndClient(own, client)
		errs = append(errs, err)
		return group
	}
	c := &clients{
		apps:          forGroup("/apis", appsv1.SchemeGroupVersion),
		authorization: forGroup("/apis", authorizationv1.SchemeGroupVersion),
		batch:         forGroup("/apis", batchv1.SchemeGroupVersion),
		core:          forGroup("/api", corev1.SchemeGroupVersion),
		policy:        forGroup("/apis", policyv1.SchemeGroupVersion),
		rbac:          forGroup("/apis", rbacv1.SchemeGroupVersion),
	}
	return c, errors.Join(errs...)
}

type object[T any] interface {
	*T
	runtime.Object
	metav1.Object
}

type list[L any] interface {
	*L
	runtime.Object
}

func newClient[T, L any, PT object[T], PL list[L]](group rest.Interface, resource, namespace string) Client[PT, PL] {
	return gentype.NewClientWithList(resource, group, ParameterCodec, namespace, func() PT { return new(T) }, func() PL { return new(L) })
}

func newCreator[T any, PT object[T]](group rest.Interface, resource, namespace string) Creator[PT] {
	return gentype.NewClient(resource, group, ParameterCodec, namespace, func() PT { return new(T) })
}

func (c *clients) RESTClient() rest.Interface { return c.core }

func (c *clients) Deployments(namespace string) Client[*appsv1.Deployment, *appsv1.DeploymentList] {
	return newClient[appsv1.Deployment, appsv1.DeploymentList](c.apps, "deployments", namespace)
}

func (c *clients) ReplicaSets(namespace string) Client[*appsv1.ReplicaSet, *appsv1.ReplicaSetList] {
	return newClient[appsv1.ReplicaSet, appsv1.ReplicaSetList](c.apps, "replicasets", namespace)
}

func (c *clients) StatefulSets(namespace string) Client[*appsv1.StatefulSet, *appsv1.StatefulSetList] {
	return newClient[appsv1.StatefulSet, appsv1.StatefulSetList](c.apps, "statefulsets", namespace)
}

func (c *clients) Jobs(namespace string) Client[*batchv1.Job, *batchv1.JobList] {
	return newClient[batchv1.Job, batchv1.JobList](c.batch, "jobs", namespace)
}

func (c *clients) Events(namespace string) Client[*corev1.Event, *corev1.EventList] {
	return newClient[corev1.Event, corev1.EventList](c.core, "events", namespace)
}

func (c *clients) Namespaces() Client[*corev1.Namespace, *corev1.NamespaceList] {
	return newClient[corev1.Namespace, corev1.NamespaceList](c.core, "namespaces", "")
}

func (c *clients) Nodes() Client[*corev1.Node, *corev1.NodeList] {
	return newClient[corev1.Node, corev1.NodeList](c.core, "nodes", "")
}

func (c *clients) PersistentVolumeClaims(namespace string) Client[*corev1.PersistentVolumeClaim, *corev1.PersistentVolumeClaimList] {
	return newClient[corev1.PersistentVolumeClaim, corev1.PersistentVolumeClaimList](c.core, "persistentvolumeclaims", namespace)
}

func (c *clients) Services(namespace string) Client[*corev1.Service, *corev1.ServiceList] {
	return newClient[corev1.Service, corev1.ServiceList](c.core, "services", namespace)
}

func (c *clients) PodDisruptionBudgets(namespace string) Client[*policyv1.PodDisruptionBudget, *policyv1.PodDisruptionBudgetList] {
	return newClient[policyv1.PodDisruptionBudget, policyv1.PodDisruptionBudgetList](c.policy, "poddisruptionbudgets", namespace)
}

func (c *clients) ClusterRoles() Client[*rbacv1.ClusterRole, *rbacv1.ClusterRoleList] {
	return newClient[rbacv1.ClusterRole, rbacv1.ClusterRoleList](c.rbac, "clusterroles", "")
}

func (c *clients) ClusterRoleBindings() Client[*rbacv1.ClusterRoleBinding, *rbacv1.ClusterRoleBindingList] {
	return newClient[rbacv1.ClusterRoleBinding, rbacv1.ClusterRoleBindingList](c.rbac, "clusterrolebindings", "")
}

func (c *clients) Roles(namespace string) Client[*rbacv1.Role, *rbacv1.RoleList] {
	return newClient[rbacv1.Role, rbacv1.RoleList](c.rbac, "roles", namespace)
}

func (c *clients) RoleBindings(namespace string) Client[*rbacv1.RoleBinding, *rbacv1.RoleBindingList] {
	return newClient[rbacv1.RoleBinding, rbacv1.RoleBindingList](c.rbac, "rolebindings", namespace)
}

func (c *clients) SubjectAccessReviews() Creator[*authorizationv1.SubjectAccessReview] {
	return newCreator[authorizationv1.SubjectAccessReview](c.authorization, "subjectaccessreviews", "")
}

func (c *clients) LocalSubjectAccessReviews(namespace string) Creator[*authorizationv1.LocalSubjectAccessReview] {
	return newCreator[authorizationv1.LocalSubjectAccessReview](c.authorization, "localsubjectaccessreviews", namespace)
}

func (c *clients) Pods(namespace string) Pods {
	return pods{newClient[corev1.Pod, corev1.PodList](c.core, "pods", namespace), c.core, namespace}
}

type pods struct {
	Client[*corev1.Pod, *corev1.PodList]
	core      rest.Interface
	namespace string
}

func (p pods) subresource(verb, pod, name string) *rest.Request {
	return p.core.Verb(verb).Namespace(p.namespace).Resource("pods").Name(pod).SubResource(name)
}

func (p pods) EvictV1(ctx context.Context, eviction *policyv1.Eviction) error {
	return p.subresource(http.MethodPost, eviction.Name, "eviction").Body(eviction).Do(ctx).Error()
}

func (p pods) EvictV1beta1(ctx context.Context, eviction *policyv1beta1.Eviction) error {
	return p.subresource(http.MethodPost, eviction.Name, "eviction").Body(eviction).Do(ctx).Error()
}

func (p pods) GetLogs(name string, options *corev1.PodLogOptions) *rest.Request {
	return p.subresource(http.MethodGet, name, "log").VersionedParams(options, ParameterCodec)
}
