package input

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	logstypes "github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
)

// NamedCluster is what EKS says of a cluster that is not the connection's.
type NamedCluster struct {
	*Cluster
	Version string
}

// NamedClusters gives the cluster of a name, or nil.
var NamedClusters = prerequisite(func(ctx context.Context, c AWS, name string) Fact[*NamedCluster] {
	return convert(c.ForCluster(name).FindCluster(ctx), func(found *ekstypes.Cluster) *NamedCluster {
		if found == nil {
			return nil
		}
		return &NamedCluster{ClusterFromEKS(found), aws.ToString(found.Version)}
	})
}, "eks:DescribeCluster")

// The names of what a cluster has, by the cluster's name.
var (
	NodeGroupNames = prerequisite(func(ctx context.Context, c AWS, cluster string) Fact[[]string] {
		return c.ForCluster(cluster).ListNodegroups(ctx)
	}, "eks:ListNodegroups")
	AddonNames = prerequisite(func(ctx context.Context, c AWS, cluster string) Fact[[]string] {
		return c.ForCluster(cluster).ListAddons(ctx)
	}, "eks:ListAddons")
	ProfileNames = prerequisite(func(ctx context.Context, c AWS, cluster string) Fact[[]string] {
		return c.ForCluster(cluster).ListFargateProfiles(ctx)
	}, "eks:ListFargateProfiles")
	AccessPrincipals = prerequisite(func(ctx context.Context, c AWS, cluster string) Fact[[]string] {
		return c.ForCluster(cluster).ListAccessEntries(ctx)
	}, "eks:ListAccessEntries")
)

// LogGroupExists takes a log group's name.
var LogGroupExists = prerequisite(func(ctx context.Context, c AWS, name string) Fact[bool] {
	return convert(c.DescribeLogGroups(ctx, name), func(groups []logstypes.LogGroup) bool {
		return slices.ContainsFunc(groups, func(group logstypes.LogGroup) bool { return aws.ToString(group.LogGroupName) == name })
	})
}, "logs:DescribeLogGroups")
