package eks

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/lab/cloud"
)

// assessPod returns the scheduler's reason to refuse a pod, if it has one, and
// otherwise whether the pod's node would reach ECR.
func (s *Server) assessPod(ctx context.Context, pod *corev1.Pod) (refusal string, online bool, err error) {
	unbound, err := s.unboundClaims(ctx, pod)
	if reasons := append(unsupported(pod), unbound...); err != nil || len(reasons) > 0 {
		return "Pod not supported on Fargate: " + strings.Join(reasons, ", "), false, err
	}
	profiles := s.Profiles()
	i := slices.IndexFunc(profiles, func(p Profile) bool { return p.Name == pod.Labels[profileLabel] })
	if i < 0 {
		return "", false, nil
	}
	blocked := "Misconfigured Fargate Profile: fargate profile " + profiles[i].Name + " blocked for new launches due to: "
	if trusted, err := trusts(ctx, profiles[i].RoleARN, cloud.FargatePrincipal); !trusted {
		return blocked + "Failed to assume PodExecutionRole; " +
			"Please make sure the role exists and trusts the " + cloud.FargatePrincipal + " service principal", false, err
	}
	if mapped, err := s.roleIsMapped(ctx, profiles[i].RoleARN); !mapped {
		return blocked + "Pod execution role is not found in auth config or does not have all required permissions for launching " +
			"fargate pods.", false, err
	}
	online, err = reachECR(ctx, profiles[i].Subnets, s.config.VPC.ID)
	return "", online, err
}

func (s *Server) unboundClaims(ctx context.Context, pod *corev1.Pod) (reasons []string, err error) {
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim == nil {
			continue
		}
		name, because := v.PersistentVolumeClaim.ClaimName, "volumes not supported: "+v.Name+" not supported because: "
		claim, err := s.config.Client.CoreV1().PersistentVolumeClaims(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			reasons = append(reasons, because+fmt.Sprintf("persistentvolumeclaim %q not found", name))
		case err != nil:
			return nil, err
		case claim.Status.Phase != corev1.ClaimBound:
			reasons = append(reasons, because+"PVC "+name+" not bound")
		}
	}
	return reasons, nil
}

func unsupported(pod *corev1.Pod) (reasons []string) {
	if pod.Spec.HostNetwork {
		reasons = append(reasons, "fields not supported: HostNetwork")
	}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if security := c.SecurityContext; security != nil && security.Privileged != nil && *security.Privileged {
			reasons = append(reasons, "invalid SecurityContext fields: Privileged")
		}
		if slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.HostPort != 0 }) {
			reasons = append(reasons, "port contains HostIP or HostPort")
		}
		if _, ok := c.Resources.Limits["nvidia.com/gpu"]; ok {
			reasons = append(reasons, "fields not supported: nvidia.com/gpu")
		}
	}
	for _, v := range pod.Spec.Volumes {
		if v.HostPath != nil {
			reasons = append(reasons, "volumes not supported: "+v.Name+" is of an unsupported volume Type")
		}
	}
	return reasons
}
