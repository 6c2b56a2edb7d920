package rollout

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	policyv1beta1 "k8s.io/api/policy/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/clientset"
)

// Evict asks for a pod's eviction, which its disruption budget may refuse.
func Evict(ctx context.Context, kube clientset.Interface, pod *corev1.Pod) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	eviction, pods := evictionOf(pod), kube.Pods(pod.Namespace)
	err := pods.EvictV1(ctx, eviction)
	if apierrors.IsBadRequest(err) {
		// Kubernetes before 1.22 has only this version.
		return pods.EvictV1beta1(ctx, &policyv1beta1.Eviction{ObjectMeta: eviction.ObjectMeta, DeleteOptions: eviction.DeleteOptions})
	}
	return err
}

func evictionOf(pod *corev1.Pod) *policyv1.Eviction {
	return &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: deleteOptions(pod)}
}
