package facts

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/catalog"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// The kinds of catalog.Mounts that say nothing is wrong.
const (
	routineMountFailure = "routine"
	newNamespace        = "new-namespace"
)

// maxMountLookups bounds the workloads whose mounts are looked up, for when a whole cluster's pods start at once.
const maxMountLookups = 25

var mounting = WorkloadsWhere(func(w *model.Workload) bool {
	return slices.ContainsFunc(w.AllPods(), func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodPending && !model.Unscheduled(pod) && len(model.Mounts(pod)) > 0
	})
})

var mountLookups = check.DeriveOne(func(p *check.Pass) []model.Ref { return mounting(p)[:min(len(mounting(p)), maxMountLookups)] })

func mountTrouble(p *check.Pass, w *model.Workload, pod *corev1.Pod) ContainerTrouble {
	message := recentEvent(p, pod, "FailedMount", "FailedAttachVolume")
	for _, ref := range model.Mounts(pod) {
		exists := check.GetIf(p, slices.Contains(mountLookups(p), w.Ref), input.Exists, ref)
		named := strings.Contains(message, fmt.Sprintf("%s %q not found", strings.ToLower(ref.Kind), ref.Name))
		switch {
		case exists.Value && named:
			// The object has been made since, and the kubelet will try again.
			message = ""
		case exists.OK() && !exists.Value, named:
			return ContainerTrouble{Trouble: MountMissing, Missing: ref}
		}
	}
	if message == "" {
		return ContainerTrouble{}
	}
	kind := catalog.Mounts.Find(message).Kind()
	if kind == routineMountFailure || kind == newNamespace {
		return ContainerTrouble{}
	}
	return ContainerTrouble{Trouble: MountFailed, Message: message}
}
