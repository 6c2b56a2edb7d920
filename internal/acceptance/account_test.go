package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/cloud"
	"terraform-provider-preflight/internal/lab/eks"
	"terraform-provider-preflight/internal/lab/scenario"
)

// routedSubnet makes a subnet with a route table of its own, and returns both ids.
func routedSubnet(t *testing.T, vpc cloud.VPC, cidr string, routes ...ec2.CreateRouteInput) (subnet, table string) {
	t.Helper()
	created, err := cloud.EC2().CreateRouteTable(t.Context(), &ec2.CreateRouteTableInput{VpcId: &vpc.ID})
	must(t, err)
	table = *created.RouteTable.RouteTableId
	for _, route := range routes {
		route.RouteTableId = &table
		_, err = cloud.EC2().CreateRoute(t.Context(), &route)
		must(t, err)
	}
	subnet, err = vpc.NewSubnet(t.Context(), cidr, "a", table)
	must(t, err)
	return subnet, table
}

// endpointSubnet makes a subnet in the VPC whose only way out is endpoints for ECR and S3.
func endpointSubnet(t *testing.T, vpc cloud.VPC, privateDNS bool) string {
	t.Helper()
	subnet, table := routedSubnet(t, vpc, "10.0.210.0/24")
	for _, service := range []string{"ecr.api", "ecr.dkr", "s3"} {
		in := &ec2.CreateVpcEndpointInput{VpcId: &vpc.ID, ServiceName: new("com.amazonaws." + cloud.Region + "." + service)}
		if service == "s3" {
			in.VpcEndpointType, in.RouteTableIds = ec2types.VpcEndpointTypeGateway, []string{table}
		} else {
			in.VpcEndpointType, in.SubnetIds, in.PrivateDnsEnabled = ec2types.VpcEndpointTypeInterface, []string{subnet}, &privateDNS
		}
		_, err := cloud.EC2().CreateVpcEndpoint(t.Context(), in)
		must(t, err)
	}
	return subnet
}

func roleTrustingBy(t *testing.T, operator, clusterName string) string {
	t.Helper()
	arn, err := cloud.NewRole(t.Context(), cloud.FargatePrincipal, cloud.PodExecutionPolicy)
	must(t, err)
	policy := fmt.Sprintf(`{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"sts:AssumeRole","Principal":{"Service":%q},
		"Condition":{%q:{"aws:SourceArn":"arn:aws:eks:%s:%s:fargateprofile/%s/*"}}}]}`,
		cloud.FargatePrincipal, operator, cloud.Region, cloud.Account, clusterName)
	_, err = cloud.IAM().UpdateAssumeRolePolicy(t.Context(), &iam.UpdateAssumeRolePolicyInput{
		RoleName: new(cloud.RoleName(arn)), PolicyDocument: &policy,
	})
	must(t, err)
	return arn
}

// prerequisitesCase is one data source. Its cause is "" if it is healthy.
type prerequisitesCase struct{ name, subnet, role, cluster, cause, says string }

func prerequisitesStep(l *lab.Lab, before func(), cases ...prerequisitesCase) resource.TestStep {
	step := resource.TestStep{PreConfig: before, Config: l.User.Provider()}
	var reports []resource.TestCheckFunc
	for _, c := range cases {
		cluster, status := "null", "healthy"
		if c.cluster != "" {
			cluster = fmt.Sprintf("%q", c.cluster)
		}
		if c.cause != "" {
			status = "unhealthy"
		}
		step.Config += fmt.Sprintf(
			"data \"preflight_fargate_prerequisites\" %q {\nsubnet_ids = [%q]\npod_execution_role_arn = %q\ncluster_name = %s\n}\n",
			c.name, c.subnet, c.role, cluster)
		address := "data.preflight_fargate_prerequisites." + c.name
		step.ConfigStateChecks = append(step.ConfigStateChecks, diagnosed(address, status, strings.Fields(c.cause)...)...)
		reports = append(reports, resource.TestMatchResourceAttr(address, "report", phrase(c.says)))
	}
	step.Check = resource.ComposeAggregateTestCheckFunc(reports...)
	return step
}

