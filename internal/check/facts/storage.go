package facts

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/catalog"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// ClaimsOf returns those of a pod's claims that exist.
func ClaimsOf(p *check.Pass, pod *corev1.Pod) (claims []*corev1.PersistentVolumeClaim) {
	for _, name := range model.Claims(pod) {
		claim := check.List(p, input.Claims, pod.Namespace).Get(name)
		if claim != nil {
			claims = append(claims, claim)
		}
	}
	return claims
}

// NoProvisioner is the provisioner of a class whose volumes are made by hand.
const NoProvisioner = "kubernetes.io/no-provisioner"

// ClassName returns the StorageClass that a claim names, or "".
func ClassName(claim *corev1.PersistentVolumeClaim) string {
	return cmp.Or(claim.Annotations[corev1.BetaStorageClassAnnotation], ptr.Deref(claim.Spec.StorageClassName, ""))
}

// VolumeOf returns the volume that a claim names, or nil.
func VolumeOf(p *check.Pass, claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	if claim.Spec.VolumeName == "" {
		return nil
	}
	return check.Named(p, input.Volumes, "", claim.Spec.VolumeName).Value
}

// PendingClaim is a claim that has no volume yet.
type PendingClaim struct {
	*corev1.PersistentVolumeClaim
	// Pod is the pod that waits for it, if any does.
	Pod *corev1.Pod
	// Class is nil if the claim names no class that exists.
	Class *storagev1.StorageClass
}

// PendingClaims returns the unbound claims of a workload's unscheduled pods.
func PendingClaims(p *check.Pass, w *model.Workload) (unbound []PendingClaim) {
	for _, pod := range UnreadyPods(w) {
		// Fargate's pods take only volumes that are made by hand, and its refusal says so.
		if !model.Unscheduled(pod) || model.OnFargate(pod) {
			continue
		}
		for _, claim := range ClaimsOf(p, pod) {
			if claim.Status.Phase != corev1.ClaimBound && claim.DeletionTimestamp == nil {
				class := check.List(p, input.StorageClasses, "").Get(ClassName(claim))
				unbound = append(unbound, PendingClaim{PersistentVolumeClaim: claim, Pod: pod, Class: class})
			}
		}
	}
	return unbound
}

// PendingProvisioner returns the CSI driver that should now provision the claim, or "" if the claim still waits for its pod
// or has no driver.
func (c PendingClaim) PendingProvisioner() string {
	if c.Class == nil || c.Class.Provisioner == NoProvisioner || c.Spec.VolumeName != "" {
		return ""
	}
	waitsForPod := ptr.Deref(c.Class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
	if waitsForPod && c.Annotations["volume.kubernetes.io/selected-node"] == "" {
		return ""
	}
	return cmp.Or(
		c.Annotations["volume.kubernetes.io/storage-provisioner"],
		c.Annotations["volume.beta.kubernetes.io/storage-provisioner"],
		c.Class.Provisioner,
	)
}

// DriverOf returns what makes a class's volumes. Since Kubernetes 1.25, a CSI driver stands in for each cloud's built-in provisioner.
func DriverOf(class *storagev1.StorageClass) string {
	return cmp.Or(catalog.ComponentReplacing(class.Provisioner).Driver, class.Provisioner)
}

var commonInDriverNames = []string{
	"csi", "com", "io", "org", "net", "k8s", "sigs", "kubernetes", "aws", "amazonaws", "eks", "storage", "driver", "cluster.local",
}

// DriverWorkloads finds a CSI driver's workloads by the words of its name, such as ebs or cinder. No object ties the two together.
var DriverWorkloads = check.Derive(func(p *check.Pass, driver string) []model.Ref {
	words := slices.DeleteFunc(strings.FieldsFunc(driver, func(r rune) bool { return r == '.' || r == '/' }),
		func(word string) bool { return slices.Contains(commonInDriverNames, word) })
	return findAnywhere(p, func(w *model.Workload) bool {
		return catalog.HasWords(w.Name, words...) && ComponentOf(w).Has(catalog.StorageDriver)
	})
})
