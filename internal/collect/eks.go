package collect

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

func (c *awsClient) DescribeCluster(ctx context.Context) input.Fact[*ekstypes.Cluster] {
	out, err := c.EKS.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: c.cluster})
	return result(c, "eks:DescribeCluster", out, err, func(o *eks.DescribeClusterOutput) *ekstypes.Cluster {
		return cmp.Or(o.Cluster, &ekstypes.Cluster{})
	})
}

func (c *awsClient) ListFargateProfiles(ctx context.Context) input.Fact[[]string] {
	pages := eks.NewListFargateProfilesPaginator(c.EKS, &eks.ListFargateProfilesInput{ClusterName: c.cluster})
	return allPages(ctx, c, "eks:ListFargateProfiles", pages, func(o *eks.ListFargateProfilesOutput) []string {
		return o.FargateProfileNames
	})
}

func (c *awsClient) DescribeFargateProfile(ctx context.Context, name string) input.Fact[*ekstypes.FargateProfile] {
	out, err := c.EKS.DescribeFargateProfile(ctx, &eks.DescribeFargateProfileInput{ClusterName: c.cluster, FargateProfileName: &name})
	return orNil(c, "eks:DescribeFargateProfile", out, err, func(o *eks.DescribeFargateProfileOutput) *ekstypes.FargateProfile {
		return o.FargateProfile
	})
}

func (c *awsClient) ListNodegroups(ctx context.Context) input.Fact[[]string] {
	pages := eks.NewListNodegroupsPaginator(c.EKS, &eks.ListNodegroupsInput{ClusterName: c.cluster})
	return allPages(ctx, c, "eks:ListNodegroups", pages, func(o *eks.ListNodegroupsOutput) []string { return o.Nodegroups })
}

func (c *awsClient) DescribeNodegroup(ctx context.Context, name string) input.Fact[*ekstypes.Nodegroup] {
	out, err := c.EKS.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: c.cluster, NodegroupName: &name})
	return orNil(c, "eks:DescribeNodegroup", out, err, func(o *eks.DescribeNodegroupOutput) *ekstypes.Nodegroup { return o.Nodegroup })
}

func (c *awsClient) DescribeAddon(ctx context.Context, name string) input.Fact[*ekstypes.Addon] {
	out, err := c.EKS.DescribeAddon(ctx, &eks.DescribeAddonInput{ClusterName: c.cluster, AddonName: &name})
	return orNil(c, "eks:DescribeAddon", out, err, func(o *eks.DescribeAddonOutput) *ekstypes.Addon { return o.Addon })
}

func (c *awsClient) DescribeAccessEntry(ctx context.Context, principal string) input.Fact[*ekstypes.AccessEntry] {
	out, err := c.EKS.DescribeAccessEntry(ctx, &eks.DescribeAccessEntryInput{ClusterName: c.cluster, PrincipalArn: &principal})
	return orNil(c, "eks:DescribeAccessEntry", out, err, func(o *eks.DescribeAccessEntryOutput) *ekstypes.AccessEntry {
		return o.AccessEntry
	})
}

func (c *awsClient) ListAssociatedAccessPolicies(ctx context.Context, principal string) input.Fact[[]ekstypes.AssociatedAccessPolicy] {
	request := &eks.ListAssociatedAccessPoliciesInput{ClusterName: c.cluster, PrincipalArn: &principal}
	return allPages(ctx, c, "eks:ListAssociatedAccessPolicies", eks.NewListAssociatedAccessPoliciesPaginator(c.EKS, request),
		func(o *eks.ListAssociatedAccessPoliciesOutput) []ekstypes.AssociatedAccessPolicy {
			return o.AssociatedAccessPolicies
		})
}

func (c *awsClient) ListAddons(ctx context.Context) input.Fact[[]string] {
	pages := eks.NewListAddonsPaginator(c.EKS, &eks.ListAddonsInput{ClusterName: c.cluster})
	return allPages(ctx, c, "eks:ListAddons", pages, func(o *eks.ListAddonsOutput) []string { return o.Addons })
}

