package input

import (
	"context"
	"fmt"
	"net"
	"net/url"

	logstypes "github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	kmstypes "github.com/aws/aws-sdk-go-v2/service/kms/types"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"terraform-provider-preflight/internal/model"
)

// Clients is what a Lookup reads through.
type Clients struct {
	Kubernetes Kubernetes
	AWS        AWS
}

// Kubernetes is an API server.
type Kubernetes interface {
	// Get returns the body of a response, even beside an error.
	Get(ctx context.Context, path string, query url.Values) ([]byte, error)
	// GetMetadata returns an error unless the object exists. It does not read the object's content.
	GetMetadata(ctx context.Context, resource schema.GroupVersionResource, object model.Ref) error
	// Review posts an access or token review, and fills in its status.
	Review(ctx context.Context, path string, review runtime.Object) error
	// PortForward opens a tunnel to a pod's port that lasts as long as ctx.
	PortForward(ctx context.Context, pod model.Ref, port int) (dial func() (net.Conn, error), err error)
	// DryRunCreate posts an object to a collection, and DryRunApply applies it to its own path. Neither stores it.
	DryRunCreate(ctx context.Context, path string, object []byte) error
	DryRunApply(ctx context.Context, path string, object []byte) error
	// ProxyGet has the API server get the root of a Service's HTTPS port. It returns the start of any response.
	ProxyGet(ctx context.Context, service model.Ref, port int32) (status int, body []byte, err error)
}

