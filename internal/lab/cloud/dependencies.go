package cloud

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// dependencyRefusal returns EC2's error for the deletion of something that is in use, or nil. moto checks none of these.
func dependencyRefusal(ctx context.Context, form url.Values) *Error {
	violation := func(format string, args ...any) *Error {
		return &Error{http.StatusBadRequest, "DependencyViolation", fmt.Sprintf(format, args...)}
	}
	subnet, group, vpc := form.Get("SubnetId"), form.Get("GroupId"), form.Get("VpcId")
	switch action := form.Get("Action"); {
	case action == "DeleteSubnet" && (hasInterfaces(ctx, "subnet-id", subnet) || hasInstances(ctx, subnet)):
		return violation("The subnet '%s' has dependencies and cannot be deleted.", subnet)
	case action == "DeleteSecurityGroup" && (hasInterfaces(ctx, "group-id", group) || isReferredTo(ctx, group)):
		return violation("resource %s has a dependent object", group)
	case action == "DetachInternetGateway" && hasInterfaces(ctx, "vpc-id", vpc):
		return violation(
			"Network %s has some mapped public address(es). Please unmap those public address(es) before detaching the gateway.", vpc)
	case action == "DeleteVpc" && hasGroups(ctx, vpc):
		return violation("The vpc '%s' has dependencies and cannot be deleted.", vpc)
	}
	return nil
}

func where(name string, values ...string) ec2types.Filter {
	return ec2types.Filter{Name: &name, Values: values}
}

// hasInterfaces counts only those of load balancers and of the VPC CNI, since moto never removes some others.
func hasInterfaces(ctx context.Context, filter, value string) bool {
	found, err := EC2().DescribeNetworkInterfaces(ctx, &ec2.DescribeNetworkInterfacesInput{
		Filters: []ec2types.Filter{where(filter, value), where("description", "ELB *", "aws-K8S-*")},
	})
	return err != nil || len(found.NetworkInterfaces) > 0
}

func hasInstances(ctx context.Context, subnet string) bool {
	found, err := EC2().DescribeInstances(ctx, &ec2.DescribeInstancesInput{
		Filters: []ec2types.Filter{where("subnet-id", subnet), where("instance-state-name", "running")},
	})
	return err != nil || len(found.Reservations) > 0
}

func isReferredTo(ctx context.Context, group string) bool {
	found, err := EC2().DescribeSecurityGroups(ctx, &ec2.DescribeSecurityGroupsInput{
		Filters: []ec2types.Filter{where("ip-permission.group-id", group)},
	})
	if err != nil {
		return true
	}
	for _, other := range found.SecurityGroups {
		if *other.GroupId != group {
			return true
		}
	}
	return false
}

// hasGroups looks only for those that controllers make.
func hasGroups(ctx context.Context, vpc string) bool {
	found, err := EC2().DescribeSecurityGroups(ctx, &ec2.DescribeSecurityGroupsInput{
		Filters: []ec2types.Filter{where("vpc-id", vpc), where("group-name", "k8s-*")},
	})
	return err != nil || len(found.SecurityGroups) > 0
}
