package planning

import (
	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
)

// Entries declares the codes that only a plan can have. A plan's finding decides the check of its resource, whichever that is.
var Entries = []check.Entry{{
	Code:    codes.ClusterConfigInvalid,
	Check:   check.API,
	Meaning: "EKS would refuse a cluster's arguments.",
	Decided: "From the plan: both endpoints off, a part of Auto Mode, ranges that are public, of the wrong size or overlapping, a key " +
		"of another region, an identity provider's prefixes. From the account: a version that EKS does not offer, a role that it cannot " +
		"assume, a security group of another VPC.",
	Fix: "Set the value that the finding gives.",
}, {
	Code:    codes.AccessEntryInvalid,
	Check:   check.API,
	Meaning: "EKS would refuse an access entry, or the association of a policy with one.",
	Decided: "The cluster's mode is CONFIG_MAP, a name has a reserved prefix, an argument does not go with the entry's type, or the " +
		"principal has an entry already: in the plan, in the cluster, as its creator, or as the role of a managed node group.",
	Fix: "Correct or import the entry, or leave it out.",
}, {
	Code:    codes.NameTaken,
	Check:   check.API,
	Meaning: "Something of that name exists, or is twice in the plan.",
	Decided: "For a new cluster and its log group, and for node groups, profiles, add-ons and Pod Identity associations. A name that " +
		"the same apply frees does not count.",
	Fix: "Import what is there, delete it, or choose another name.",
}, {
	Code:    codes.NodeGroupConfigInvalid,
	Check:   check.Nodes,
	Meaning: "EKS would refuse a managed node group, or its instances would not start.",
	Decided: "From its name, sizes, labels and taints, and from what clashes with its launch template. Amazon Linux 2 ends at 1.32. " +
		"EC2 gives each type's architecture. The volumes' KMS key, the template's or the account's default, must be enabled, and its " +
		"policy or a grant must name Auto Scaling's role; a policy for any principal gets the benefit of the doubt.",
	Fix: "Set the value that the finding gives.",
}, {
	Code:    codes.InstanceTypeUnavailable,
	Check:   check.Nodes,
	Meaning: "The region lacks one of a node group's instance types, or one of its zones lacks all of them.",
	Decided: "From EC2's types and offerings. Whether EC2 has capacity at the time cannot be read.",
	Fix:     "Add a type, or leave out the subnet.",
}, {
	Code:    codes.QuotaExceeded,
	Check:   check.Nodes,
	Meaning: "The apply would pass a quota: of vCPUs, VPCs, internet gateways, Elastic IP addresses or NAT gateways.",
	Decided: "From Service Quotas, what the region has now, and what the plan makes and deletes. vCPUs are those of managed node " +
		"groups at their desired size, with the smallest of their types.",
	Fix: "Ask for a higher quota, with the command that the finding gives.",
}, {
	Code:    codes.CNIMissing,
	Check:   check.Network,
	Meaning: "A new node group would wait for a network plugin that is not installed, or that waits for the group.",
	Decided: "The cluster has `bootstrap_self_managed_addons = false`, as terraform-aws-modules/eks 21 sets. Auto Mode is excused, and " +
		"so is a plan in which a release, a script or a taint names another plugin, such as Cilium or Calico.",
	Fix: "Make the vpc-cni add-on before the node groups: `before_compute = true` in the module.",
}, {
	Code:    codes.SubnetUnsuitable,
	Check:   check.Network,
	Meaning: "A cluster or a node group cannot use one of its subnets.",
	Decided: "It is missing, full, or of another VPC. A cluster needs two zones, in which EKS has control planes. Nodes need a way " +
		"out, judged as for a live cluster, a public address in a public subnet, and a network ACL that lets HTTPS through. DHCP " +
		"options without a domain or servers are a warning, as is the lack of an endpoint for the pods' credentials.",
	Fix: "Use other subnets, or add what the finding names.",
}, {
	Code:    codes.FargateProfileInvalid,
	Check:   check.Fargate,
	Meaning: "EKS would refuse a Fargate profile's name or selectors.",
	Decided: "From the plan.",
	Fix:     "Correct it as the finding says.",
}, {
	Code:    codes.AddonVersionUnsupported,
	Check:   check.Workloads,
	Meaning: "EKS does not offer an add-on, or that version of it, for the cluster's version.",
	Decided: "From EKS's catalogue. Without it, only the version's form is checked.",
	Fix:     "Use the default version, which the finding gives.",
}, {
	Code:    codes.AddonConfigInvalid,
	Check:   check.Workloads,
	Meaning: "EKS would refuse an add-on's arguments, or the add-on would never be ready.",
	Decided: "`configuration_values` is checked against the schema of that version. An add-on with a Deployment needs nodes that do " +
		"not wait for it. A release of the load balancer controller needs `vpcId` where every node has a hop limit of 1.",
	Fix: "Correct the key that the finding names, or the order of the resources.",
}}