func TestFargatePrerequisitesFollowRoutes(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), cloud.EC2()
	l := lab.Start(t, lab.Options{EKS: true, NoDNS: true})
	other, err := cloud.NewVPC(ctx)
	must(t, err)
	transit, err := client.CreateTransitGateway(ctx, &ec2.CreateTransitGatewayInput{})
	must(t, err)
	list, err := client.CreateManagedPrefixList(ctx, &ec2.CreateManagedPrefixListInput{
		PrefixListName: new("aws"), AddressFamily: new("IPv4"), MaxEntries: new(int32(1)),
	})
	must(t, err)
	egressOnly, err := client.CreateEgressOnlyInternetGateway(ctx, &ec2.CreateEgressOnlyInternetGatewayInput{VpcId: &other.ID})
	must(t, err)
	address, err := client.AllocateAddress(ctx, &ec2.AllocateAddressInput{Domain: ec2types.DomainTypeVpc})
	must(t, err)
	nat, err := client.CreateNatGateway(ctx, &ec2.CreateNatGatewayInput{SubnetId: &l.VPC.PublicSubnet, AllocationId: address.AllocationId})
	must(t, err)

	hub, _ := routedSubnet(t, other, "10.0.201.0/24",
		ec2.CreateRouteInput{DestinationCidrBlock: new("10.0.0.0/8"), TransitGatewayId: transit.TransitGateway.TransitGatewayId})
	listed, _ := routedSubnet(t, other, "10.0.202.0/24",
		ec2.CreateRouteInput{DestinationPrefixListId: list.PrefixList.PrefixListId, NatGatewayId: &other.NATGateway})
	ipv6, _ := routedSubnet(t, other, "10.0.203.0/24", ec2.CreateRouteInput{
		DestinationIpv6CidrBlock:    new("::/0"),
		EgressOnlyInternetGatewayId: egressOnly.EgressOnlyInternetGateway.EgressOnlyInternetGatewayId,
	})
	behindNAT, _ := routedSubnet(t, l.VPC, "10.0.204.0/24",
		ec2.CreateRouteInput{DestinationCidrBlock: new(cloud.Anywhere), NatGatewayId: nat.NatGateway.NatGatewayId})
	endpoints := endpointSubnet(t, l.VPC, true)
	publicOnly := func(cidr string) func() {
		return func() {
			l.EKS.EditCluster(func(c *eks.Cluster) { c.VPC.PrivateAccess, c.VPC.PublicAccessCIDRs = false, []string{cidr} })
		}
	}

	const noEgress = "fargate_subnet_no_egress"
	role, name := l.RoleARN, l.ClusterName
	runSteps(t,
		prerequisitesStep(l, nil,
			prerequisitesCase{"hub", hub, role, "", "", "Not confirmed"},
			prerequisitesCase{"prefix_list", listed, role, "", "", "Not confirmed"},
			prerequisitesCase{"ipv6", ipv6, role, "", noEgress, "only for IPv6"},
			prerequisitesCase{"no_private_dns", endpointSubnet(t, other, false), role, "", noEgress, "Private DNS is off"},
			prerequisitesCase{"endpoints", endpoints, role, name, "", ""},
			prerequisitesCase{"string_equals", behindNAT, roleTrustingBy(t, "StringEquals", name), "", "fargate_role_invalid", "ArnLike"},
			prerequisitesCase{"arn_equals", behindNAT, roleTrustingBy(t, "ArnEquals", name), name, "", ""}),
		prerequisitesStep(l, publicOnly("198.51.100.0/24"),
			prerequisitesCase{"endpoints", endpoints, role, name, noEgress, "cannot reach the API server"},
			prerequisitesCase{"nat", behindNAT, role, name, noEgress, *address.PublicIp + "/32"}),
		prerequisitesStep(l, publicOnly(*address.PublicIp+"/32"), prerequisitesCase{"nat", behindNAT, role, name, "", ""}))
}

func TestFargatePrerequisitesDependOnARouteOfTheSameApply(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, lab.Options{EKS: true, NoDNS: true})
	subnet, table := routedSubnet(t, l.VPC, "10.0.201.0/24")
	config := func(dependsOn string) string {
		return l.User.Provider() + fmt.Sprintf(`
provider "aws" {
%s}
resource "aws_route" "nat" {
  route_table_id         = %q
  destination_cidr_block = "0.0.0.0/0"
  nat_gateway_id         = %q
}
data "preflight_fargate_prerequisites" "this" {
  subnet_ids             = [%q]
  pod_execution_role_arn = %q
  depends_on             = [%s]
  lifecycle {
    postcondition {
      condition     = self.healthy
      error_message = self.report
    }
  }
}`, l.User.AWSArguments(), table, l.VPC.NATGateway, subnet, l.RoleARN, dependsOn)
	}
	m := newModule(t, config(""))
	m.fails("apply", "fargate_subnet_no_egress", "add depends_on = [aws_route.NAME")
	m.configure(config("aws_route.nat"))
	says(t, m.apply(), "will be read during apply", "1 added")
}

