package input

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/logtail"
	"terraform-provider-preflight/internal/redact"
)

// Pods are indexed by their controller.
var Pods = declareList(listOf[corev1.Pod]{
	key: "pods", purpose: forWorkloads, apiVersion: "v1", kind: "Pod", namespaced: true,
	annotations: podAnnotations, index: model.ControllerOf,
	trim: func(pod *corev1.Pod) {
		trimPodSpec(&pod.Spec)
		trimPodStatus(&pod.Status)
	},
	share: func(previous, next *corev1.Pod) {
		shareIfEqual(previous.Labels, &next.Labels)
		shareIfEqual(previous.OwnerReferences, &next.OwnerReferences)
		shareIfEqual(previous.Spec.Containers, &next.Spec.Containers)
		shareIfEqual(previous.Spec.Volumes, &next.Spec.Volumes)
	},
})

var podAnnotations = []string{
	model.ComputeTypeKey, model.RestartedAnnotation, model.ReissuedAnnotation, model.LoggingAnnotation, model.DoNotDisruptAnnotation,
}

func trimPodSpec(spec *corev1.PodSpec) {
	var volumes []corev1.Volume
	for _, v := range spec.Volumes {
		if v.Secret != nil || v.ConfigMap != nil || len(model.RequiredByVolume(v, "")) > 0 {
			source := corev1.VolumeSource{Secret: v.Secret, ConfigMap: v.ConfigMap, Projected: v.Projected}
			volumes = append(volumes, corev1.Volume{Name: v.Name, VolumeSource: source})
		} else if v.PersistentVolumeClaim != nil {
			volumes = append(volumes, corev1.Volume{
				Name:         v.Name,
				VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: v.PersistentVolumeClaim},
			})
		} else if v.Ephemeral != nil {
			volumes = append(volumes, corev1.Volume{
				Name:         v.Name,
				VolumeSource: corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}},
			})
		} else if v.HostPath != nil && (spec.NodeName == "" || spec.SchedulerName == model.FargateScheduler) {
			// That it has one shows that Fargate can never run the pod.
			volumes = append(volumes, corev1.Volume{
				Name:         v.Name,
				VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}},
			})
		}
	}
	if spec.Volumes = volumes; spec.NodeName != "" {
		spec.Tolerations = nil
	}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i, c := range containers {
			if spec.NodeName != "" {
				c.Resources.Requests = nil
			}
			containers[i] = corev1.Container{
				Name: c.Name, Image: c.Image, Ports: c.Ports, Args: keptArgs(slices.Concat(c.Command, c.Args)),
				Resources:       corev1.ResourceRequirements{Limits: c.Resources.Limits, Requests: c.Resources.Requests},
				Env:             keptEnv(c.Env),
				VolumeMounts:    keptMounts(spec, c.VolumeMounts),
				SecurityContext: c.SecurityContext,
				StartupProbe:    trimProbe(c.StartupProbe),
				ReadinessProbe:  trimProbe(c.ReadinessProbe),
				LivenessProbe:   trimProbe(c.LivenessProbe),
			}
		}
	}
	*spec = corev1.PodSpec{
		InitContainers: spec.InitContainers, Containers: spec.Containers, Volumes: spec.Volumes,
		Affinity: keptAffinity(spec),
		NodeName: spec.NodeName, NodeSelector: spec.NodeSelector, Tolerations: spec.Tolerations,
		SchedulerName: spec.SchedulerName, SchedulingGates: spec.SchedulingGates,
		ServiceAccountName: spec.ServiceAccountName, HostNetwork: spec.HostNetwork, RestartPolicy: spec.RestartPolicy,
		DNSPolicy: spec.DNSPolicy, HostPID: spec.HostPID, HostIPC: spec.HostIPC,
	}
}

