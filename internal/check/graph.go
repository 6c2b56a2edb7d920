package check

import (
	"slices"

	"terraform-provider-preflight/internal/snapshot"
)

// Besides objects, findings are about and affect these.
var (
	// capacity is somewhere to run pods.
	capacity = snapshot.Ref{Kind: "topic", Name: "capacity"}
	// podNetwork is the CNI, and serviceNetwork is kube-proxy.
	podNetwork     = snapshot.Ref{Kind: "topic", Name: "pod network"}
	serviceNetwork = snapshot.Ref{Kind: "topic", Name: "service network"}
	// cloudController initialises new nodes.
	cloudController = snapshot.Ref{Kind: "topic", Name: "cloud controller"}
	// allocation is OpenShift's handing out of UID ranges.
	allocation = snapshot.Ref{Kind: "topic", Name: "allocation"}
	// release is the whole of an OpenShift version.
	release = snapshot.Ref{Kind: "topic", Name: "release"}
)

// serviceOf is the work that a workload does for others, as against its own health.
func serviceOf(w snapshot.Ref) snapshot.Ref {
	w.Kind = "service of " + w.Kind
	return w
}

// workOf is the work that is done in a namespace.
func workOf(namespace string) snapshot.Ref { return snapshot.Ref{Kind: "work of", Name: namespace} }

var (
	unready   = []Code{WorkloadNotReady, WorkloadDegraded}
	podFaults = []Code{ImagePullFailed, ContainerCrashing, ContainerOOMKilled, PodConfigMissing}
	refusals  = []Code{
		SCCNamespaceUnallocated, SCCDenied, PodSecurityDenied, QuotaDenied, LimitRangeDenied,
		ServiceAccountMissing, PriorityClassMissing, WebhookUnavailable, PodCreateDenied, ControllerBackoff,
	}
	placement = []Code{
		FargateNoProfile, FargatePinnedToEC2, FargatePodPredatesProfile, FargateProfileNotActive, FargateProvisioningTimeout,
		FargatePodUnsupported, FargateQuotaReached, FargateRoleUnmapped, PodUnschedulable, PodSandboxFailed,
	}
	accountFaults = []Code{FargateRoleInvalid, FargateSubnetPublic, FargateSubnetNoEgress, FargateSubnetExhausted, FargateSubnetWrongVPC, VPCDNSDisabled}
	nodeFaults    = []Code{CNINotReady, NodeUninitialized, NodeNotReady, TooFewNodes, NodeGroupFailed, NodeCSRPending}
	coreDNSFaults = []Code{
		CoreDNSTokenRejected, CoreDNSRBACMissing, CoreDNSAPIUnreachable, CoreDNSNotSynced,
		CoreDNSLoop, CoreDNSConfigInvalid, CoreDNSReadyPluginMissing,
	}
	operatorFaults = []Code{OpenShiftOperatorUnavailable, OpenShiftOperatorDegraded, OpenShiftVersionFailing}
)

