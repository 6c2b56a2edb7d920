package eks

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"terraform-provider-preflight/internal/lab/cloud"
)

type switched struct {
	Enabled bool `json:"enabled"`
}

type remoteNetworks []struct{ CIDRs []string }

type clusterRequest struct {
	Name, RoleARN, Version     string
	ResourcesVpcConfig         VPCConfig
	KubernetesNetworkConfig    NetworkConfig
	ComputeConfig              *ComputeConfig
	StorageConfig              struct{ BlockStorage switched }
	RemoteNetworkConfig        struct{ RemoteNodeNetworks, RemotePodNetworks remoteNetworks }
	EncryptionConfig, Logging  json.RawMessage
	BootstrapSelfManagedAddons *bool
	Tags                       map[string]string
	AccessConfig               struct {
		AuthenticationMode                      string
		BootstrapClusterCreatorAdminPermissions *bool
	}
}

func (s *Server) createCluster(r request) (object, error) {
	var in clusterRequest
	if err := r.decode(&in); err != nil {
		return nil, err
	}
	in.AccessConfig.AuthenticationMode = cmp.Or(in.AccessConfig.AuthenticationMode, "CONFIG_MAP")
	if err := in.validate(); err != nil {
		return nil, err
	}
	if err := s.unlocked(in.checkAccount); err != nil {
		return nil, err
	}
	if in.Name != s.config.Name || !r.visible() {
		return nil,
			invalidParameter("The lab can create only cluster %s, in account %s and region %s", s.config.Name, cloud.Account, cloud.Region)
	}
	if s.cluster != nil {
		return nil, inUse("Cluster already exists with name: %s", in.Name)
	}
	c := s.newCluster(r.caller.Principal)
	in.applyTo(c)
	if !isTrueOrUnset(in.AccessConfig.BootstrapClusterCreatorAdminPermissions) {
		delete(s.entries, r.caller.Principal)
	}
	s.later(s.settings.ClusterCreate, func() {
		err := s.config.Provision(s.ctx)
		s.locked(func() {
			if c.Status = "FAILED"; err == nil {
				s.activate(c)
			}
		})
	})
	return object{"cluster": c}, nil
}

func isTrueOrUnset(flag *bool) bool { return flag == nil || *flag }

func (in *clusterRequest) applyTo(c *Cluster) {
	c.RoleARN = in.RoleARN
	c.Version = cmp.Or(in.Version, c.Version)
	in.ResourcesVpcConfig.ClusterSecurityGroupID = c.VPC.ClusterSecurityGroupID
	if len(in.ResourcesVpcConfig.PublicAccessCIDRs) == 0 {
		in.ResourcesVpcConfig.PublicAccessCIDRs = c.VPC.PublicAccessCIDRs
	}
	c.VPC = in.ResourcesVpcConfig
	c.Network.IPFamily = cmp.Or(in.KubernetesNetworkConfig.IPFamily, c.Network.IPFamily)
	c.Network.ServiceCIDR = cmp.Or(in.KubernetesNetworkConfig.ServiceCIDR, "172.20.0.0/16")
	c.Access.AuthenticationMode = in.AccessConfig.AuthenticationMode
	c.Compute = in.ComputeConfig
	c.Encryption = in.EncryptionConfig
	c.Logging = in.Logging
	c.withoutCNI = !isTrueOrUnset(in.BootstrapSelfManagedAddons)
	maps.Copy(c.Tags, in.Tags)
}

func (in *clusterRequest) validate() error {
	auto := in.ComputeConfig != nil && in.ComputeConfig.Enabled
	balancing := in.KubernetesNetworkConfig.LoadBalancing != nil && in.KubernetesNetworkConfig.LoadBalancing.Enabled
	switch {
	case in.Version != "" && !supported(in.Version):
		return invalidParameter("unsupported Kubernetes version %s", in.Version)
	case !in.ResourcesVpcConfig.PublicAccess && !in.ResourcesVpcConfig.PrivateAccess:
		return invalidParameter("Private and public endpoint access cannot be false")
	case auto != balancing || auto != in.StorageConfig.BlockStorage.Enabled:
		return invalidParameter(
			"For EKS Auto Mode, please ensure that all required configs are all either fully enabled or fully disabled.")
	case auto && in.AccessConfig.AuthenticationMode == "CONFIG_MAP":
		return invalidParameter("When EKS Auto Mode is enabled, you must use an EKS access config authentication mode of " +
			"API_AND_CONFIG_MAP or API")
	case auto && len(in.ComputeConfig.NodePools) > 0 && in.ComputeConfig.NodeRoleARN == "":
		return invalidParameter("When Compute Config nodeRoleArn is null or empty, nodePool list cannot be populated.")
	case in.KubernetesNetworkConfig.IPFamily == "ipv6" && in.KubernetesNetworkConfig.ServiceCIDR != "":
		return invalidParameter(`serviceIpv4Cidr cannot be specified when creating an "ipv6" cluster`)
	case ofOtherAccount(in.RoleARN):
		return errCrossAccount
	}
	return in.validateRanges()
}

