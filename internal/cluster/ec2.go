package cluster

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// EC2 has those operations of ec2.Client that we call. It holds them as functions, because a client that an interface can reach
// makes the linker keep all of its 800 operations, which is a third of the program.
type EC2 struct {
	Options func() ec2.Options

	describeAddresses              ec2Operation[ec2.DescribeAddressesInput, ec2.DescribeAddressesOutput]
	describeAvailabilityZones      ec2Operation[ec2.DescribeAvailabilityZonesInput, ec2.DescribeAvailabilityZonesOutput]
	describeDhcpOptions            ec2Operation[ec2.DescribeDhcpOptionsInput, ec2.DescribeDhcpOptionsOutput]
	describeImages                 ec2Operation[ec2.DescribeImagesInput, ec2.DescribeImagesOutput]
	describeInstanceAttribute      ec2Operation[ec2.DescribeInstanceAttributeInput, ec2.DescribeInstanceAttributeOutput]
	describeInstanceTypeOfferings  ec2Operation[ec2.DescribeInstanceTypeOfferingsInput, ec2.DescribeInstanceTypeOfferingsOutput]
	describeInstanceTypes          ec2Operation[ec2.DescribeInstanceTypesInput, ec2.DescribeInstanceTypesOutput]
	describeInstances              ec2Operation[ec2.DescribeInstancesInput, ec2.DescribeInstancesOutput]
	describeInternetGateways       ec2Operation[ec2.DescribeInternetGatewaysInput, ec2.DescribeInternetGatewaysOutput]
	describeLaunchTemplateVersions ec2Operation[ec2.DescribeLaunchTemplateVersionsInput, ec2.DescribeLaunchTemplateVersionsOutput]
	describeNatGateways            ec2Operation[ec2.DescribeNatGatewaysInput, ec2.DescribeNatGatewaysOutput]
	describeNetworkAcls            ec2Operation[ec2.DescribeNetworkAclsInput, ec2.DescribeNetworkAclsOutput]
	describeNetworkInterfaces      ec2Operation[ec2.DescribeNetworkInterfacesInput, ec2.DescribeNetworkInterfacesOutput]
	describeRouteTables            ec2Operation[ec2.DescribeRouteTablesInput, ec2.DescribeRouteTablesOutput]
	describeSecurityGroups         ec2Operation[ec2.DescribeSecurityGroupsInput, ec2.DescribeSecurityGroupsOutput]
	describeSubnets                ec2Operation[ec2.DescribeSubnetsInput, ec2.DescribeSubnetsOutput]
	describeVolumes                ec2Operation[ec2.DescribeVolumesInput, ec2.DescribeVolumesOutput]
	describeVpcAttribute           ec2Operation[ec2.DescribeVpcAttributeInput, ec2.DescribeVpcAttributeOutput]
	describeVpcEndpoints           ec2Operation[ec2.DescribeVpcEndpointsInput, ec2.DescribeVpcEndpointsOutput]
	describeVpcs                   ec2Operation[ec2.DescribeVpcsInput, ec2.DescribeVpcsOutput]
	getEbsDefaultKmsKeyId          ec2Operation[ec2.GetEbsDefaultKmsKeyIdInput, ec2.GetEbsDefaultKmsKeyIdOutput]
	getEbsEncryptionByDefault      ec2Operation[ec2.GetEbsEncryptionByDefaultInput, ec2.GetEbsEncryptionByDefaultOutput]
}

type ec2Option = func(*ec2.Options)

type ec2Operation[Input, Output any] = operation[Input, Output, ec2.Options]

