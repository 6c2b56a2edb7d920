package eks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	kmstypes "github.com/aws/aws-sdk-go-v2/service/kms/types"

	"terraform-provider-preflight/internal/lab/cloud"
)

// launch decides, from what is in moto, whether a node group's instances would start and join.
type launch struct {
	group   *NodeGroup
	cluster Cluster
	aws     *cloud.Endpoint

	template ec2types.ResponseLaunchTemplateData
	subnets  []ec2types.Subnet
	types    []ec2types.InstanceTypeInfo
}

// prepare returns CreateNodegroup's refusal, if the account gives cause for one.
func (l *launch) prepare(ctx context.Context) (err error) {
	if l.subnets, err = describeSubnets(ctx, l.group.Subnets); err != nil {
		return err
	}
	if slices.ContainsFunc(l.subnets, func(subnet ec2types.Subnet) bool { return *subnet.VpcId != l.cluster.VPC.VPCID }) {
		return invalidParameter("Subnets specified must belong to the VPC: %s", l.cluster.VPC.VPCID)
	}
	if trusted, err := trusts(ctx, l.group.NodeRole, "ec2.amazonaws.com"); err != nil || !trusted {
		return invalidParameter("Following required service principals [ec2.amazonaws.com] were not found in the trust "+
			"relationships of nodeRole %s", l.group.NodeRole)
	}
	if err := l.readTemplate(ctx); err != nil {
		return err
	}
	return l.readTypes(ctx)
}

func (l *launch) readTemplate(ctx context.Context) error {
	named := l.group.LaunchTemplate
	if named == nil {
		return nil
	}
	request := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: &named.ID, Versions: []string{named.Version}}
	if named.ID == "" {
		request.LaunchTemplateId, request.LaunchTemplateName = nil, &named.Name
	}
	found, err := cloud.EC2().DescribeLaunchTemplateVersions(ctx, request)
	if err != nil {
		return invalidParameter("Launch template could not be found: %v", err)
	}
	l.template = *found.LaunchTemplateVersions[0].LaunchTemplateData
	inSubnet := func(n ec2types.LaunchTemplateInstanceNetworkInterfaceSpecification) bool { return n.SubnetId != nil }
	switch {
	case l.template.InstanceType != "" && len(l.group.InstanceTypes) > 0:
		return invalidParameter("Cannot specify instance types in launch template and API request")
	case slices.ContainsFunc(l.template.NetworkInterfaces, inSubnet):
		return invalidParameter("You must not specify a subnet in your launch template. All subnets must be specified in the API.")
	}
	return nil
}

func (l *launch) readTypes(ctx context.Context) error {
	names := l.group.InstanceTypes
	if len(names) == 0 {
		names = []string{cmp.Or(string(l.template.InstanceType), "t3.medium")}
	}
	amiType := cmp.Or(l.group.AMIType, "AL2023_x86_64_STANDARD")
	for _, name := range names {
		found, err := cloud.EC2().DescribeInstanceTypes(ctx, &ec2.DescribeInstanceTypesInput{
			InstanceTypes: []ec2types.InstanceType{ec2types.InstanceType(name)},
		})
		if err != nil {
			return invalidParameter("The following supplied instance types do not exist: [%s]", name)
		}
		info := found.InstanceTypes[0]
		isARM := slices.Contains(info.ProcessorInfo.SupportedArchitectures, ec2types.ArchitectureTypeArm64)
		if l.template.ImageId == nil && isARM != strings.Contains(amiType, "ARM") {
			return invalidParameter("[%s] is not a valid instance type for requested amiType %s", name, amiType)
		}
		l.types = append(l.types, info)
	}
	return nil
}

// issue returns the zero Issue if the nodes would be Ready.
func (l *launch) issue(ctx context.Context, plugin networkPlugin) Issue {
	if l.group.Scaling.Desired == 0 {
		return Issue{}
	}
	for _, step := range []func(context.Context) (Issue, error){l.quotaIssue, l.keyIssue, l.zoneIssue, l.networkIssue} {
		issue, err := step(ctx)
		if err != nil {
			return Issue{Code: "InternalFailure", Message: err.Error()}
		}
		if issue.Code != "" {
			return issue
		}
	}
	attached, err := cloud.IAM().ListAttachedRolePolicies(ctx,
		&iam.ListAttachedRolePoliciesInput{RoleName: new(cloud.RoleName(l.group.NodeRole))})
	if err != nil {
		return Issue{Code: "IamNodeRoleNotFound", Message: err.Error()}
	}
	has := func(name string) bool {
		return slices.ContainsFunc(attached.AttachedPolicies, func(p iamtypes.AttachedPolicy) bool {
			return strings.Contains(*p.PolicyName, name)
		})
	}
	switch {
	case !has("WorkerNodePolicy"):
		return neverJoined
	case !plugin.installed, !has("ContainerRegistry"), !plugin.ownRole && !has("_CNI_"):
		return Issue{Code: "NodeCreationFailure", Message: "Unhealthy nodes in the kubernetes cluster"}
	}
	return Issue{}
}

var neverJoined = Issue{Code: "NodeCreationFailure", Message: "Instances failed to join the kubernetes cluster"}

func launchFailure(format string, args ...any) Issue {
	return Issue{Code: "AsgInstanceLaunchFailures", Message: fmt.Sprintf(format, args...)}
}

