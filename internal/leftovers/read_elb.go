package leftovers

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
)

// balancer is a load balancer of either API. A classic one has its name for an ARN.
type balancer struct {
	arn, name, hostname string
	classic             bool
	created             time.Time
	securityGroups      []string
	tags                tags
}

type targetGroup struct {
	arn, name string
	balancers []string
	tags      tags
}

// maxTagged is how many things DescribeTags takes.
const maxTagged = 20

// readLoadBalancing gives all or nothing, since a target group is judged by its load balancers.
func (f *Finder) readLoadBalancing(ctx context.Context, t *things) *callError {
	var read things
	for _, step := range []func(context.Context, *things) *callError{f.readClassic, f.readBalancers, f.readTargetGroups, f.readTags} {
		if failure := step(ctx, &read); failure != nil {
			t.balancersDenied = true
			return failure
		}
	}
	t.balancers, t.targetGroups = read.balancers, read.targetGroups
	return nil
}

// isInVPC stands in for the filter that ELB's calls lack.
func (f *Finder) isInVPC(vpc *string) bool {
	return f.cluster.VPC == "" || aws.ToString(vpc) == f.cluster.VPC
}

// followMarkers reads every page of one of ELB's lists. readPage returns the marker of the next page, which is empty after the last.
func followMarkers(action string, readPage func(marker *string) (*string, error)) *callError {
	var marker *string
	for {
		next, err := readPage(marker)
		if err != nil {
			return &callError{action, err}
		}
		if aws.ToString(next) == "" {
			return nil
		}
		marker = next
	}
}

func (f *Finder) readClassic(ctx context.Context, t *things) *callError {
	return followMarkers("elasticloadbalancing:DescribeLoadBalancers", func(marker *string) (*string, error) {
		page, err := f.account.ELB.DescribeLoadBalancers(ctx, &elb.DescribeLoadBalancersInput{Marker: marker})
		if err != nil {
			return nil, err
		}
		for _, b := range page.LoadBalancerDescriptions {
			if f.isInVPC(b.VPCId) {
				name := aws.ToString(b.LoadBalancerName)
				t.balancers = append(t.balancers, balancer{
					arn: name, name: name, hostname: aws.ToString(b.DNSName), classic: true,
					created: aws.ToTime(b.CreatedTime), securityGroups: b.SecurityGroups,
				})
			}
		}
		return page.NextMarker, nil
	})
}

func (f *Finder) readBalancers(ctx context.Context, t *things) *callError {
	return followMarkers("elasticloadbalancing:DescribeLoadBalancers", func(marker *string) (*string, error) {
		page, err := f.account.ELBv2.DescribeLoadBalancers(ctx, &elbv2.DescribeLoadBalancersInput{Marker: marker})
		if err != nil {
			return nil, err
		}
		for _, b := range page.LoadBalancers {
			if f.isInVPC(b.VpcId) {
				t.balancers = append(t.balancers, balancer{
					arn: aws.ToString(b.LoadBalancerArn), name: aws.ToString(b.LoadBalancerName), hostname: aws.ToString(b.DNSName),
					created: aws.ToTime(b.CreatedTime), securityGroups: b.SecurityGroups,
				})
			}
		}
		return page.NextMarker, nil
	})
}

func (f *Finder) readTargetGroups(ctx context.Context, t *things) *callError {
	return followMarkers("elasticloadbalancing:DescribeTargetGroups", func(marker *string) (*string, error) {
		page, err := f.account.ELBv2.DescribeTargetGroups(ctx, &elbv2.DescribeTargetGroupsInput{Marker: marker})
		if err != nil {
			return nil, err
		}
		for _, g := range page.TargetGroups {
			if f.isInVPC(g.VpcId) {
				t.targetGroups = append(t.targetGroups,
					targetGroup{arn: aws.ToString(g.TargetGroupArn), name: aws.ToString(g.TargetGroupName), balancers: g.LoadBalancerArns})
			}
		}
		return page.NextMarker, nil
	})
}

// readTags asks once for each thing that has tags. It fails if one has gone meanwhile, and the next look then succeeds.
func (f *Finder) readTags(ctx context.Context, t *things) *callError {
	var names, arns []string
	for _, b := range t.balancers {
		switch {
		case f.balancerTags[b.arn] != nil:
		case b.classic:
			names = append(names, b.name)
		default:
			arns = append(arns, b.arn)
		}
	}
	for _, g := range t.targetGroups {
		if f.balancerTags[g.arn] == nil {
			arns = append(arns, g.arn)
		}
	}
	if err := f.describeTags(ctx, names, arns); err != nil {
		return &callError{"elasticloadbalancing:DescribeTags", err}
	}
	for i, b := range t.balancers {
		t.balancers[i].tags = f.balancerTags[b.arn]
	}
	for i, g := range t.targetGroups {
		t.targetGroups[i].tags = f.balancerTags[g.arn]
	}
	// A controller may be about to tag one that has none yet.
	maps.DeleteFunc(f.balancerTags, func(_ string, found tags) bool { return len(found) == 0 })
	return nil
}

func (f *Finder) describeTags(ctx context.Context, names, arns []string) error {
	for batch := range slices.Chunk(names, maxTagged) {
		found, err := f.account.ELB.DescribeTags(ctx, &elb.DescribeTagsInput{LoadBalancerNames: batch})
		if err != nil {
			return err
		}
		for _, description := range found.TagDescriptions {
			own := tags{}
			for _, tag := range description.Tags {
				own[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
			}
			f.balancerTags[aws.ToString(description.LoadBalancerName)] = own
		}
	}
	for batch := range slices.Chunk(arns, maxTagged) {
		found, err := f.account.ELBv2.DescribeTags(ctx, &elbv2.DescribeTagsInput{ResourceArns: batch})
		if err != nil {
			return err
		}
		for _, description := range found.TagDescriptions {
			own := tags{}
			for _, tag := range description.Tags {
				own[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
			}
			f.balancerTags[aws.ToString(description.ResourceArn)] = own
		}
	}
	return nil
}