// NewEC2 takes the operations from a client.
func NewEC2(client *ec2.Client) *EC2 {
	return &EC2{
		Options: client.Options,

		describeAddresses:              client.DescribeAddresses,
		describeAvailabilityZones:      client.DescribeAvailabilityZones,
		describeDhcpOptions:            client.DescribeDhcpOptions,
		describeImages:                 client.DescribeImages,
		describeInstanceAttribute:      client.DescribeInstanceAttribute,
		describeInstanceTypeOfferings:  client.DescribeInstanceTypeOfferings,
		describeInstanceTypes:          client.DescribeInstanceTypes,
		describeInstances:              client.DescribeInstances,
		describeInternetGateways:       client.DescribeInternetGateways,
		describeLaunchTemplateVersions: client.DescribeLaunchTemplateVersions,
		describeNatGateways:            client.DescribeNatGateways,
		describeNetworkAcls:            client.DescribeNetworkAcls,
		describeNetworkInterfaces:      client.DescribeNetworkInterfaces,
		describeRouteTables:            client.DescribeRouteTables,
		describeSecurityGroups:         client.DescribeSecurityGroups,
		describeSubnets:                client.DescribeSubnets,
		describeVolumes:                client.DescribeVolumes,
		describeVpcAttribute:           client.DescribeVpcAttribute,
		describeVpcEndpoints:           client.DescribeVpcEndpoints,
		describeVpcs:                   client.DescribeVpcs,
		getEbsDefaultKmsKeyId:          client.GetEbsDefaultKmsKeyId,
		getEbsEncryptionByDefault:      client.GetEbsEncryptionByDefault,
	}
}

// DescribeAddresses calls that operation.
func (c *EC2) DescribeAddresses(
	ctx context.Context, in *ec2.DescribeAddressesInput, options ...ec2Option,
) (*ec2.DescribeAddressesOutput, error) {
	return c.describeAddresses(ctx, in, options...)
}

// DescribeAvailabilityZones calls that operation.
func (c *EC2) DescribeAvailabilityZones(
	ctx context.Context, in *ec2.DescribeAvailabilityZonesInput, options ...ec2Option,
) (*ec2.DescribeAvailabilityZonesOutput, error) {
	return c.describeAvailabilityZones(ctx, in, options...)
}

// DescribeDhcpOptions calls that operation.
func (c *EC2) DescribeDhcpOptions(
	ctx context.Context, in *ec2.DescribeDhcpOptionsInput, options ...ec2Option,
) (*ec2.DescribeDhcpOptionsOutput, error) {
	return c.describeDhcpOptions(ctx, in, options...)
}

// DescribeImages calls that operation.
func (c *EC2) DescribeImages(ctx context.Context, in *ec2.DescribeImagesInput, options ...ec2Option) (*ec2.DescribeImagesOutput, error) {
	return c.describeImages(ctx, in, options...)
}

// DescribeInstanceAttribute calls that operation.
func (c *EC2) DescribeInstanceAttribute(
	ctx context.Context, in *ec2.DescribeInstanceAttributeInput, options ...ec2Option,
) (*ec2.DescribeInstanceAttributeOutput, error) {
	return c.describeInstanceAttribute(ctx, in, options...)
}

// DescribeInstanceTypeOfferings calls that operation.
func (c *EC2) DescribeInstanceTypeOfferings(
	ctx context.Context, in *ec2.DescribeInstanceTypeOfferingsInput, options ...ec2Option,
) (*ec2.DescribeInstanceTypeOfferingsOutput, error) {
	return c.describeInstanceTypeOfferings(ctx, in, options...)
}

// DescribeInstanceTypes calls that operation.
func (c *EC2) DescribeInstanceTypes(
	ctx context.Context, in *ec2.DescribeInstanceTypesInput, options ...ec2Option,
) (*ec2.DescribeInstanceTypesOutput, error) {
	return c.describeInstanceTypes(ctx, in, options...)
}

// DescribeInstances calls that operation.
func (c *EC2) DescribeInstances(
	ctx context.Context, in *ec2.DescribeInstancesInput, options ...ec2Option,
) (*ec2.DescribeInstancesOutput, error) {
	return c.describeInstances(ctx, in, options...)
}

// DescribeInternetGateways calls that operation.
func (c *EC2) DescribeInternetGateways(
	ctx context.Context, in *ec2.DescribeInternetGatewaysInput, options ...ec2Option,
) (*ec2.DescribeInternetGatewaysOutput, error) {
	return c.describeInternetGateways(ctx, in, options...)
}

// DescribeLaunchTemplateVersions calls that operation.
func (c *EC2) DescribeLaunchTemplateVersions(
	ctx context.Context, in *ec2.DescribeLaunchTemplateVersionsInput, options ...ec2Option,
) (*ec2.DescribeLaunchTemplateVersionsOutput, error) {
	return c.describeLaunchTemplateVersions(ctx, in, options...)
}

