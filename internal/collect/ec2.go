package collect

import (
	"cmp"
	"context"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"terraform-provider-preflight/internal/input"
)

func filter(name string, values ...string) []ec2types.Filter {
	return []ec2types.Filter{{Name: &name, Values: values}}
}

// inVPC lets everything through for "".
func inVPC(id string) []ec2types.Filter {
	if id == "" {
		return nil
	}
	return filter("vpc-id", id)
}

func (c *awsClient) DescribeSubnets(ctx context.Context, id string) input.Fact[[]ec2types.Subnet] {
	pages := ec2.NewDescribeSubnetsPaginator(c.EC2, &ec2.DescribeSubnetsInput{Filters: filter("subnet-id", id)})
	return allPages(ctx, c, "ec2:DescribeSubnets", pages, func(o *ec2.DescribeSubnetsOutput) []ec2types.Subnet { return o.Subnets })
}

func (c *awsClient) DescribeRouteTables(ctx context.Context, vpc string) input.Fact[[]ec2types.RouteTable] {
	pages := ec2.NewDescribeRouteTablesPaginator(c.EC2, &ec2.DescribeRouteTablesInput{Filters: filter("vpc-id", vpc)})
	return allPages(ctx, c, "ec2:DescribeRouteTables", pages, func(o *ec2.DescribeRouteTablesOutput) []ec2types.RouteTable {
		return o.RouteTables
	})
}

func (c *awsClient) DescribeNatGateways(ctx context.Context, vpc string) input.Fact[[]ec2types.NatGateway] {
	pages := ec2.NewDescribeNatGatewaysPaginator(c.EC2, &ec2.DescribeNatGatewaysInput{Filter: inVPC(vpc)})
	return allPages(ctx, c, "ec2:DescribeNatGateways", pages, func(o *ec2.DescribeNatGatewaysOutput) []ec2types.NatGateway {
		return o.NatGateways
	})
}

func (c *awsClient) DescribeVpcEndpoints(ctx context.Context, vpc string) input.Fact[[]ec2types.VpcEndpoint] {
	pages := ec2.NewDescribeVpcEndpointsPaginator(c.EC2, &ec2.DescribeVpcEndpointsInput{Filters: filter("vpc-id", vpc)})
	return allPages(ctx, c, "ec2:DescribeVpcEndpoints", pages, func(o *ec2.DescribeVpcEndpointsOutput) []ec2types.VpcEndpoint {
		return o.VpcEndpoints
	})
}

func (c *awsClient) DescribeVpcAttribute(ctx context.Context, vpc string, name ec2types.VpcAttributeName) input.Fact[bool] {
	out, err := c.EC2.DescribeVpcAttribute(ctx, &ec2.DescribeVpcAttributeInput{VpcId: &vpc, Attribute: name})
	return result(c, "ec2:DescribeVpcAttribute", out, err, func(o *ec2.DescribeVpcAttributeOutput) bool {
		return aws.ToBool(cmp.Or(o.EnableDnsSupport, o.EnableDnsHostnames, &ec2types.AttributeBooleanValue{}).Value)
	})
}

func (c *awsClient) DescribeSecurityGroups(ctx context.Context, id string) input.Fact[[]ec2types.SecurityGroup] {
	pages := ec2.NewDescribeSecurityGroupsPaginator(c.EC2, &ec2.DescribeSecurityGroupsInput{Filters: filter("group-id", id)})
	return allPages(ctx, c, "ec2:DescribeSecurityGroups", pages, func(o *ec2.DescribeSecurityGroupsOutput) []ec2types.SecurityGroup {
		return o.SecurityGroups
	})
}

func (c *awsClient) DescribeInstances(ctx context.Context, id string) input.Fact[[]ec2types.Reservation] {
	return c.describeInstances(ctx, filter("instance-id", id))
}