var errCrossAccount = failure(403, "AccessDeniedException", "Cross-account pass role is not allowed.")

func ofOtherAccount(arn string) bool {
	return arn != "" && !strings.Contains(arn, ":"+cloud.Account+":")
}

func (in *clusterRequest) validateRanges() error {
	services, err := netip.ParsePrefix(in.KubernetesNetworkConfig.ServiceCIDR)
	if err == nil && (!services.Addr().IsPrivate() || services.Bits() < 12 || services.Bits() > 24) {
		return invalidParameter("Invalid Cluster Service Ipv4 CIDR %s for the cluster %s, must be within RFC1918 range", services, in.Name)
	}
	taken := []netip.Prefix{services}
	for _, network := range slices.Concat(in.RemoteNetworkConfig.RemoteNodeNetworks, in.RemoteNetworkConfig.RemotePodNetworks) {
		for _, cidr := range network.CIDRs {
			remote, _ := netip.ParsePrefix(cidr)
			if slices.ContainsFunc(taken, remote.Overlaps) {
				return invalidParameter("Invalid remote network: CIDR %s overlaps with another network of the cluster", cidr)
			}
			taken = append(taken, remote)
		}
	}
	return nil
}

// unsupportedZone is the one zone of the lab's region in which EKS puts no control plane.
const unsupportedZone = "use1-az3"

// checkAccount looks the role, the subnets and the security groups up in moto, and notes the VPC.
func (in *clusterRequest) checkAccount(ctx context.Context) error {
	config := &in.ResourcesVpcConfig
	subnets, err := describeSubnets(ctx, config.SubnetIDs)
	if err != nil {
		return err
	}
	zones := map[string]bool{}
	for _, subnet := range subnets {
		zones[*subnet.AvailabilityZone] = true
		config.VPCID = cmp.Or(config.VPCID, *subnet.VpcId)
		switch {
		case aws.ToString(subnet.AvailabilityZoneId) == unsupportedZone:
			return failure(400, "UnsupportedAvailabilityZoneException",
				"Cannot create cluster '%s' because EKS does not support creating control plane instances in %s", in.Name,
				*subnet.AvailabilityZone)
		case *subnet.VpcId != config.VPCID:
			return invalidParameter("Subnets specified must belong to the same VPC")
		case *subnet.AvailableIpAddressCount < 6:
			return invalidParameter("Subnet %s needs at least 6 free IP addresses", *subnet.SubnetId)
		}
	}
	if len(zones) < 2 {
		return invalidParameter("Subnets specified must be in at least two different AZs")
	}
	if err := in.checkVPC(ctx); err != nil {
		return err
	}
	trusted, err := trusts(ctx, in.RoleARN, cloud.EKSPrincipal)
	if err == nil && !trusted {
		err = invalidParameter("Role with arn: %s, could not be assumed because the trusted entity is not correct", in.RoleARN)
	}
	return err
}

func (in *clusterRequest) checkVPC(ctx context.Context) error {
	config := in.ResourcesVpcConfig
	vpcs, err := cloud.EC2().DescribeVpcs(ctx, &ec2.DescribeVpcsInput{VpcIds: []string{config.VPCID}})
	if err != nil {
		return err
	}
	services, _ := netip.ParsePrefix(in.KubernetesNetworkConfig.ServiceCIDR)
	if services.Overlaps(netip.MustParsePrefix(*vpcs.Vpcs[0].CidrBlock)) {
		return invalidParameter("Invalid Cluster Service Ipv4 CIDR %s for the cluster %s, overlaps with the VPC", services, in.Name)
	}
	if len(config.SecurityGroupIDs) == 0 {
		return nil
	}
	groups, err := cloud.EC2().DescribeSecurityGroups(ctx, &ec2.DescribeSecurityGroupsInput{GroupIds: config.SecurityGroupIDs})
	if err != nil || slices.ContainsFunc(groups.SecurityGroups, func(g ec2types.SecurityGroup) bool { return *g.VpcId != config.VPCID }) {
		return invalidParameter("Security group(s) %v are not (in/associated to) the same VPC as the subnets", config.SecurityGroupIDs)
	}
	return nil
}

func describeSubnets(ctx context.Context, ids []string) ([]ec2types.Subnet, error) {
	found, err := cloud.EC2().DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{SubnetIds: ids})
	if err != nil || len(ids) == 0 {
		return nil, invalidParameter("The subnet ID %v does not exist", ids)
	}
	return found.Subnets, nil
}
