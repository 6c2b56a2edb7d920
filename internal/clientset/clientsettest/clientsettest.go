// Package clientsettest lets tests use client-go's clientsets, above all its fake one, as a clientset.Interface.
package clientsettest

import (
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"terraform-provider-preflight/internal/clientset"
)

// Wrap returns clients that call those of kube.
func Wrap(kube kubernetes.Interface) clientset.Interface { return wrapped{kube} }

type wrapped struct{ kube kubernetes.Interface }

func (w wrapped) RESTClient() rest.Interface { return w.kube.CoreV1().RESTClient() }

func (w wrapped) Pods(namespace string) clientset.Pods { return w.kube.CoreV1().Pods(namespace) }

func (w wrapped) Deployments(namespace string) clientset.Client[*appsv1.Deployment, *appsv1.DeploymentList] {
	return w.kube.AppsV1().Deployments(namespace)
}

func (w wrapped) ReplicaSets(namespace string) clientset.Client[*appsv1.ReplicaSet, *appsv1.ReplicaSetList] {
	return w.kube.AppsV1().ReplicaSets(namespace)
}

func (w wrapped) StatefulSets(namespace string) clientset.Client[*appsv1.StatefulSet, *appsv1.StatefulSetList] {
	return w.kube.AppsV1().StatefulSets(namespace)
}

func (w wrapped) Jobs(namespace string) clientset.Client[*batchv1.Job, *batchv1.JobList] {
	return w.kube.BatchV1().Jobs(namespace)
}

func (w wrapped) Events(namespace string) clientset.Client[*corev1.Event, *corev1.EventList] {
	return w.kube.CoreV1().Events(namespace)
}

func (w wrapped) Namespaces() clientset.Client[*corev1.Namespace, *corev1.NamespaceList] {
	return w.kube.CoreV1().Namespaces()
}

func (w wrapped) Nodes() clientset.Client[*corev1.Node, *corev1.NodeList] {
	return w.kube.CoreV1().Nodes()
}

func (w wrapped) PersistentVolumeClaims(
	namespace string,
) clientset.Client[*corev1.PersistentVolumeClaim, *corev1.PersistentVolumeClaimList] {
	return w.kube.CoreV1().PersistentVolumeClaims(namespace)
}

func (w wrapped) Services(namespace string) clientset.Client[*corev1.Service, *corev1.ServiceList] {
	return w.kube.CoreV1().Services(namespace)
}

func (w wrapped) PodDisruptionBudgets(namespace string) clientset.Client[*policyv1.PodDisruptionBudget, *policyv1.PodDisruptionBudgetList] {
	return w.kube.PolicyV1().PodDisruptionBudgets(namespace)
}

func (w wrapped) ClusterRoles() clientset.Client[*rbacv1.ClusterRole, *rbacv1.ClusterRoleList] {
	return w.kube.RbacV1().ClusterRoles()
}

func (w wrapped) ClusterRoleBindings() clientset.Client[*rbacv1.ClusterRoleBinding, *rbacv1.ClusterRoleBindingList] {
	return w.kube.RbacV1().ClusterRoleBindings()
}

func (w wrapped) Roles(namespace string) clientset.Client[*rbacv1.Role, *rbacv1.RoleList] {
	return w.kube.RbacV1().Roles(namespace)
}

func (w wrapped) RoleBindings(namespace string) clientset.Client[*rbacv1.RoleBinding, *rbacv1.RoleBindingList] {
	return w.kube.RbacV1().RoleBindings(namespace)
}

func (w wrapped) SubjectAccessReviews() clientset.Creator[*authorizationv1.SubjectAccessReview] {
	return w.kube.AuthorizationV1().SubjectAccessReviews()
}

func (w wrapped) LocalSubjectAccessReviews(namespace string) clientset.Creator[*authorizationv1.LocalSubjectAccessReview] {
	return w.kube.AuthorizationV1().LocalSubjectAccessReviews(namespace)
}