func (c *awsClient) DescribeTaggedInstances(ctx context.Context, tagKeys ...string) input.Fact[[]ec2types.Reservation] {
	return c.describeInstances(ctx, filter("tag-key", tagKeys...))
}

// describeInstances asks for managed instances too, because an account may hide Auto Mode's from lists.
func (c *awsClient) describeInstances(ctx context.Context, filters []ec2types.Filter) input.Fact[[]ec2types.Reservation] {
	pages := ec2.NewDescribeInstancesPaginator(c.EC2, &ec2.DescribeInstancesInput{Filters: filters, IncludeManagedResources: new(true)})
	return allPages(ctx, c, "ec2:DescribeInstances", pages, func(o *ec2.DescribeInstancesOutput) []ec2types.Reservation {
		return o.Reservations
	})
}

func (c *awsClient) DescribeInstanceUserData(ctx context.Context, id string) input.Fact[*string] {
	out, err := c.EC2.DescribeInstanceAttribute(ctx, &ec2.DescribeInstanceAttributeInput{
		InstanceId: &id,
		Attribute:  ec2types.InstanceAttributeNameUserData,
	})
	return result(c, "ec2:DescribeInstanceAttribute", out, err, func(o *ec2.DescribeInstanceAttributeOutput) *string {
		return cmp.Or(o.UserData, &ec2types.AttributeValue{}).Value
	})
}

var templateID = regexp.MustCompile(`^lt-[0-9a-f]+$`)

func (c *awsClient) DescribeLaunchTemplateVersions(ctx context.Context, id, version string) input.Fact[[]ec2types.LaunchTemplateVersion] {
	request := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: &id, Versions: []string{version}}
	if !templateID.MatchString(id) {
		request.LaunchTemplateId, request.LaunchTemplateName = nil, &id
	}
	pages := ec2.NewDescribeLaunchTemplateVersionsPaginator(c.EC2, request)
	return allPages(ctx, c, "ec2:DescribeLaunchTemplateVersions", pages,
		func(o *ec2.DescribeLaunchTemplateVersionsOutput) []ec2types.LaunchTemplateVersion {
			return o.LaunchTemplateVersions
		})
}

func (c *awsClient) DescribeImages(ctx context.Context, id string) input.Fact[[]ec2types.Image] {
	pages := ec2.NewDescribeImagesPaginator(c.EC2, &ec2.DescribeImagesInput{Filters: filter("image-id", id), IncludeDeprecated: new(true)})
	return allPages(ctx, c, "ec2:DescribeImages", pages, func(o *ec2.DescribeImagesOutput) []ec2types.Image { return o.Images })
}

func (c *awsClient) DescribeVpcs(ctx context.Context, id string) input.Fact[[]ec2types.Vpc] {
	pages := ec2.NewDescribeVpcsPaginator(c.EC2, &ec2.DescribeVpcsInput{Filters: inVPC(id)})
	return allPages(ctx, c, "ec2:DescribeVpcs", pages, func(o *ec2.DescribeVpcsOutput) []ec2types.Vpc {
		return o.Vpcs
	})
}

func (c *awsClient) DescribeDhcpOptions(ctx context.Context, id string) input.Fact[[]ec2types.DhcpOptions] {
	pages := ec2.NewDescribeDhcpOptionsPaginator(c.EC2, &ec2.DescribeDhcpOptionsInput{DhcpOptionsIds: []string{id}})
	return allPages(ctx, c, "ec2:DescribeDhcpOptions", pages, func(o *ec2.DescribeDhcpOptionsOutput) []ec2types.DhcpOptions {
		return o.DhcpOptions
	})
}

func (c *awsClient) DescribeNetworkAcls(ctx context.Context, vpc string) input.Fact[[]ec2types.NetworkAcl] {
	pages := ec2.NewDescribeNetworkAclsPaginator(c.EC2, &ec2.DescribeNetworkAclsInput{Filters: inVPC(vpc)})
	return allPages(ctx, c, "ec2:DescribeNetworkAcls", pages, func(o *ec2.DescribeNetworkAclsOutput) []ec2types.NetworkAcl {
		return o.NetworkAcls
	})
}

