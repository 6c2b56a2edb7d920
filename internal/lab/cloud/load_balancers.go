package cloud

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

// ELB is the lab's own client, like EC2.
func ELB() *elb.Client { return elb.NewFromConfig(adminConfig()) }

// ELBv2 is the lab's own client, like EC2.
func ELBv2() *elbv2.Client { return elbv2.NewFromConfig(adminConfig()) }

// LoadBalancer is one with all that comes with it: a security group, a network interface and, unless it is classic, a target group.
type LoadBalancer struct {
	Classic bool
	VPC     string
	Subnets []string
	// Tags are on all but the interface.
	Tags map[string]string

	// Create sets the rest.
	Name, ARN, Hostname                   string
	TargetGroup, SecurityGroup, Interface string
}

// Tagged returns the specification of tags for a new thing of EC2.
func Tagged(kind ec2types.ResourceType, tags map[string]string) []ec2types.TagSpecification {
	specification := ec2types.TagSpecification{ResourceType: kind}
	for key, value := range tags {
		specification.Tags = append(specification.Tags, ec2types.Tag{Key: &key, Value: &value})
	}
	return []ec2types.TagSpecification{specification}
}

// Create makes it in moto.
func (b *LoadBalancer) Create(ctx context.Context) error {
	b.Name = unique("k8s")
	groupName, create := b.Name, b.createV2
	if b.Classic {
		b.Name = unique("a")
		groupName, create = "k8s-elb-"+b.Name, b.createClassic
	}
	group, err := EC2().CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{
		VpcId: &b.VPC, GroupName: &groupName, Description: &groupName,
		TagSpecifications: Tagged(ec2types.ResourceTypeSecurityGroup, b.Tags),
	})
	if err != nil {
		return err
	}
	b.SecurityGroup = *group.GroupId
	description, err := create(ctx)
	if err != nil {
		return fmt.Errorf("create load balancer %s: %w", b.Name, err)
	}
	made, err := EC2().CreateNetworkInterface(ctx, &ec2.CreateNetworkInterfaceInput{
		SubnetId: &b.Subnets[0], Description: &description, Groups: []string{b.SecurityGroup},
	})
	if err == nil {
		b.Interface = *made.NetworkInterface.NetworkInterfaceId
	}
	return err
}

func (b *LoadBalancer) createClassic(ctx context.Context) (description string, err error) {
	request := &elb.CreateLoadBalancerInput{
		LoadBalancerName: &b.Name, Subnets: b.Subnets, SecurityGroups: []string{b.SecurityGroup},
		Listeners: []elbtypes.Listener{{Protocol: new("TCP"), LoadBalancerPort: 80, InstancePort: new(int32(30080))}},
	}
	for key, value := range b.Tags {
		request.Tags = append(request.Tags, elbtypes.Tag{Key: &key, Value: &value})
	}
	made, err := ELB().CreateLoadBalancer(ctx, request)
	if err != nil {
		return "", err
	}
	b.Hostname = *made.DNSName
	return "ELB " + b.Name, nil
}

func (b *LoadBalancer) createV2(ctx context.Context) (description string, err error) {
	var tags []elbv2types.Tag
	for key, value := range b.Tags {
		tags = append(tags, elbv2types.Tag{Key: &key, Value: &value})
	}
	made, err := ELBv2().CreateLoadBalancer(ctx, &elbv2.CreateLoadBalancerInput{
		Name: &b.Name, Subnets: b.Subnets, SecurityGroups: []string{b.SecurityGroup}, Tags: tags,
	})
	if err != nil {
		return "", err
	}
	b.ARN, b.Hostname = *made.LoadBalancers[0].LoadBalancerArn, *made.LoadBalancers[0].DNSName
	targets, err := ELBv2().CreateTargetGroup(ctx, &elbv2.CreateTargetGroupInput{
		Name: &b.Name, VpcId: &b.VPC, Port: new(int32(80)), Protocol: elbv2types.ProtocolEnumHttp, Tags: tags,
	})
	if err != nil {
		return "", err
	}
	b.TargetGroup = *targets.TargetGroups[0].TargetGroupArn
	_, err = ELBv2().CreateListener(ctx, &elbv2.CreateListenerInput{
		LoadBalancerArn: &b.ARN, Port: new(int32(80)), Protocol: elbv2types.ProtocolEnumHttp,
		DefaultActions: []elbv2types.Action{{Type: elbv2types.ActionTypeEnumForward, TargetGroupArn: &b.TargetGroup}},
	})
	_, path, _ := strings.Cut(b.ARN, ":loadbalancer/")
	return "ELB " + path, err
}

// Delete deletes the load balancer and its target group. The interface lingers until Release.
func (b *LoadBalancer) Delete(ctx context.Context) error {
	if b.Classic {
		_, err := ELB().DeleteLoadBalancer(ctx, &elb.DeleteLoadBalancerInput{LoadBalancerName: &b.Name})
		return err
	}
	_, balancerErr := ELBv2().DeleteLoadBalancer(ctx, &elbv2.DeleteLoadBalancerInput{LoadBalancerArn: &b.ARN})
	_, targetsErr := ELBv2().DeleteTargetGroup(ctx, &elbv2.DeleteTargetGroupInput{TargetGroupArn: &b.TargetGroup})
	return errors.Join(balancerErr, targetsErr)
}

// Release removes the interface, as AWS does some time after Delete.
func (b *LoadBalancer) Release(ctx context.Context) error {
	_, err := EC2().DeleteNetworkInterface(ctx, &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: &b.Interface})
	return err
}

// DeleteGroup is for after Release.
func (b *LoadBalancer) DeleteGroup(ctx context.Context) error {
	_, err := EC2().DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: &b.SecurityGroup})
	return err
}
