package cloud

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/kms"
)

func adminConfig() aws.Config {
	return aws.Config{
		Region: Region, BaseEndpoint: new("http://" + motoAddress), HTTPClient: &http.Client{Transport: moto{}},
		Credentials: credentials.NewStaticCredentialsProvider("lab", "lab", ""),
	}
}

// EC2 is the lab's own client for Account, which all labs of a process share.
// Its calls are not recorded, and get no injected faults.
func EC2() *ec2.Client { return ec2.NewFromConfig(adminConfig()) }

// IAM is the lab's own client, like EC2.
func IAM() *iam.Client { return iam.NewFromConfig(adminConfig()) }

// KMS is the lab's own client, like EC2.
func KMS() *kms.Client { return kms.NewFromConfig(adminConfig()) }

// Logs is the lab's own client, like EC2.
func Logs() *cloudwatchlogs.Client { return cloudwatchlogs.NewFromConfig(adminConfig()) }

// EKSPrincipal is the service that a cluster's role must trust.
const EKSPrincipal = "eks.amazonaws.com"

// FargatePrincipal is the service that a pod execution role must trust.
const FargatePrincipal = "eks-fargate-pods.amazonaws.com"

// PodExecutionPolicy is the managed policy of a pod execution role.
const PodExecutionPolicy = "arn:aws:iam::aws:policy/AmazonEKSFargatePodExecutionRolePolicy"

// TrustPolicy lets a service assume a role.
func TrustPolicy(service string) string {
	return fmt.Sprintf(`{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":{"Service":%q},"Action":"sts:AssumeRole"}]}`,
		service)
}

// RoleName is the last part of a role's ARN.
func RoleName(arn string) string { return arn[strings.LastIndex(arn, "/")+1:] }

func unique(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:8]) }

// NewRole creates a role with a unique name that trusts service, attaches the
// managed policies, and returns its ARN.
func NewRole(ctx context.Context, service string, policies ...string) (string, error) {
	return NewRoleTrusting(ctx, "pods", TrustPolicy(service), policies...)
}

// NewRoleTrusting is NewRole with the start of the name, and the whole trust policy.
func NewRoleTrusting(ctx context.Context, prefix, trust string, policies ...string) (string, error) {
	client, name := IAM(), unique(prefix)
	role, err := client.CreateRole(ctx, &iam.CreateRoleInput{RoleName: &name, AssumeRolePolicyDocument: &trust})
	if err != nil {
		return "", fmt.Errorf("create role: %w", err)
	}
	for _, policy := range policies {
		if _, err := client.AttachRolePolicy(ctx, &iam.AttachRolePolicyInput{RoleName: &name, PolicyArn: &policy}); err != nil {
			return "", fmt.Errorf("attach %s: %w", policy, err)
		}
	}
	return *role.Role.Arn, nil
}

// VPC is 10.0.0.0/16 with DNS on. Its two private subnets share a route table
// that leads to a NAT gateway in the public one. The main route table is local.
type VPC struct {
	ID                                  string
	PrivateSubnets                      []string
	PublicSubnet                        string
	PrivateRouteTable, PublicRouteTable string
	InternetGateway, NATGateway         string
}

// Anywhere is the default route's destination.
const Anywhere = "0.0.0.0/0"

// NewVPC creates a VPC.
func NewVPC(ctx context.Context) (VPC, error) {
	var v VPC
	if err := v.create(ctx, EC2()); err != nil {
		return VPC{}, fmt.Errorf("create VPC: %w", err)
	}
	return v, nil
}

func (v *VPC) create(ctx context.Context, client *ec2.Client) error {
	vpc, err := client.CreateVpc(ctx, &ec2.CreateVpcInput{CidrBlock: new("10.0.0.0/16")})
	if err != nil {
		return err
	}
	v.ID = *vpc.Vpc.VpcId
	if _, err := client.ModifyVpcAttribute(ctx, &ec2.ModifyVpcAttributeInput{
		VpcId: &v.ID, EnableDnsHostnames: &ec2types.AttributeBooleanValue{Value: new(true)},
	}); err != nil {
		return err
	}
	gateway, err := client.CreateInternetGateway(ctx, &ec2.CreateInternetGatewayInput{})
	if err != nil {
		return err
	}
	v.InternetGateway = *gateway.InternetGateway.InternetGatewayId
	if _, err := client.AttachInternetGateway(ctx, &ec2.AttachInternetGatewayInput{
		VpcId: &v.ID, InternetGatewayId: &v.InternetGateway,
	}); err != nil {
		return err
	}
	if v.PublicRouteTable, err = v.newRouteTable(ctx, &ec2.CreateRouteInput{GatewayId: &v.InternetGateway}); err != nil {
		return err
	}
	if v.PublicSubnet, err = v.NewSubnet(ctx, "10.0.0.0/24", "a", v.PublicRouteTable); err != nil {
		return err
	}
	nat, err := client.CreateNatGateway(ctx, &ec2.CreateNatGatewayInput{SubnetId: &v.PublicSubnet})
	if err != nil {
		return err
	}
	v.NATGateway = *nat.NatGateway.NatGatewayId
	if v.PrivateRouteTable, err = v.newRouteTable(ctx, &ec2.CreateRouteInput{NatGatewayId: &v.NATGateway}); err != nil {
		return err
	}
	for i, zone := range []string{"a", "b"} {
		subnet, err := v.NewSubnet(ctx, fmt.Sprintf("10.0.%d.0/24", i+1), zone, v.PrivateRouteTable)
		if err != nil {
			return err
		}
		v.PrivateSubnets = append(v.PrivateSubnets, subnet)
	}
	return nil
}

func (v *VPC) newRouteTable(ctx context.Context, route *ec2.CreateRouteInput) (string, error) {
	table, err := EC2().CreateRouteTable(ctx, &ec2.CreateRouteTableInput{VpcId: &v.ID})
	if err != nil {
		return "", err
	}
	route.RouteTableId, route.DestinationCidrBlock = table.RouteTable.RouteTableId, new(Anywhere)
	_, err = EC2().CreateRoute(ctx, route)
	return *route.RouteTableId, err
}

// NewSubnet adds a subnet in zone "a", "b" or "c". With no routeTable it uses
// the main one.
func (v *VPC) NewSubnet(ctx context.Context, cidr, zone, routeTable string) (string, error) {
	subnet, err := EC2().CreateSubnet(ctx, &ec2.CreateSubnetInput{VpcId: &v.ID, CidrBlock: &cidr, AvailabilityZone: new(Region + zone)})
	if err != nil {
		return "", fmt.Errorf("create subnet %s: %w", cidr, err)
	}
	if routeTable != "" {
		_, err = EC2().AssociateRouteTable(ctx, &ec2.AssociateRouteTableInput{RouteTableId: &routeTable, SubnetId: subnet.Subnet.SubnetId})
	}
	return *subnet.Subnet.SubnetId, err
}