// keptEnv keeps what says how a pod gets its AWS credentials, and no credential.
func keptEnv(env []corev1.EnvVar) (kept []corev1.EnvVar) {
	for _, v := range env {
		switch {
		case v.Name == model.RoleEnv && strings.HasPrefix(v.Value, "arn:"), v.Name == model.CustomNetworkingEnv && v.Value == "true":
			kept = append(kept, corev1.EnvVar{Name: v.Name, Value: v.Value})
		case v.Name == model.PodIdentityEnv, v.Name == model.AccessKeyEnv:
			kept = append(kept, corev1.EnvVar{Name: v.Name})
		}
	}
	return kept
}

func keptMounts(spec *corev1.PodSpec, mounts []corev1.VolumeMount) (kept []corev1.VolumeMount) {
	for _, mount := range mounts {
		if model.FindVolume(spec, mount.Name).Name != "" {
			kept = append(kept, mount)
		}
	}
	return kept
}

// keptAffinity keeps the required node affinity of a template or an unscheduled pod, which says what nodes
// could take it, and that by which a DaemonSet's pod names its node.
func keptAffinity(spec *corev1.PodSpec) *corev1.Affinity {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil
	}
	required := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil || spec.NodeName != "" && model.PinnedNode(spec.Affinity) == "" {
		return nil
	}
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
}

// keptArgs keeps CoreDNS's two flags and the switch of the VPC CNI's policy agent, each as "-name=value".
func keptArgs(args []string) []string {
	var kept []string
	for i, arg := range args {
		name, value, joined := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if name == model.NetworkPolicyFlag && (value == "true" || value == "false") {
			kept = append(kept, "-"+name+"="+value)
		}
		if !strings.HasPrefix(arg, "-") || name != "conf" && name != "dns.port" {
			continue
		}
		if !joined && i+1 < len(args) {
			value = args[i+1]
		}
		// Other programs have a --conf too, and pass settings through it.
		if name == "dns.port" || strings.Contains(strings.ToLower(value), "corefile") && !strings.ContainsAny(value, "= ") {
			kept = append(kept, "-"+name+"="+value)
		}
	}
	return kept
}

func trimProbe(p *corev1.Probe) *corev1.Probe {
	if p == nil {
		return nil
	}
	if p.HTTPGet == nil {
		return &corev1.Probe{InitialDelaySeconds: p.InitialDelaySeconds, PeriodSeconds: p.PeriodSeconds}
	}
	route, _, _ := strings.Cut(p.HTTPGet.Path, "?")
	p.HTTPGet = &corev1.HTTPGetAction{Path: route, Port: p.HTTPGet.Port}
	return p
}

func trimPodStatus(status *corev1.PodStatus) {
	for _, statuses := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for i, s := range statuses {
			statuses[i] = corev1.ContainerStatus{
				Name: s.Name, Image: s.Image, Ready: s.Ready, RestartCount: s.RestartCount,
				State: trimState(s.State), LastTerminationState: trimState(s.LastTerminationState),
			}
		}
	}
	isReady := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
	ready := slices.ContainsFunc(status.Conditions, isReady)
	conditions := slices.DeleteFunc(status.Conditions, func(c corev1.PodCondition) bool {
		switch c.Type {
		case corev1.PodReady:
			return false
		case corev1.PodReadyToStartContainers:
			return ready
		case corev1.PodScheduled:
			return c.Status == corev1.ConditionTrue
		}
		return true
	})
	for i, c := range conditions {
		conditions[i].Message = redact.Text(c.Message)
	}
	*status = corev1.PodStatus{
		Phase: status.Phase, Reason: status.Reason, Message: redact.Text(status.Message), Conditions: slices.Clone(conditions),
		PodIP:                 status.PodIP,
		InitContainerStatuses: status.InitContainerStatuses, ContainerStatuses: status.ContainerStatuses,
		NominatedNodeName: status.NominatedNodeName,
	}
}

func trimState(state corev1.ContainerState) corev1.ContainerState {
	if state.Waiting != nil {
		state.Waiting.Message = redact.Text(state.Waiting.Message)
	}
	if t := state.Terminated; t != nil {
		// It may be the tail of a log.
		t.Message = strings.Join(logtail.Read(t.Message).Lines, "\n")
	}
	return state
}