func TestFargatePrerequisitesOutlastThrottledSTS(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, lab.Options{EKS: true, NoDNS: true})
	m := newModule(t, fmt.Sprintf(`
provider "preflight" {
%s
  assume_role { role_arn = "arn:aws:iam::%s:role/ci" }
}
data "preflight_fargate_prerequisites" "this" {
  subnet_ids             = [%q]
  pod_execution_role_arn = %q
}
output "status" { value = data.preflight_fargate_prerequisites.this.status }
output "report" { value = data.preflight_fargate_prerequisites.this.report }
`, l.User.AWSArguments(), cloud.Account, l.VPC.PrivateSubnets[0], l.RoleARN))
	l.AWS.Inject(cloud.Fault{Action: "sts:AssumeRole", Kind: cloud.Throttle, Times: 8})
	says(t, m.plan(true), `status = "healthy"`)
	l.AWS.Inject(cloud.Fault{Action: "sts:AssumeRole", Kind: cloud.ServerError})
	says(t, m.plan(true), `status = "unknown"`, "STS is throttling or failing")
}

func TestDNSCheckAloneSeesFargateBesideAutoMode(t *testing.T) {
	t.Parallel()
	l := scenario.Start(t, "healthy-auto-mode")
	const address = "data.preflight_diagnosis.dns"
	config := l.User.Provider() +
		fmt.Sprintf("data \"preflight_diagnosis\" \"dns\" {\ncluster_name = %q\nchecks = [\"dns\"]\n}\n", l.ClusterName)
	profile := eks.Profile{Name: "apps", RoleARN: l.RoleARN, Subnets: l.VPC.PrivateSubnets, Selectors: []eks.Selector{{Namespace: "apps"}}}
	runSteps(t,
		resource.TestStep{Config: config, ConfigStateChecks: diagnosed(address, "healthy")},
		resource.TestStep{
			PreConfig: func() { must(t, l.EKS.AddProfile(t.Context(), profile, 0)) },
			Config:    config, ConfigStateChecks: diagnosed(address, "unhealthy", "dns_missing"),
		})
}

func TestFargatePrerequisitesFollowIPv6Routes(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), cloud.EC2()
	l := lab.Start(t, lab.Options{EKS: true, NoDNS: true})
	l.EKS.EditCluster(func(c *eks.Cluster) { c.Network.IPFamily = "ipv6" })
	egressOnly, err := client.CreateEgressOnlyInternetGateway(ctx, &ec2.CreateEgressOnlyInternetGatewayInput{VpcId: &l.VPC.ID})
	must(t, err)
	overIPv4 := ec2.CreateRouteInput{DestinationCidrBlock: new(cloud.Anywhere), NatGatewayId: &l.VPC.NATGateway}
	overIPv6 := ec2.CreateRouteInput{
		DestinationIpv6CidrBlock:    new("::/0"),
		EgressOnlyInternetGatewayId: egressOnly.EgressOnlyInternetGateway.EgressOnlyInternetGatewayId,
	}
	dualStack := func(number int, routes ...ec2.CreateRouteInput) string {
		subnet, _ := routedSubnet(t, l.VPC, fmt.Sprintf("10.0.%d.0/24", number), routes...)
		_, err := client.AssociateSubnetCidrBlock(ctx, &ec2.AssociateSubnetCidrBlockInput{
			SubnetId: &subnet, Ipv6CidrBlock: new(fmt.Sprintf("2001:db8:0:%d::/64", number)),
		})
		must(t, err)
		return subnet
	}
	ipv4Only, _ := routedSubnet(t, l.VPC, "10.0.203.0/24", overIPv4, overIPv6)

	role, name := l.RoleARN, l.ClusterName
	runSteps(t, prerequisitesStep(l, nil,
		prerequisitesCase{"both", dualStack(201, overIPv4, overIPv6), role, name, "", ""},
		prerequisitesCase{"no_ipv6_route", dualStack(202, overIPv4), role, name, "", "has no default route for IPv6"},
		prerequisitesCase{"no_ipv6_range", ipv4Only, role, name, "fargate_subnet_exhausted", "has no IPv6 range"}))
}
