package input

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Quota names one in Service Quotas.
type Quota struct{ Service, Code string }

// Quotas gives the value of a quota for the account.
var Quotas = prerequisite(func(ctx context.Context, c AWS, quota Quota) Fact[int] {
	value := c.GetServiceQuota(ctx, quota.Service, quota.Code)
	if value.OK() && value.Value == nil {
		return Fact[int]{Source: Source{State: Failed, Detail: "servicequotas:GetServiceQuota: the reply has no value"}}
	}
	return Fact[int]{value.Source, int(aws.ToFloat64(value.Value))}
}, "servicequotas:GetServiceQuota", "servicequotas:GetAWSDefaultServiceQuota")

// RunningInstance is an instance that counts against a quota of vCPUs.
type RunningInstance struct {
	Type string
	Spot bool
}

// RunningInstances are those of the region. Capacity Blocks and Dedicated Hosts have quotas of their own.
var RunningInstances = prerequisite(func(ctx context.Context, c AWS, _ None) Fact[[]RunningInstance] {
	return convert(c.DescribeRunningInstances(ctx), func(reservations []ec2types.Reservation) (instances []RunningInstance) {
		for _, reservation := range reservations {
			for _, instance := range reservation.Instances {
				onHost := instance.Placement != nil && instance.Placement.Tenancy == ec2types.TenancyHost
				spot := instance.InstanceLifecycle == ec2types.InstanceLifecycleTypeSpot
				if !onHost && instance.InstanceLifecycle != ec2types.InstanceLifecycleTypeCapacityBlock {
					instances = append(instances, RunningInstance{string(instance.InstanceType), spot})
				}
			}
		}
		return instances
	})
}, "ec2:DescribeInstances")

// How many the region has. What another account shares, and addresses that the account brought or that a service manages, do not count.
var (
	VPCCount = prerequisite(func(ctx context.Context, c AWS, account string) Fact[int] {
		return count(c.DescribeVpcs(ctx, ""), func(vpc ec2types.Vpc) bool { return ownedBy(account, vpc.OwnerId) })
	}, "ec2:DescribeVpcs")
	InternetGatewayCount = prerequisite(func(ctx context.Context, c AWS, account string) Fact[int] {
		return count(c.DescribeInternetGateways(ctx), func(gateway ec2types.InternetGateway) bool {
			return ownedBy(account, gateway.OwnerId)
		})
	}, "ec2:DescribeInternetGateways")
	AddressCount = prerequisite(func(ctx context.Context, c AWS, _ string) Fact[int] {
		return count(c.DescribeAddresses(ctx), func(address ec2types.Address) bool {
			return slices.Contains([]string{"", "amazon"}, aws.ToString(address.PublicIpv4Pool)) && address.ServiceManaged == ""
		})
	}, "ec2:DescribeAddresses")
)

func ownedBy(account string, owner *string) bool { return owner == nil || *owner == account }

func count[T any](all Fact[[]T], counts func(T) bool) Fact[int] {
	return convert(all, func(items []T) int { return len(slices.DeleteFunc(items, func(item T) bool { return !counts(item) })) })
}

// RegionNATGateways are those of all the region's VPCs.
var RegionNATGateways = prerequisite(func(ctx context.Context, c AWS, _ None) Fact[[]NATGateway] {
	return convertEach(c.DescribeNatGateways(ctx, ""), natGatewayFromEC2)
}, "ec2:DescribeNatGateways")
