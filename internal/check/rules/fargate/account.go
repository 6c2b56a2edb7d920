package fargate

import (
	"slices"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/model"
)

var accountRule = check.Rule{
	Name:     "fargate account",
	Check:    check.Fargate,
	AlsoWhen: facts.AnyPodAwaitsCompute,
	Run:      checkAccount,
	Codes: []check.Entry{{
		Code:    codes.FargateRoleInvalid,
		Meaning: "Fargate cannot use the pod execution role.",
		Decided: "The role is missing, does not trust `eks-fargate-pods.amazonaws.com` for this cluster, or may not pull from ECR; or " +
			"the scheduler says so. A wildcard in `aws:SourceArn` matches under `ArnLike`, `ArnEquals` and `StringLike`, and never " +
			"under `StringEquals`. Permission boundaries and SCPs are not read.",
		Fix: "Correct the trust policy, and attach AmazonEKSFargatePodExecutionRolePolicy.",
	}, {
		Code:    codes.FargateSubnetPublic,
		Meaning: "A subnet routes straight to an internet gateway.",
		Decided: "From its route table, or the main one if it has none. An IPv6 route counts too.",
		Fix:     "Use private subnets, with an egress-only internet gateway for IPv6.",
	}, {
		Code:    codes.FargateSubnetNoEgress,
		Meaning: "Pods in a subnet cannot reach ECR or the API server.",
		Decided: "ECR takes a working IPv4 default route (NAT, transit gateway or appliance), or the endpoints ecr.api, ecr.dkr and " +
			"s3, with private DNS on the interface ones. With the cluster's private endpoint off, the API server takes a route to the " +
			"internet, from an address that the public access CIDRs admit. What cannot be followed is a warning: a narrower route or a " +
			"prefix list to a gateway, peering or Cloud WAN, and the NAT gateways and endpoints of a subnet that another account " +
			"shares. On an IPv6 cluster, so is a subnet with a default route for IPv4 alone, with DNS64 and no route for NAT64, or " +
			"with NAT64 alone. Security groups, ACLs and private hosted zones are not read.",
		Fix: "Add a NAT gateway, or the endpoints, and turn on the cluster's private endpoint. If the same apply makes the route, give " +
			"`preflight_fargate_prerequisites` a `depends_on` on it.",
	}, {
		Code:    codes.FargateSubnetExhausted,
		Meaning: "A subnet has no free address or, on an IPv6 cluster, no IPv6 range.",
		Decided: "From DescribeSubnets.",
		Fix:     "Free addresses, use larger subnets, or give the subnet an IPv6 range.",
	}, {
		Code:    codes.FargateSubnetWrongVPC,
		Meaning: "A subnet does not exist, is not in the cluster's VPC, or is in a Local Zone, a Wavelength Zone or an Outpost.",
		Decided: "From DescribeSubnets; the kind of zone from its name. Without a cluster, the subnets' VPCs are compared with each " +
			"other.",
		Fix: "Use subnets of the cluster's VPC, in the region's own Availability Zones.",
	}, {
		Code:    codes.VPCDNSDisabled,
		Meaning: "The VPC has DNS support or DNS hostnames off.",
		Decided: "From DescribeVpcAttribute.",
		Fix:     "Turn both on.",
	}},
}

// checkAccount checks the profiles' subnets and roles. None of its findings blocks unless it explains pods that do not run.
func checkAccount(p *check.Pass) {
	profiles := facts.FargateProfiles(p).Value
	account := facts.Account{Pass: p, Read: len(profiles) > 0 && accountMatters(p)}
	for _, profile := range profiles {
		for _, f := range accountFindings(account, profile.Subnets, profile.RoleARN) {
			if f.Severity == check.Error {
				f.Severity = check.Warning
				f.Remedy += thenReplacePods(p, profile)
			}
			p.Report(f)
		}
	}
}

// thenReplacePods ends a remedy if pods wait for the profile, since Fargate may have given up on those.
func thenReplacePods(p *check.Pass, profile model.Profile) string {
	for _, w := range facts.UnsettledWorkloads(p) {
		if profile.Active() && slices.ContainsFunc(w.Pods, facts.AwaitsFargate) && facts.HeldUpByProfile(p, w, profile.Name) {
			return " Then " + wording.ReplaceRefusedPods(p, w)
		}
	}
	return ""
}

// accountMatters reports whether the profiles' subnets and roles are worth their dozen calls.
func accountMatters(p *check.Pass) bool {
	failed := func(profile model.Profile) bool { return profile.Status == ekstypes.FargateProfileStatusCreateFailed }
	if (p.Thorough && p.Selects(check.Fargate)) || slices.ContainsFunc(facts.FargateProfiles(p).Value, failed) {
		return true
	}
	return facts.AnyUnreadyPod(p, func(pod *corev1.Pod) bool {
		if !facts.PendingOnFargate(pod) {
			return false
		}
		return p.Older(pod.CreationTimestamp.Time, facts.SlowStart) ||
			facts.PodEvent(p, pod, "FailedScheduling", "Failed", "FailedCreatePodSandBox") != ""
	})
}

// accountFindings returns errors for what would stop pods, and warnings that explain nothing for what might.
func accountFindings(account facts.Account, subnets []string, roleARN string) []check.Finding {
	audit := account.AuditProfile(subnets, roleARN)
	var findings []check.Finding
	for _, subnet := range audit.Subnets {
		findings = append(findings, wording.FargateSubnetFindings(account, subnet, audit.VPC)...)
	}
	if audit.DNS.Off() {
		findings = append(findings, wording.FargateVPCWithoutDNS(audit.VPC, audit.DNS))
	}
	if audit.Role.Invalid() {
		findings = append(findings, wording.AuditedExecutionRole(account, roleARN, audit.Role))
	}
	return findings
}
