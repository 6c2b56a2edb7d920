package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-preflight/internal/snapshot"
)

// eventLife is how long an event speaks for the present. A fault that persists
// is recorded again within five minutes, even when the recorder throttles.
const eventLife = 11 * time.Minute

// podCause says why a pod is not ready, or returns nil if nothing shows. The
// finding is about the pod's workload unless it has an Object.
func (p *pass) podCause(w *snapshot.Workload, pod *corev1.Pod) *Finding {
	if pod.Spec.NodeName == "" || rejectedByFargateNode(pod) {
		return p.placementCause(w, pod)
	}
	if w.Kind == "Job" && len(pod.Status.ContainerStatuses) > 0 && !slices.ContainsFunc(pod.Status.ContainerStatuses,
		func(s corev1.ContainerStatus) bool {
			return s.State.Terminated == nil || s.State.Terminated.ExitCode != 0
		}) {
		// Its work is done, and the kubelet is killing its sidecars.
		return nil
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if f := cmp.Or(p.waitingCause(w, pod, status), p.crashCause(w, pod, status)); f != nil {
			return f
		}
	}
	started := slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses),
		func(s corev1.ContainerStatus) bool { return s.State.Running != nil || s.State.Terminated != nil })
	if pod.Status.Phase != corev1.PodPending || started || snapshot.PodCondition(pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionTrue {
		return nil
	}
	return cmp.Or(p.volumeCause(w, pod), p.sandboxCause(w, pod))
}

func (p *pass) waitingCause(w *snapshot.Workload, pod *corev1.Pod, status corev1.ContainerStatus) *Finding {
	waiting := status.State.Waiting
	if waiting == nil {
		return nil
	}
	f := &Finding{NeedsAction: true, Evidence: []string{says(fmt.Sprintf("Container %s of pod %s is in %s", status.Name, pod.Name, waiting.Reason), cmp.Or(waiting.Message, "no detail"))}}
	switch waiting.Reason {
	case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed":
		f.Code, f.Summary = ImagePullFailed, fmt.Sprintf("The image %s cannot be pulled for %s", imageOf(pod, status), p.podsOf(w))
		f.Remedy = "check the image's name and tag, the pull credentials, and the route from the node to the registry."
		for _, e := range p.EventsOf(snapshot.RefOf("Pod", pod), pod.UID, "Failed") {
			if strings.HasPrefix(e.Message, "Failed to pull") {
				f.Evidence = append(f.Evidence, says("The kubelet says", e.Message))
				break
			}
		}
	case "CreateContainerConfigError", "CreateContainerError", "RunContainerError", "StartError", "PostStartHookError":
		f.Code, f.Summary = ContainerCrashing, fmt.Sprintf("Container %s cannot start in %s", status.Name, p.podsOf(w))
		f.Remedy = "correct the container's command or security context: " + kubectl("describe", snapshot.RefOf("Pod", pod))
		if waiting.Reason == "CreateContainerConfigError" && containsAny(waiting.Message, "not found", "couldn't find key") {
			f.Code, f.Summary = PodConfigMissing, fmt.Sprintf("A Secret or ConfigMap, or a key in one, is missing for %s", p.podsOf(w))
			f.Remedy = "create it in namespace " + pod.Namespace + ", or correct the reference."
		}
	default:
		return nil
	}
	return f
}

func imageOf(pod *corev1.Pod, status corev1.ContainerStatus) string {
	return cmp.Or(containerOf(pod, status.Name).Image, status.Image)
}

func containerOf(pod *corev1.Pod, name string) corev1.Container {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if c.Name == name {
			return c
		}
	}
	return corev1.Container{}
}

// lastCrash returns how a container last ended, if it keeps ending. That
// includes the moments that it runs, or the verdict would flicker.
func (p *pass) lastCrash(status corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	last := status.LastTerminationState.Terminated
	switch state := status.State; {
	case status.Ready:
	case state.Waiting != nil && state.Waiting.Reason == "CrashLoopBackOff":
		return cmp.Or(last, &corev1.ContainerStateTerminated{Reason: state.Waiting.Reason})
	case state.Terminated != nil && (state.Terminated.ExitCode != 0 || status.RestartCount > 1):
		return state.Terminated
	case state.Running != nil && last != nil && looping(status.RestartCount, last) && !p.older(state.Running.StartedAt.Time, time.Minute):
		return last
	}
	return nil
}

