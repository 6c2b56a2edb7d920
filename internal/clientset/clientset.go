// Package clientset has typed clients for the kinds that the provider uses. They are client-go's generic clients, with a scheme of
// our own: each of its generated clients would link every kind of every API group into the program.
package clientset

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	policyv1beta1 "k8s.io/api/policy/v1beta1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// Interface is a part of kubernetes.Interface, without its groups.
type Interface interface {
	// RESTClient is that of the core group.
	RESTClient() rest.Interface

	Pods(namespace string) Pods
	Deployments(namespace string) Client[*appsv1.Deployment, *appsv1.DeploymentList]
	ReplicaSets(namespace string) Client[*appsv1.ReplicaSet, *appsv1.ReplicaSetList]
	StatefulSets(namespace string) Client[*appsv1.StatefulSet, *appsv1.StatefulSetList]
	Jobs(namespace string) Client[*batchv1.Job, *batchv1.JobList]
	Events(namespace string) Client[*corev1.Event, *corev1.EventList]
	Namespaces() Client[*corev1.Namespace, *corev1.NamespaceList]
	Nodes() Client[*corev1.Node, *corev1.NodeList]
	PersistentVolumeClaims(namespace string) Client[*corev1.PersistentVolumeClaim, *corev1.PersistentVolumeClaimList]
	Services(namespace string) Client[*corev1.Service, *corev1.ServiceList]
	PodDisruptionBudgets(namespace string) Client[*policyv1.PodDisruptionBudget, *policyv1.PodDisruptionBudgetList]
	ClusterRoles() Client[*rbacv1.ClusterRole, *rbacv1.ClusterRoleList]
	ClusterRoleBindings() Client[*rbacv1.ClusterRoleBinding, *rbacv1.ClusterRoleBindingList]
	Roles(namespace string) Client[*rbacv1.Role, *rbacv1.RoleList]
	RoleBindings(namespace string) Client[*rbacv1.RoleBinding, *rbacv1.RoleBindingList]
	SubjectAccessReviews() Creator[*authorizationv1.SubjectAccessReview]
	LocalSubjectAccessReviews(namespace string) Creator[*authorizationv1.LocalSubjectAccessReview]
}

// Creator is the client of a kind that can only be created.
type Creator[T any] interface {
	Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error)
}

// Client reads and writes objects of the type T, whose list is L.
type Client[T, L any] interface {
	Creator[T]
	Get(ctx context.Context, name string, options metav1.GetOptions) (T, error)
	List(ctx context.Context, options metav1.ListOptions) (L, error)
	Update(ctx context.Context, object T, options metav1.UpdateOptions) (T, error)
	Patch(
		ctx context.Context, name string, kind types.PatchType, data []byte, options metav1.PatchOptions, subresources ...string,
	) (T, error)
	Delete(ctx context.Context, name string, options metav1.DeleteOptions) error
}

// Pods adds subresources to the client of pods.
type Pods interface {
	Client[*corev1.Pod, *corev1.PodList]
	EvictV1(ctx context.Context, eviction *policyv1.Eviction) error
	EvictV1beta1(ctx context.Context, eviction *policyv1beta1.Eviction) error
	GetLogs(name string, options *corev1.PodLogOptions) *rest.Request
}
