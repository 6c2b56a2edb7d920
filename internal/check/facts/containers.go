package facts

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/model"
)

// ContainerTrouble is a trouble of a pod that has a node.
type ContainerTrouble struct {
	Trouble Trouble
	// Status is that of the container, unless the trouble is the whole pod's.
	Status corev1.ContainerStatus
	// Message is the kubelet's event, for a trouble of the whole pod.
	Message string
	// Missing is the object of MountMissing.
	Missing model.Ref
}

// ContainerTroubles returns a trouble for each container that fails, or else the trouble of the pod as a whole.
func ContainerTroubles(p *check.Pass, w *model.Workload, pod *corev1.Pod) []ContainerTrouble {
	if needsNode(pod) || (w.Kind == "Job" && allContainersSucceeded(pod)) {
		return nil
	}
	var troubles []ContainerTrouble
	started := false
	for _, status := range sidecarsLast(pod) {
		started = started || status.State.Running != nil || status.State.Terminated != nil
		trouble := waitingTrouble(status)
		if trouble == NoTrouble {
			trouble = crashTrouble(p, pod, status)
		}
		if trouble != NoTrouble {
			troubles = append(troubles, ContainerTrouble{Trouble: trouble, Status: status})
		}
	}
	hasSandbox := started || model.PodCondition(pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionTrue
	if len(troubles) > 0 || pod.Status.Phase != corev1.PodPending || hasSandbox {
		return troubles
	}
	trouble := mountTrouble(p, w, pod)
	if trouble.Trouble != NoTrouble {
		return []ContainerTrouble{trouble}
	}
	message := recentEvent(p, pod, "FailedCreatePodSandBox")
	if message != "" {
		return []ContainerTrouble{{Trouble: SandboxFailed, Message: message}}
	}
	return nil
}

// allContainersSucceeded holds for a Job's pod whose work is done, while the kubelet kills its sidecars.
func allContainersSucceeded(pod *corev1.Pod) bool {
	unfinished := func(s corev1.ContainerStatus) bool {
		return s.State.Terminated == nil || s.State.Terminated.ExitCode != 0
	}
	return len(pod.Status.ContainerStatuses) > 0 && !slices.ContainsFunc(pod.Status.ContainerStatuses, unfinished)
}

func waitingTrouble(status corev1.ContainerStatus) Trouble {
	waiting := status.State.Waiting
	if waiting == nil {
		return NoTrouble
	}
	switch waiting.Reason {
	case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError", "RegistryUnavailable",
		"SignatureValidationFailed":
		return ImageNotPulled
	case "CreateContainerConfigError":
		if model.ContainsAny(waiting.Message, "not found", "couldn't find key") {
			return EnvironmentMissing
		}
		return ContainerNotCreated
	case "CreateContainerError", "RunContainerError", "StartError", "PostStartHookError":
		return ContainerNotCreated
	}
	return NoTrouble
}

// UsableNodesFirst moves a pod on a node that takes pods to the front, if there is one.
func UsableNodesFirst(p *check.Pass, pods []*corev1.Pod) []*corev1.Pod {
	i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return OnUsableNode(p, pod) })
	if i > 0 {
		return slices.Concat(pods[i:], pods[:i])
	}
	return pods
}

func sidecarsLast(pod *corev1.Pod) []corev1.ContainerStatus {
	var own, serving []corev1.ContainerStatus
	for _, status := range model.Statuses(pod) {
		if isSidecar(status.Name) {
			serving = append(serving, status)
		} else {
			own = append(own, status)
		}
	}
	return append(own, serving...)
}

// MainContainer returns the status of the first container in the pod's spec that is no sidecar. The pod must have statuses.
func MainContainer(pod *corev1.Pod) corev1.ContainerStatus {
	statuses := pod.Status.ContainerStatuses
	for _, container := range pod.Spec.Containers {
		i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == container.Name })
		if i >= 0 && !isSidecar(container.Name) {
			return statuses[i]
		}
	}
	return statuses[0]
}

// ImageOf returns a container's image as the pod's spec has it.
func ImageOf(pod *corev1.Pod, status corev1.ContainerStatus) string {
	return cmp.Or(ContainerOf(pod, status.Name).Image, status.Image)
}

// ContainerOf returns the named container of a pod, or a zero one.
func ContainerOf(pod *corev1.Pod, name string) corev1.Container {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if c.Name == name {
			return c
		}
	}
	return corev1.Container{}
}