// DescribeNatGateways calls that operation.
func (c *EC2) DescribeNatGateways(
	ctx context.Context, in *ec2.DescribeNatGatewaysInput, options ...ec2Option,
) (*ec2.DescribeNatGatewaysOutput, error) {
	return c.describeNatGateways(ctx, in, options...)
}

// DescribeNetworkAcls calls that operation.
func (c *EC2) DescribeNetworkAcls(
	ctx context.Context, in *ec2.DescribeNetworkAclsInput, options ...ec2Option,
) (*ec2.DescribeNetworkAclsOutput, error) {
	return c.describeNetworkAcls(ctx, in, options...)
}

// DescribeNetworkInterfaces calls that operation.
func (c *EC2) DescribeNetworkInterfaces(
	ctx context.Context, in *ec2.DescribeNetworkInterfacesInput, options ...ec2Option,
) (*ec2.DescribeNetworkInterfacesOutput, error) {
	return c.describeNetworkInterfaces(ctx, in, options...)
}

// DescribeRouteTables calls that operation.
func (c *EC2) DescribeRouteTables(
	ctx context.Context, in *ec2.DescribeRouteTablesInput, options ...ec2Option,
) (*ec2.DescribeRouteTablesOutput, error) {
	return c.describeRouteTables(ctx, in, options...)
}

// DescribeSecurityGroups calls that operation.
func (c *EC2) DescribeSecurityGroups(
	ctx context.Context, in *ec2.DescribeSecurityGroupsInput, options ...ec2Option,
) (*ec2.DescribeSecurityGroupsOutput, error) {
	return c.describeSecurityGroups(ctx, in, options...)
}

// DescribeSubnets calls that operation.
func (c *EC2) DescribeSubnets(ctx context.Context, in *ec2.DescribeSubnetsInput, options ...ec2Option) (*ec2.DescribeSubnetsOutput, error) {
	return c.describeSubnets(ctx, in, options...)
}

// DescribeVolumes calls that operation.
func (c *EC2) DescribeVolumes(
	ctx context.Context, in *ec2.DescribeVolumesInput, options ...ec2Option,
) (*ec2.DescribeVolumesOutput, error) {
	return c.describeVolumes(ctx, in, options...)
}

// DescribeVpcAttribute calls that operation.
func (c *EC2) DescribeVpcAttribute(
	ctx context.Context, in *ec2.DescribeVpcAttributeInput, options ...ec2Option,
) (*ec2.DescribeVpcAttributeOutput, error) {
	return c.describeVpcAttribute(ctx, in, options...)
}

// DescribeVpcEndpoints calls that operation.
func (c *EC2) DescribeVpcEndpoints(
	ctx context.Context, in *ec2.DescribeVpcEndpointsInput, options ...ec2Option,
) (*ec2.DescribeVpcEndpointsOutput, error) {
	return c.describeVpcEndpoints(ctx, in, options...)
}

// DescribeVpcs calls that operation.
func (c *EC2) DescribeVpcs(ctx context.Context, in *ec2.DescribeVpcsInput, options ...ec2Option) (*ec2.DescribeVpcsOutput, error) {
	return c.describeVpcs(ctx, in, options...)
}

// GetEbsDefaultKmsKeyId calls that operation.
func (c *EC2) GetEbsDefaultKmsKeyId(
	ctx context.Context, in *ec2.GetEbsDefaultKmsKeyIdInput, options ...ec2Option,
) (*ec2.GetEbsDefaultKmsKeyIdOutput, error) {
	return c.getEbsDefaultKmsKeyId(ctx, in, options...)
}

// GetEbsEncryptionByDefault calls that operation.
func (c *EC2) GetEbsEncryptionByDefault(
	ctx context.Context, in *ec2.GetEbsEncryptionByDefaultInput, options ...ec2Option,
) (*ec2.GetEbsEncryptionByDefaultOutput, error) {
	return c.getEbsEncryptionByDefault(ctx, in, options...)
}