func (c *awsClient) DescribeAddonVersions(ctx context.Context, name, kubernetes string) input.Fact[[]ekstypes.AddonInfo] {
	pages := eks.NewDescribeAddonVersionsPaginator(c.EKS, &eks.DescribeAddonVersionsInput{AddonName: &name, KubernetesVersion: &kubernetes})
	return allPages(ctx, c, "eks:DescribeAddonVersions", pages, func(o *eks.DescribeAddonVersionsOutput) []ekstypes.AddonInfo {
		return o.Addons
	})
}

func (c *awsClient) ListInsights(ctx context.Context) input.Fact[[]ekstypes.InsightSummary] {
	pages := eks.NewListInsightsPaginator(c.EKS, &eks.ListInsightsInput{
		ClusterName: c.cluster, Filter: &ekstypes.InsightsFilter{Categories: []ekstypes.Category{ekstypes.CategoryUpgradeReadiness}},
	})
	return allPages(ctx, c, "eks:ListInsights", pages, func(o *eks.ListInsightsOutput) []ekstypes.InsightSummary { return o.Insights })
}

func (c *awsClient) ListPodIdentityAssociations(
	ctx context.Context, account model.Ref,
) input.Fact[[]ekstypes.PodIdentityAssociationSummary] {
	pages := eks.NewListPodIdentityAssociationsPaginator(c.EKS,
		&eks.ListPodIdentityAssociationsInput{ClusterName: c.cluster, Namespace: &account.Namespace, ServiceAccount: &account.Name})
	return allPages(ctx, c, "eks:ListPodIdentityAssociations", pages,
		func(o *eks.ListPodIdentityAssociationsOutput) []ekstypes.PodIdentityAssociationSummary {
			return o.Associations
		})
}

func (c *awsClient) DescribePodIdentityAssociation(ctx context.Context, id *string) input.Fact[*ekstypes.PodIdentityAssociation] {
	out, err := c.EKS.DescribePodIdentityAssociation(ctx, &eks.DescribePodIdentityAssociationInput{
		ClusterName:   c.cluster,
		AssociationId: id,
	})
	return orNil(c, "eks:DescribePodIdentityAssociation", out, err,
		func(o *eks.DescribePodIdentityAssociationOutput) *ekstypes.PodIdentityAssociation {
			return o.Association
		})
}

func (c *awsClient) FindCluster(ctx context.Context) input.Fact[*ekstypes.Cluster] {
	out, err := c.EKS.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: c.cluster})
	return orNil(c, "eks:DescribeCluster", out, err, func(o *eks.DescribeClusterOutput) *ekstypes.Cluster { return o.Cluster })
}

func (c *awsClient) ListAccessEntries(ctx context.Context) input.Fact[[]string] {
	pages := eks.NewListAccessEntriesPaginator(c.EKS, &eks.ListAccessEntriesInput{ClusterName: c.cluster})
	return allPages(ctx, c, "eks:ListAccessEntries", pages, func(o *eks.ListAccessEntriesOutput) []string { return o.AccessEntries })
}

func (c *awsClient) DescribeClusterVersions(ctx context.Context) input.Fact[[]ekstypes.ClusterVersionInformation] {
	pages := eks.NewDescribeClusterVersionsPaginator(c.EKS, &eks.DescribeClusterVersionsInput{})
	return allPages(ctx, c, "eks:DescribeClusterVersions", pages,
		func(o *eks.DescribeClusterVersionsOutput) []ekstypes.ClusterVersionInformation {
			return o.ClusterVersions
		})
}

func (c *awsClient) DescribeAddonConfiguration(ctx context.Context, name, version string) input.Fact[string] {
	out, err := c.EKS.DescribeAddonConfiguration(ctx, &eks.DescribeAddonConfigurationInput{AddonName: &name, AddonVersion: &version})
	return result(c, "eks:DescribeAddonConfiguration", out, err, func(o *eks.DescribeAddonConfigurationOutput) string {
		return aws.ToString(o.ConfigurationSchema)
	})
}
