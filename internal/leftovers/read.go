package leftovers

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	logstypes "github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"terraform-provider-preflight/internal/cluster"
)

// things are the candidates in the cluster's VPC, or in the region if that is not known.
type things struct {
	balancers      []balancer
	targetGroups   []targetGroup
	securityGroups []ec2types.SecurityGroup
	interfaces     []ec2types.NetworkInterface
	instances      []ec2types.Instance
	ebsVolumes     map[string]ec2types.Volume
	hasLogGroup    bool
	// livingInstances are those of the unattached interfaces' instances that have not ended.
	livingInstances sets.Set[string]

	denied                           []string
	balancersDenied, instancesDenied bool
}

// callError is a call that failed.
type callError struct {
	action string
	err    error
}

func (e *callError) Error() string { return fmt.Sprintf("%s: %s", e.action, cluster.Brief(e.err)) }
func (e *callError) Unwrap() error { return e.err }

func (f *Finder) read(ctx context.Context) (*things, error) {
	t := &things{livingInstances: sets.New[string]()}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	for _, read := range []func(context.Context, *things) *callError{
		f.readLoadBalancing, f.readSecurityGroups, f.readInterfaces, f.readInstances, f.readVolumes, f.readLogGroup,
	} {
		group.Go(func() error {
			failure := read(ctx, t)
			switch {
			case failure == nil:
				return nil
			case !cluster.Denied(failure):
				return failure
			}
			mu.Lock()
			defer mu.Unlock()
			t.denied = append(t.denied, failure.action)
			return nil
		})
	}
	err := group.Wait()
	t.denied = sets.List(sets.New(t.denied...))
	return t, err
}

type paginator[Page any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*ec2.Options)) (*Page, error)
}

func eachPage[Page any](ctx context.Context, action string, pages paginator[Page], use func(*Page)) *callError {
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return &callError{action, err}
		}
		use(page)
	}
	return nil
}

func filter(name string, values ...string) ec2types.Filter {
	return ec2types.Filter{Name: &name, Values: values}
}

func (f *Finder) inVPC(filters ...ec2types.Filter) []ec2types.Filter {
	if f.cluster.VPC == "" {
		return filters
	}
	return append(filters, filter("vpc-id", f.cluster.VPC))
}

// maxFilterValues is EC2's limit on the values of a request's filters, less a few for the others.
const maxFilterValues = 190

func (f *Finder) readSecurityGroups(ctx context.Context, t *things) *callError {
	pages := ec2.NewDescribeSecurityGroupsPaginator(f.account.EC2, &ec2.DescribeSecurityGroupsInput{Filters: f.inVPC()})
	return eachPage(ctx, "ec2:DescribeSecurityGroups", pages, func(page *ec2.DescribeSecurityGroupsOutput) {
		t.securityGroups = append(t.securityGroups, page.SecurityGroups...)
	})
}

func (f *Finder) readInterfaces(ctx context.Context, t *things) *callError {
	described := filter("description", "ELB *", "aws-K8S-*", "aws-k8s-*")
	pages := ec2.NewDescribeNetworkInterfacesPaginator(f.account.EC2, &ec2.DescribeNetworkInterfacesInput{Filters: f.inVPC(described)})
	var instances []string
	failure := eachPage(ctx, "ec2:DescribeNetworkInterfaces", pages, func(page *ec2.DescribeNetworkInterfacesOutput) {
		t.interfaces = append(t.interfaces, page.NetworkInterfaces...)
	})
	if failure != nil {
		return failure
	}
	for _, n := range t.interfaces {
		if id := ec2Tags(n.TagSet)[instanceTag]; id != "" && n.Status == ec2types.NetworkInterfaceStatusAvailable {
			instances = append(instances, id)
		}
	}
	for ids := range slices.Chunk(instances, maxFilterValues) {
		failure := f.eachInstance(ctx, filter("instance-id", ids...), func(instance ec2types.Instance) {
			t.livingInstances.Insert(aws.ToString(instance.InstanceId))
		})
		if failure != nil {
			t.instancesDenied = true
			return failure
		}
	}
	return nil
}

func (f *Finder) eachInstance(ctx context.Context, selection ec2types.Filter, use func(ec2types.Instance)) *callError {
	notEnded := filter("instance-state-name", "pending", "running", "shutting-down", "stopping", "stopped")
	pages := ec2.NewDescribeInstancesPaginator(f.account.EC2, &ec2.DescribeInstancesInput{Filters: f.inVPC(selection, notEnded)})
	return eachPage(ctx, "ec2:DescribeInstances", pages, func(page *ec2.DescribeInstancesOutput) {
		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				use(instance)
			}
		}
	})
}

func (f *Finder) readInstances(ctx context.Context, t *things) *callError {
	return f.eachInstance(ctx, filter("tag-key", poolTag), func(instance ec2types.Instance) { t.instances = append(t.instances, instance) })
}

func (f *Finder) readVolumes(ctx context.Context, t *things) *callError {
	var selections []ec2types.Filter
	for ids := range slices.Chunk(sets.List(f.volumes), maxFilterValues) {
		selections = append(selections, filter("volume-id", ids...))
	}
	if f.cluster.Gone {
		selections = []ec2types.Filter{filter("tag-key", csiVolumeTag), filter("tag-key", volumeNameTag)}
	}
	t.ebsVolumes = map[string]ec2types.Volume{}
	for _, selection := range selections {
		pages := ec2.NewDescribeVolumesPaginator(f.account.EC2, &ec2.DescribeVolumesInput{Filters: []ec2types.Filter{selection}})
		failure := eachPage(ctx, "ec2:DescribeVolumes", pages, func(page *ec2.DescribeVolumesOutput) {
			for _, volume := range page.Volumes {
				t.ebsVolumes[aws.ToString(volume.VolumeId)] = volume
			}
		})
		if failure != nil {
			return failure
		}
	}
	return nil
}

// readLogGroup is only for a cluster that is gone, and whose name no other has taken.
func (f *Finder) readLogGroup(ctx context.Context, t *things) *callError {
	if !f.cluster.Gone || !f.cluster.Replaced.IsZero() {
		return nil
	}
	name := logGroupOf(f.cluster.Name)
	found, err := f.account.Logs.DescribeLogGroups(ctx, &cloudwatchlogs.DescribeLogGroupsInput{LogGroupNamePrefix: &name})
	if err != nil {
		return &callError{"logs:DescribeLogGroups", err}
	}
	t.hasLogGroup = slices.ContainsFunc(found.LogGroups, func(g logstypes.LogGroup) bool { return aws.ToString(g.LogGroupName) == name })
	return nil
}