// quotaIssue counts only the group's own instances, since other labs have theirs in the same account.
func (l *launch) quotaIssue(context.Context) (Issue, error) {
	quota := l.aws.Quota(cloud.StandardVCPUQuota)
	if l.group.CapacityType == "ON_DEMAND" && l.group.Scaling.Desired*int(*l.types[0].VCpuInfo.DefaultVCpus) > quota {
		return launchFailure("Could not launch On-Demand Instances. VcpuLimitExceeded - You have requested more vCPU capacity than "+
			"your current vCPU limit of %d allows", quota), nil
	}
	return Issue{}, nil
}

func (l *launch) keyIssue(ctx context.Context) (Issue, error) {
	key := l.aws.VolumeKey()
	for _, mapping := range l.template.BlockDeviceMappings {
		if mapping.Ebs != nil {
			key = cmp.Or(aws.ToString(mapping.Ebs.KmsKeyId), key)
		}
	}
	if key == "" {
		return Issue{}, nil
	}
	described, err := cloud.KMS().DescribeKey(ctx, &kms.DescribeKeyInput{KeyId: &key})
	if err != nil {
		return Issue{}, err
	}
	policy, err := cloud.KMS().GetKeyPolicy(ctx, &kms.GetKeyPolicyInput{KeyId: described.KeyMetadata.KeyId, PolicyName: new("default")})
	if err != nil {
		return Issue{}, err
	}
	if described.KeyMetadata.KeyState != kmstypes.KeyStateEnabled || !strings.Contains(*policy.Policy, "AWSServiceRoleForAutoScaling") {
		return launchFailure("Client.InvalidKMSKey.InvalidState: The KMS key provided is in an incorrect state"), nil
	}
	return Issue{}, nil
}

func (l *launch) zoneIssue(ctx context.Context) (Issue, error) {
	var names []string
	for _, info := range l.types {
		names = append(names, string(info.InstanceType))
	}
	offerings, err := cloud.EC2().DescribeInstanceTypeOfferings(ctx, &ec2.DescribeInstanceTypeOfferingsInput{
		LocationType: ec2types.LocationTypeAvailabilityZone, Filters: []ec2types.Filter{{Name: new("instance-type"), Values: names}},
	})
	if err != nil {
		return Issue{}, err
	}
	for _, subnet := range l.subnets {
		zone := *subnet.AvailabilityZone
		if !slices.ContainsFunc(offerings.InstanceTypeOfferings, func(o ec2types.InstanceTypeOffering) bool {
			return *o.Location == zone
		}) {
			return launchFailure("Your requested instance type (%s) is not supported in your requested Availability Zone (%s).",
				names[0], zone), nil
		}
	}
	return Issue{}, nil
}

func (l *launch) networkIssue(ctx context.Context) (Issue, error) {
	vpc := l.cluster.VPC.VPCID
	inVPC := []ec2types.Filter{{Name: new("vpc-id"), Values: []string{vpc}}}
	tables, err := cloud.EC2().DescribeRouteTables(ctx, &ec2.DescribeRouteTablesInput{Filters: inVPC})
	if err != nil {
		return Issue{}, err
	}
	free := 0
	for _, subnet := range l.subnets {
		free += int(*subnet.AvailableIpAddressCount)
		isPublic := slices.ContainsFunc(routesOf(*subnet.SubnetId, tables.RouteTables), func(r ec2types.Route) bool {
			return strings.HasPrefix(aws.ToString(r.GatewayId), "igw-")
		})
		if isPublic && !aws.ToBool(subnet.MapPublicIpOnLaunch) {
			return Issue{Code: "Ec2SubnetInvalidConfiguration", Message: fmt.Sprintf("One or more Amazon EC2 Subnets of %v for node group "+
				"%s does not automatically assign public IP addresses to instances launched into it.", l.group.Subnets, l.group.Name)}, nil
		}
	}
	if free < l.group.Scaling.Desired {
		return Issue{
			Code: "InsufficientFreeAddresses", Message: "One or more of the subnets do not have enough available IP addresses.",
		}, nil
	}
	dns, err := cloud.EC2().DescribeVpcAttribute(ctx,
		&ec2.DescribeVpcAttributeInput{VpcId: &vpc, Attribute: ec2types.VpcAttributeNameEnableDnsHostnames})
	if err != nil {
		return Issue{}, err
	}
	reaches, err := reachECR(ctx, l.group.Subnets, vpc)
	if err != nil {
		return Issue{}, err
	}
	filtered, err := aclDropsEgress(ctx, l.group.Subnets, inVPC)
	if !reaches || filtered || !*dns.EnableDnsHostnames.Value {
		return neverJoined, err
	}
	return Issue{}, err
}

// aclDropsEgress reports whether one of the subnets has a network ACL that lets nothing out.
func aclDropsEgress(ctx context.Context, subnets []string, inVPC []ec2types.Filter) (bool, error) {
	found, err := cloud.EC2().DescribeNetworkAcls(ctx, &ec2.DescribeNetworkAclsInput{Filters: inVPC})
	if err != nil {
		return false, err
	}
	applies := func(a ec2types.NetworkAclAssociation) bool { return slices.Contains(subnets, aws.ToString(a.SubnetId)) }
	letsOut := func(e ec2types.NetworkAclEntry) bool {
		return aws.ToBool(e.Egress) && e.RuleAction == ec2types.RuleActionAllow
	}
	return slices.ContainsFunc(found.NetworkAcls, func(acl ec2types.NetworkAcl) bool {
		return slices.ContainsFunc(acl.Associations, applies) && !slices.ContainsFunc(acl.Entries, letsOut)
	}), nil
}