// edges is the causal graph: which codes can explain which. Two findings are
// linked only if the one affects what the other is about. Where clusters really
// are circular, as with a webhook that blocks its own pods, the earlier edge wins.
var edges = []struct{ causes, effects []Code }{
	{slices.Concat(refusals, placement, podFaults, accountFaults, coreDNSFaults, nodeFaults, []Code{AddonConfigConflict, PermissionMissing}), unready},
	{coreDNSFaults, []Code{DNSQueryFailed}},
	{[]Code{CoreDNSLoop, CoreDNSConfigInvalid, CoreDNSAPIUnreachable, CoreDNSTokenRejected}, []Code{ContainerCrashing}},
	{accountFaults, []Code{FargateProvisioningTimeout, FargateQuotaReached, FargateProfileNotActive, ImagePullFailed}},
	{[]Code{AddonConfigConflict}, []Code{FargatePinnedToEC2, FargatePodPredatesProfile, DNSMissing, AddonDegraded}},
	{[]Code{FargateProfileNotActive, FargateNoProfile, PermissionMissing}, []Code{FargatePinnedToEC2, PodUnschedulable}},

	{slices.Concat(podFaults, refusals), []Code{CNINotReady, NodeUninitialized}},
	{[]Code{CNINotReady, NodeUninitialized}, []Code{NodeNotReady, NodeGroupFailed}},
	{nodeFaults, []Code{TooFewNodes, PodUnschedulable, PodSandboxFailed}},

	{[]Code{OpenShiftAPIMissing, PermissionMissing}, []Code{OpenShiftPolicyControllerDown}},
	{[]Code{OpenShiftAPIMissing, PermissionMissing, OpenShiftPolicyControllerDown}, []Code{SCCNamespaceUnallocated, ContainerCrashing, WorkloadNotReady}},

	{[]Code{WorkloadNotReady}, slices.Concat(operatorFaults, []Code{
		DNSServiceBroken, AddonDegraded, APIServiceUnavailable, WebhookUnavailable, ConditionNotMet, CoreDNSAPIUnreachable, PodUnschedulable, PodSandboxFailed,
		TooFewNodes,
	})},
	{[]Code{WorkloadDegraded}, []Code{AddonDegraded, OpenShiftOperatorDegraded}},
	{slices.Concat(operatorFaults, []Code{AddonDegraded}), []Code{DNSMissing}},
	{[]Code{DNSMissing}, []Code{DNSServiceBroken, AddonDegraded}},
	{[]Code{DNSServiceBroken}, []Code{DNSQueryFailed}},
	{[]Code{APIServiceUnavailable}, slices.Concat(operatorFaults, []Code{OpenShiftAPIMissing, ConditionNotMet})},
	{[]Code{SCCNamespaceUnallocated}, operatorFaults},
	{[]Code{CRDNotEstablished}, []Code{ConditionNotMet}},
	{[]Code{OpenShiftOperatorUnavailable, OpenShiftOperatorDegraded}, []Code{OpenShiftOperatorDegraded, OpenShiftVersionFailing}},
}

// Effects returns the codes that a code can directly explain, in catalogue order.
func Effects(cause Code) []Code {
	var effects []Code
	for _, edge := range edges {
		if slices.Contains(edge.causes, cause) {
			effects = append(effects, edge.effects...)
		}
	}
	slices.SortFunc(effects, func(a, b Code) int { return position[a] - position[b] })
	return slices.DeleteFunc(slices.Compact(effects), func(c Code) bool { return c == cause })
}

// link sets each finding's Causes. The findings are sorted, so the result does
// not depend on the order in which they were found.
func link(findings []*Finding) {
	bySubject := map[snapshot.Ref][]*Finding{}
	for _, f := range findings {
		for _, subject := range append([]snapshot.Ref{f.Object}, f.about...) {
			bySubject[subject] = append(bySubject[subject], f)
		}
	}
	for _, edge := range edges {
		for _, cause := range findings {
			if !slices.Contains(edge.causes, cause.Code) {
				continue
			}
			for _, subject := range cause.affects {
				for _, effect := range bySubject[subject] {
					if effect.Code != cause.Code && slices.Contains(edge.effects, effect.Code) && !slices.Contains(effect.Causes, cause) && !effect.Explains(cause) {
						effect.Causes = append(effect.Causes, cause)
					}
				}
			}
		}
	}
}

// promote makes an error of whatever explains one. So a Pending pod, a NotReady
// node or a subnet blocks exactly when something that matters is down for it.
func promote(findings []*Finding, ignored func(*Finding) bool) {
	var raise func(*Finding)
	raise = func(f *Finding) {
		for _, cause := range f.Causes {
			// A workload that the user has excused is no reason to wait for its node.
			excused := slices.Contains(nodeFaults, cause.Code) && slices.Contains(unready, f.Code) && ignored(f)
			if cause.Severity != Error && !excused {
				cause.Severity = Error
				raise(cause)
			}
		}
	}
	for _, f := range findings {
		if f.Severity == Error {
			raise(f)
		}
	}
}