// AWS is the cluster's account, with a method for each action. Lists are whole,
// and what does not exist is nil.
type AWS interface {
	// ForCluster returns the account with another cluster as the one that EKS is asked about.
	ForCluster(name string) AWS
	// DescribeCluster fails for a cluster that does not exist, and FindCluster returns nil.
	DescribeCluster(ctx context.Context) Fact[*ekstypes.Cluster]
	FindCluster(ctx context.Context) Fact[*ekstypes.Cluster]
	DescribeClusterVersions(ctx context.Context) Fact[[]ekstypes.ClusterVersionInformation]
	// DescribeAddonConfiguration returns a JSON Schema.
	DescribeAddonConfiguration(ctx context.Context, name, version string) Fact[string]
	ListAccessEntries(ctx context.Context) Fact[[]string]
	ListFargateProfiles(ctx context.Context) Fact[[]string]
	DescribeFargateProfile(ctx context.Context, name string) Fact[*ekstypes.FargateProfile]
	ListNodegroups(ctx context.Context) Fact[[]string]
	DescribeNodegroup(ctx context.Context, name string) Fact[*ekstypes.Nodegroup]
	DescribeAddon(ctx context.Context, name string) Fact[*ekstypes.Addon]
	ListAddons(ctx context.Context) Fact[[]string]
	DescribeAddonVersions(ctx context.Context, name, kubernetes string) Fact[[]ekstypes.AddonInfo]
	// ListInsights returns those about upgrades.
	ListInsights(ctx context.Context) Fact[[]ekstypes.InsightSummary]
	ListPodIdentityAssociations(ctx context.Context, account model.Ref) Fact[[]ekstypes.PodIdentityAssociationSummary]
	DescribePodIdentityAssociation(ctx context.Context, id *string) Fact[*ekstypes.PodIdentityAssociation]
	DescribeAccessEntry(ctx context.Context, principal string) Fact[*ekstypes.AccessEntry]
	ListAssociatedAccessPolicies(ctx context.Context, principal string) Fact[[]ekstypes.AssociatedAccessPolicy]

	DescribeSubnets(ctx context.Context, id string) Fact[[]ec2types.Subnet]
	DescribeRouteTables(ctx context.Context, vpc string) Fact[[]ec2types.RouteTable]
	// DescribeVpcs and DescribeNatGateways return all of the region for "".
	DescribeVpcs(ctx context.Context, id string) Fact[[]ec2types.Vpc]
	DescribeNatGateways(ctx context.Context, vpc string) Fact[[]ec2types.NatGateway]
	DescribeInternetGateways(ctx context.Context) Fact[[]ec2types.InternetGateway]
	DescribeAddresses(ctx context.Context) Fact[[]ec2types.Address]
	DescribeDhcpOptions(ctx context.Context, id string) Fact[[]ec2types.DhcpOptions]
	DescribeNetworkAcls(ctx context.Context, vpc string) Fact[[]ec2types.NetworkAcl]
	DescribeAvailabilityZones(ctx context.Context) Fact[[]ec2types.AvailabilityZone]
	DescribeInstanceTypes(ctx context.Context, names []string) Fact[[]ec2types.InstanceTypeInfo]
	DescribeInstanceTypeOfferings(ctx context.Context, names []string) Fact[[]ec2types.InstanceTypeOffering]
	DescribeRunningInstances(ctx context.Context) Fact[[]ec2types.Reservation]
	GetEbsEncryptionByDefault(ctx context.Context) Fact[bool]
	GetEbsDefaultKmsKeyID(ctx context.Context) Fact[string]
	DescribeVpcEndpoints(ctx context.Context, vpc string) Fact[[]ec2types.VpcEndpoint]
	DescribeVpcAttribute(ctx context.Context, vpc string, name ec2types.VpcAttributeName) Fact[bool]
	DescribeInstances(ctx context.Context, id string) Fact[[]ec2types.Reservation]
	// DescribeTaggedInstances returns those with any of the tags, including the instances that Auto Mode manages.
	DescribeTaggedInstances(ctx context.Context, tagKeys ...string) Fact[[]ec2types.Reservation]
	// DescribeInstanceUserData returns base64.
	DescribeInstanceUserData(ctx context.Context, id string) Fact[*string]
	// DescribeLaunchTemplateVersions takes a name in place of the id too.
	DescribeLaunchTemplateVersions(ctx context.Context, id, version string) Fact[[]ec2types.LaunchTemplateVersion]
	DescribeImages(ctx context.Context, id string) Fact[[]ec2types.Image]
	DescribeSecurityGroups(ctx context.Context, id string) Fact[[]ec2types.SecurityGroup]

	GetInstanceProfile(ctx context.Context, name string) Fact[*iamtypes.InstanceProfile]
	// GetOpenIDConnectProvider returns the provider's audiences.
	GetOpenIDConnectProvider(ctx context.Context, arn string) Fact[*[]string]
	GetRole(ctx context.Context, role string) Fact[*iamtypes.Role]
	ListAttachedRolePolicies(ctx context.Context, role string) Fact[[]iamtypes.AttachedPolicy]
	ListRolePolicies(ctx context.Context, role string) Fact[[]string]
	// GetRolePolicy and GetPolicyVersion return the policy's document, and GetPolicy its default version.
	GetRolePolicy(ctx context.Context, role, policy string) Fact[*string]
	GetPolicy(ctx context.Context, arn string) Fact[*string]
	GetPolicyVersion(ctx context.Context, arn string, version *string) Fact[*string]

	DescribeKey(ctx context.Context, id string) Fact[*kmstypes.KeyMetadata]
	GetKeyPolicy(ctx context.Context, id string) Fact[*string]
	// ListGrants and DescribeLogGroups return the first page, which tells whether there is a grant, or a group of exactly that name.
	ListGrants(ctx context.Context, id, grantee string) Fact[[]kmstypes.GrantListEntry]
	DescribeLogGroups(ctx context.Context, prefix string) Fact[[]logstypes.LogGroup]
	GetServiceQuota(ctx context.Context, service, code string) Fact[*float64]
}

// GetJSON decodes the response to a Get.
func GetJSON[T any](ctx context.Context, api Kubernetes, path string) (value T, err error) {
	body, err := api.Get(ctx, path, nil)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(body, &value); err != nil {
		return value, fmt.Errorf("the answer to %s is not from a Kubernetes API server: %w", path, err)
	}
	return value, nil
}
