package input

import (
	"context"
	"net/netip"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// VPC is a VPC's IPv4 ranges, and the id of its DHCP options.
type VPC struct {
	Ranges      []netip.Prefix
	DHCPOptions string
}

// VPCs gives that of an id. It is empty if there is none.
var VPCs = prerequisite(func(ctx context.Context, c AWS, id string) Fact[VPC] {
	return convert(c.DescribeVpcs(ctx, id), func(found []ec2types.Vpc) (vpc VPC) {
		if len(found) == 0 {
			return vpc
		}
		vpc.DHCPOptions = aws.ToString(found[0].DhcpOptionsId)
		for _, block := range found[0].CidrBlockAssociationSet {
			prefix, err := netip.ParsePrefix(aws.ToString(block.CidrBlock))
			if err == nil && (block.CidrBlockState == nil || block.CidrBlockState.State != ec2types.VpcCidrBlockStateCodeDisassociated) {
				vpc.Ranges = append(vpc.Ranges, prefix)
			}
		}
		return vpc
	})
}, "ec2:DescribeVpcs")

// DHCPKeys gives the options that a set has a value for, such as domain-name, by the set's id.
var DHCPKeys = prerequisite(func(ctx context.Context, c AWS, id string) Fact[[]string] {
	return convert(c.DescribeDhcpOptions(ctx, id), func(sets []ec2types.DhcpOptions) (keys []string) {
		for _, set := range sets {
			for _, option := range set.DhcpConfigurations {
				if len(option.Values) > 0 {
					keys = append(keys, aws.ToString(option.Key))
				}
			}
		}
		return keys
	})
}, "ec2:DescribeDhcpOptions")

// NetworkACL is one network ACL.
type NetworkACL struct {
	ID      string
	Default bool
	Subnets []string
	// Rules are those for TCP over IPv4, in the order in which they apply.
	Rules []ACLRule
}

// ACLRule is an entry of a NetworkACL.
type ACLRule struct {
	Egress, Allow    bool
	Range            netip.Prefix
	FromPort, ToPort int
}

// NetworkACLs gives those of a VPC.
var NetworkACLs = prerequisite(func(ctx context.Context, c AWS, vpc string) Fact[[]NetworkACL] {
	return convertEach(c.DescribeNetworkAcls(ctx, vpc), networkACLFromEC2)
}, "ec2:DescribeNetworkAcls")

func networkACLFromEC2(found ec2types.NetworkAcl) NetworkACL {
	acl := NetworkACL{ID: aws.ToString(found.NetworkAclId), Default: aws.ToBool(found.IsDefault)}
	for _, association := range found.Associations {
		acl.Subnets = append(acl.Subnets, aws.ToString(association.SubnetId))
	}
	byNumber := func(a, b ec2types.NetworkAclEntry) int {
		return int(aws.ToInt32(a.RuleNumber) - aws.ToInt32(b.RuleNumber))
	}
	for _, entry := range slices.SortedFunc(slices.Values(found.Entries), byNumber) {
		prefix, err := netip.ParsePrefix(aws.ToString(entry.CidrBlock))
		rule := ACLRule{Egress: aws.ToBool(entry.Egress), Allow: entry.RuleAction == ec2types.RuleActionAllow, Range: prefix, ToPort: 65535}
		protocol := aws.ToString(entry.Protocol)
		isTCP := protocol == "6" || protocol == "tcp"
		if isTCP && entry.PortRange != nil {
			rule.FromPort, rule.ToPort = int(aws.ToInt32(entry.PortRange.From)), int(aws.ToInt32(entry.PortRange.To))
		}
		if err == nil && (isTCP || protocol == "-1" || protocol == "all") {
			acl.Rules = append(acl.Rules, rule)
		}
	}
	return acl
}

// SecurityGroupVPCs gives the VPC of a group by the group's id, or "" if there is no such group.
var SecurityGroupVPCs = prerequisite(func(ctx context.Context, c AWS, id string) Fact[string] {
	return convert(c.DescribeSecurityGroups(ctx, id), func(found []ec2types.SecurityGroup) string {
		if len(found) == 0 {
			return ""
		}
		return aws.ToString(found[0].VpcId)
	})
}, "ec2:DescribeSecurityGroups")
