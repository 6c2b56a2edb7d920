package eks

import (
	"context"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"

	"terraform-provider-preflight/internal/lab/cloud"
)

var (
	profileName       = regexp.MustCompile(`^[\pL0-9][\pL0-9_-]*$`)
	selectorNamespace = regexp.MustCompile(`^[a-z0-9*?-]+$`)
)

func validate(p *Profile) error {
	switch {
	case p.Name == "" || p.RoleARN == "":
		return invalidParameter("fargateProfileName and podExecutionRoleArn are required")
	case strings.HasPrefix(p.Name, "eks-"):
		return invalidParameter("The fargate profile name starts with the reserved prefix: 'eks-'.")
	case !profileName.MatchString(p.Name):
		return invalidParameter("The Fargate profile name parameter contains invalid characters.")
	case len(p.Name) > 100:
		return invalidParameter("The Fargate profile name parameter should not be greater than 100 characters.")
	case len(p.Selectors) == 0:
		return invalidParameter("Fargate Profile requires at least one selector.")
	case len(p.Selectors) > 5:
		return invalidParameter("Request contains more than 5 Selectors")
	case p.Tags != nil && tagProblem(p.Tags) != "":
		return invalidParameter("%s", tagProblem(p.Tags))
	}
	for _, selector := range p.Selectors {
		if selector.Namespace == "" {
			return invalidParameter("Fargate Profile must have at least one selector with at least one namespace value.")
		}
		if !selectorNamespace.MatchString(selector.Namespace) {
			return invalidParameter("The namespace provided is invalid.")
		}
		if len(selector.Labels) > 5 {
			return invalidParameter("Request contains Selector with more than 5 Label pairs")
		}
	}
	return nil
}

var errUntrusted = invalidParameter("Misconfigured PodExecutionRole Trust Policy; Please add the %s Service Principal",
	cloud.FargatePrincipal)

// checkAccount looks the profile's role and subnets up in moto.
func checkAccount(ctx context.Context, p *Profile, vpc string) error {
	trusted, err := trusts(ctx, p.RoleARN, cloud.FargatePrincipal)
	if err != nil {
		return err
	}
	if !trusted {
		return errUntrusted
	}
	inVPC := []ec2types.Filter{{Name: new("vpc-id"), Values: []string{vpc}}}
	subnets, err := cloud.EC2().DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{Filters: inVPC})
	if err != nil {
		return err
	}
	tables, err := cloud.EC2().DescribeRouteTables(ctx, &ec2.DescribeRouteTablesInput{Filters: inVPC})
	if err != nil {
		return err
	}
	for _, id := range p.Subnets {
		if !slices.ContainsFunc(subnets.Subnets, func(subnet ec2types.Subnet) bool { return *subnet.SubnetId == id }) {
			return invalidParameter("Subnet %s provided in Fargate Profile is not in the VPC of the cluster", id)
		}
		for _, route := range routesOf(id, tables.RouteTables) {
			if strings.HasPrefix(aws.ToString(route.GatewayId), "igw-") {
				return invalidParameter("Subnet %s provided in Fargate Profile is not a private subnet", id)
			}
		}
	}
	return nil
}

// reachECR reports whether every subnet has a default route or, failing that,
// the VPC has ECR's endpoint. Fargate may put a pod in any of them.
func reachECR(ctx context.Context, subnets []string, vpc string) (bool, error) {
	inVPC := []ec2types.Filter{{Name: new("vpc-id"), Values: []string{vpc}}}
	tables, err := cloud.EC2().DescribeRouteTables(ctx, &ec2.DescribeRouteTablesInput{Filters: inVPC})
	if err != nil {
		return false, err
	}
	isDefault := func(r ec2types.Route) bool { return aws.ToString(r.DestinationCidrBlock) == cloud.Anywhere }
	if !slices.ContainsFunc(subnets, func(id string) bool { return !slices.ContainsFunc(routesOf(id, tables.RouteTables), isDefault) }) {
		return true, nil
	}
	endpoints, err := cloud.EC2().DescribeVpcEndpoints(ctx, &ec2.DescribeVpcEndpointsInput{Filters: inVPC})
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(endpoints.VpcEndpoints, func(e ec2types.VpcEndpoint) bool {
		return strings.HasSuffix(*e.ServiceName, ".ecr.dkr")
	}), nil
}

func routesOf(subnet string, tables []ec2types.RouteTable) (routes []ec2types.Route) {
	for _, table := range tables {
		for _, association := range table.Associations {
			if aws.ToString(association.SubnetId) == subnet {
				return table.Routes
			}
			if aws.ToBool(association.Main) {
				routes = table.Routes
			}
		}
	}
	return routes
}

func trusts(ctx context.Context, arn, service string) (bool, error) {
	role, err := cloud.IAM().GetRole(ctx, &iam.GetRoleInput{RoleName: new(cloud.RoleName(arn))})
	if _, missing := errors.AsType[*iamtypes.NoSuchEntityException](err); missing {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	document, err := url.PathUnescape(*role.Role.AssumeRolePolicyDocument)
	return strings.Contains(document, `"`+service+`"`), err
}