func (c *awsClient) DescribeInternetGateways(ctx context.Context) input.Fact[[]ec2types.InternetGateway] {
	pages := ec2.NewDescribeInternetGatewaysPaginator(c.EC2, &ec2.DescribeInternetGatewaysInput{})
	return allPages(ctx, c, "ec2:DescribeInternetGateways", pages, func(o *ec2.DescribeInternetGatewaysOutput) []ec2types.InternetGateway {
		return o.InternetGateways
	})
}

func (c *awsClient) DescribeInstanceTypes(ctx context.Context, names []string) input.Fact[[]ec2types.InstanceTypeInfo] {
	pages := ec2.NewDescribeInstanceTypesPaginator(c.EC2, &ec2.DescribeInstanceTypesInput{Filters: filter("instance-type", names...)})
	return allPages(ctx, c, "ec2:DescribeInstanceTypes", pages, func(o *ec2.DescribeInstanceTypesOutput) []ec2types.InstanceTypeInfo {
		return o.InstanceTypes
	})
}

func (c *awsClient) DescribeInstanceTypeOfferings(ctx context.Context, names []string) input.Fact[[]ec2types.InstanceTypeOffering] {
	pages := ec2.NewDescribeInstanceTypeOfferingsPaginator(c.EC2, &ec2.DescribeInstanceTypeOfferingsInput{
		LocationType: ec2types.LocationTypeAvailabilityZone,
		Filters:      filter("instance-type", names...),
	})
	return allPages(ctx, c, "ec2:DescribeInstanceTypeOfferings", pages,
		func(o *ec2.DescribeInstanceTypeOfferingsOutput) []ec2types.InstanceTypeOffering {
			return o.InstanceTypeOfferings
		})
}

func (c *awsClient) DescribeRunningInstances(ctx context.Context) input.Fact[[]ec2types.Reservation] {
	return c.describeInstances(ctx, filter("instance-state-name", "pending", "running"))
}

func (c *awsClient) DescribeAvailabilityZones(ctx context.Context) input.Fact[[]ec2types.AvailabilityZone] {
	out, err := c.EC2.DescribeAvailabilityZones(ctx, &ec2.DescribeAvailabilityZonesInput{})
	return result(c, "ec2:DescribeAvailabilityZones", out, err, func(o *ec2.DescribeAvailabilityZonesOutput) []ec2types.AvailabilityZone {
		return o.AvailabilityZones
	})
}

func (c *awsClient) DescribeAddresses(ctx context.Context) input.Fact[[]ec2types.Address] {
	out, err := c.EC2.DescribeAddresses(ctx, &ec2.DescribeAddressesInput{})
	return result(c, "ec2:DescribeAddresses", out, err, func(o *ec2.DescribeAddressesOutput) []ec2types.Address { return o.Addresses })
}

func (c *awsClient) GetEbsEncryptionByDefault(ctx context.Context) input.Fact[bool] {
	out, err := c.EC2.GetEbsEncryptionByDefault(ctx, &ec2.GetEbsEncryptionByDefaultInput{})
	return result(c, "ec2:GetEbsEncryptionByDefault", out, err, func(o *ec2.GetEbsEncryptionByDefaultOutput) bool {
		return aws.ToBool(o.EbsEncryptionByDefault)
	})
}

func (c *awsClient) GetEbsDefaultKmsKeyID(ctx context.Context) input.Fact[string] {
	out, err := c.EC2.GetEbsDefaultKmsKeyId(ctx, &ec2.GetEbsDefaultKmsKeyIdInput{})
	return result(c, "ec2:GetEbsDefaultKmsKeyId", out, err, func(o *ec2.GetEbsDefaultKmsKeyIdOutput) string {
		return aws.ToString(o.KmsKeyId)
	})
}
