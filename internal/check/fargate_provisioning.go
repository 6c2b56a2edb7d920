package check

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/fargate"
	"terraform-provider-preflight/internal/snapshot"
)

// provisioningCause explains a pod that a profile took and Fargate has not started.
func (p *pass) provisioningCause(w *snapshot.Workload, pod *corev1.Pod, message string) *Finding {
	name := pod.Labels[fargate.ProfileLabel]
	quoted := []string{says("Fargate's scheduler says", message)}
	if f := p.claimCause(w, message); f != nil {
		return f
	}
	if strings.Contains(message, "Pod not supported on Fargate") {
		return p.unsupported(w, quoted[0])
	}
	if fields := unsupportedFields(pod); len(fields) > 0 {
		return p.unsupported(w, fmt.Sprintf("Profile %q took pod %s, which uses %s.", name, pod.Name, join(fields, ", ")))
	}
	profile := p.profile(name)
	switch {
	case profile != nil && !profile.Active():
		f := ProfileNotActive(*profile)
		return &f
	case strings.Contains(message, "not found in auth config"), message == "" && p.unmapped(profile):
		return roleUnmapped(name, profile, quoted)
	case strings.Contains(message, "Failed to assume PodExecutionRole"):
		f := roleInvalid("of profile "+name, quoted...)
		if profile != nil {
			f = roleInvalid(profile.RoleARN, quoted...)
		}
		return &f
	case containsAny(message, "reached the limit on the number of Fargate", "reached the limit on the number of vCPUs"):
		return &Finding{
			Code: FargateQuotaReached, NeedsAction: true, Evidence: quoted,
			Summary: "The account's Fargate quota leaves no room for " + p.podsOf(w),
			Remedy:  "ask for a higher Fargate quota in Service Quotas, or stop other Fargate pods and tasks. Pods that cannot reach the network also use it up.",
		}
	case strings.Contains(message, "provisioning timed out"):
		return &Finding{
			Code: FargateProvisioningTimeout, Evidence: quoted,
			Summary: "Fargate times out provisioning " + p.podsOf(w),
			Remedy: fmt.Sprintf("Fargate retries by itself. If it goes on, check that the subnets of profile %q reach the API server and ECR (a NAT gateway, or VPC endpoints), "+
				"and that security groups and network ACLs let them.", name),
		}
	case message != "":
		return &Finding{
			Code: PodUnschedulable, Evidence: quoted, Summary: "Fargate cannot place " + p.podsOf(w),
			Remedy: "look at the pod and at its profile: " + kubectl("describe", snapshot.RefOf("Pod", pod)),
		}
	}
	return nil
}

func (p *pass) profile(name string) *fargate.Profile {
	if p.EKS != nil {
		if i := slices.IndexFunc(p.EKS.Profiles.Value, func(f fargate.Profile) bool { return f.Name == name }); i >= 0 {
			return &p.EKS.Profiles.Value[i]
		}
	}
	return nil
}

func (p *pass) unsupported(w *snapshot.Workload, evidence string) *Finding {
	return &Finding{
		Code: FargatePodUnsupported, NeedsAction: true, Evidence: []string{evidence},
		Summary: "Fargate cannot run " + p.podsOf(w),
		Remedy:  fmt.Sprintf("keep them off Fargate, with a narrower profile selector or the annotation %s: ec2, or drop what Fargate does not support.", fargate.ComputeTypeKey),
	}
}

func unsupportedFields(pod *corev1.Pod) []string {
	uses := map[string]bool{"hostNetwork": pod.Spec.HostNetwork}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		privileged := cmp.Or(c.SecurityContext, &corev1.SecurityContext{}).Privileged
		_, gpu := c.Resources.Limits["nvidia.com/gpu"]
		uses["a privileged container"] = uses["a privileged container"] || privileged != nil && *privileged
		uses["a GPU"] = uses["a GPU"] || gpu
		uses["a hostPort"] = uses["a hostPort"] || slices.ContainsFunc(c.Ports, func(port corev1.ContainerPort) bool { return port.HostPort != 0 })
	}
	maps.DeleteFunc(uses, func(_ string, used bool) bool { return !used })
	return slices.Sorted(maps.Keys(uses))
}

// unmapped reports whether aws-auth alone admits nodes, and lacks the profile's role.
func (p *pass) unmapped(profile *fargate.Profile) bool {
	if profile == nil || p.EKS.AuthMode != ekstypes.AuthenticationModeConfigMap {
		return false
	}
	auth := snapshot.Find(p.ConfigMaps, metav1.NamespaceSystem, "aws-auth")
	// The mapping has the role without its path.
	name := profile.RoleARN[strings.LastIndex(profile.RoleARN, "/")+1:]
	return auth != nil && !regexp.MustCompile(`(?i)/`+regexp.QuoteMeta(strings.ToValidUTF8(name, ""))+`(?:[^\w+=.@-]|$)`).MatchString(auth.Data["mapRoles"])
}

func roleUnmapped(name string, profile *fargate.Profile, evidence []string) *Finding {
	role := "the pod execution role"
	if profile != nil {
		role = profile.RoleARN
	}
	return &Finding{
		Code: FargateRoleUnmapped, Object: profileRef(name), NeedsAction: true,
		Summary:  fmt.Sprintf("The cluster does not admit the nodes of Fargate profile %q", name),
		Evidence: append(evidence, "EKS maps the role when the profile is made; rewriting kube-system/aws-auth drops that."),
		Remedy: fmt.Sprintf("map %s in aws-auth to the user system:node:{{SessionName}} and the groups system:bootstrappers, system:nodes and system:node-proxier, "+
			"or give it a FARGATE_LINUX access entry.", role),
	}
}