// looping asks more of a container that was killed than of one that ended by
// itself, since people restart a sick one a time or two.
func looping(restarts int32, last *corev1.ContainerStateTerminated) bool {
	const sigkill, sigterm = 137, 143
	if (last.ExitCode == sigkill || last.ExitCode == sigterm) && last.Reason != "OOMKilled" {
		return restarts > 3
	}
	return restarts > 1
}

func (p *pass) crashCause(w *snapshot.Workload, pod *corev1.Pod, status corev1.ContainerStatus) *Finding {
	crash := p.lastCrash(status)
	done := status.State.Terminated != nil && status.State.Terminated.ExitCode == 0 &&
		(pod.Status.Phase == corev1.PodPending || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure)
	if crash == nil || done {
		return nil
	}
	f := &Finding{
		Code: ContainerCrashing, NeedsAction: true,
		Summary: fmt.Sprintf("Container %s keeps crashing in %s", status.Name, p.podsOf(w)),
		Evidence: []string{
			fmt.Sprintf("In pod %s it last ended with exit code %d (%s).", pod.Name, crash.ExitCode, cmp.Or(crash.Reason, "no reason given")),
			says("Its last words", crash.Message),
		},
		Remedy: "read why it ends: " + kubectl("logs --previous -c "+word(status.Name), snapshot.RefOf("Pod", pod)),
	}
	if crash.Reason == "OOMKilled" {
		f.Code, f.Summary = ContainerOOMKilled, fmt.Sprintf("Container %s runs out of memory in %s", status.Name, p.podsOf(w))
		f.Remedy = "raise its memory limit, or give the node more memory."
		if limit, ok := containerOf(pod, status.Name).Resources.Limits[corev1.ResourceMemory]; ok {
			f.Remedy = fmt.Sprintf("raise its memory limit, which is %s.", limit.String())
		}
	}
	return f
}

// recentEvent returns the message of the pod's latest such warning, if it still counts.
func (p *pass) recentEvent(pod *corev1.Pod, reasons ...string) string {
	events := p.EventsOf(snapshot.RefOf("Pod", pod), pod.UID, reasons...)
	if len(events) == 0 || p.older(snapshot.LastSeen(events[0]), eventLife) {
		return ""
	}
	return events[0].Message
}

func (p *pass) volumeCause(w *snapshot.Workload, pod *corev1.Pod) *Finding {
	message := p.recentEvent(pod, "FailedMount", "FailedAttachVolume")
	for _, ref := range snapshot.Mounts(pod) {
		exists := p.Exists[ref.String()]
		named := strings.Contains(message, fmt.Sprintf("%s %q not found", strings.ToLower(ref.Kind), ref.Name))
		switch {
		case exists.Value && named:
			// It has been made since, and the kubelet will try again.
			message = ""
		case exists.OK() && !exists.Value, named:
			return &Finding{
				Code: PodConfigMissing, NeedsAction: true,
				Summary:  fmt.Sprintf("%s, mounted by %s, does not exist", ref, p.podsOf(w)),
				Evidence: []string{fmt.Sprintf("Pod %s cannot start without it.", pod.Name)},
				Remedy:   fmt.Sprintf("create %s, or mark the volume optional.", ref),
			}
		}
	}
	if message == "" || containsAny(message, "kube-root-ca.crt", "failed to sync") {
		return nil
	}
	return &Finding{
		Code: PodConfigMissing, NeedsAction: strings.Contains(message, "not found") || strings.Contains(message, "non-existent"),
		Summary:  "A volume cannot be mounted in " + p.podsOf(w),
		Evidence: []string{says("Pod "+pod.Name, message)},
		Remedy:   "create what the volume refers to, or repair its storage driver.",
	}
}

func (p *pass) sandboxCause(w *snapshot.Workload, pod *corev1.Pod) *Finding {
	message := p.recentEvent(pod, "FailedCreatePodSandBox")
	if message == "" {
		return nil
	}
	return &Finding{
		Code: PodSandboxFailed, NeedsAction: true, about: []snapshot.Ref{podNetwork},
		Summary:  "The node cannot set up the sandbox of " + p.podsOf(w),
		Evidence: []string{says(fmt.Sprintf("Pod %s on node %s", pod.Name, pod.Spec.NodeName), message)},
		Remedy:   "look at the network plugin on that node, and at the free addresses in its subnet.",
	}
}

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}
