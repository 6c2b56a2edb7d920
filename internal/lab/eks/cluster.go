package eks

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"terraform-provider-preflight/internal/lab/cloud"
)

// Cluster is what DescribeCluster returns.
type Cluster struct {
	Name                 string    `json:"name"`
	ARN                  string    `json:"arn"`
	CreatedAt            Timestamp `json:"createdAt"`
	Version              string    `json:"version"`
	PlatformVersion      string    `json:"platformVersion"`
	Endpoint             string    `json:"endpoint,omitempty"`
	RoleARN              string    `json:"roleArn"`
	Status               string    `json:"status"`
	CertificateAuthority struct {
		Data []byte `json:"data,omitempty"`
	} `json:"certificateAuthority"`
	VPC     VPCConfig     `json:"resourcesVpcConfig"`
	Network NetworkConfig `json:"kubernetesNetworkConfig"`
	Access  struct {
		AuthenticationMode string `json:"authenticationMode"`
	} `json:"accessConfig"`
	Identity struct {
		OIDC struct {
			Issuer string `json:"issuer"`
		} `json:"oidc"`
	} `json:"identity"`
	Compute *ComputeConfig    `json:"computeConfig,omitempty"`
	Tags    map[string]string `json:"tags"`
	// Encryption and Logging are only given back.
	Encryption json.RawMessage `json:"encryptionConfig,omitempty"`
	Logging    json.RawMessage `json:"logging,omitempty"`

	// withoutCNI is set if the cluster was made without the self-managed add-ons.
	withoutCNI bool
}

// NetworkConfig is a cluster's network inside Kubernetes.
type NetworkConfig struct {
	IPFamily      string    `json:"ipFamily"`
	ServiceCIDR   string    `json:"serviceIpv4Cidr,omitempty"`
	LoadBalancing *switched `json:"elasticLoadBalancing,omitempty"`
}

// VPCConfig is where a cluster is, and how its endpoint is reached.
type VPCConfig struct {
	VPCID                  string   `json:"vpcId"`
	SubnetIDs              []string `json:"subnetIds"`
	ClusterSecurityGroupID string   `json:"clusterSecurityGroupId,omitempty"`
	SecurityGroupIDs       []string `json:"securityGroupIds,omitempty"`
	PublicAccess           bool     `json:"endpointPublicAccess"`
	PrivateAccess          bool     `json:"endpointPrivateAccess"`
	PublicAccessCIDRs      []string `json:"publicAccessCidrs"`
}

// ComputeConfig is set on an Auto Mode cluster.
type ComputeConfig struct {
	Enabled     bool     `json:"enabled"`
	NodePools   []string `json:"nodePools"`
	NodeRoleARN string   `json:"nodeRoleArn,omitempty"`
}

// AddCluster makes the cluster exist and be ACTIVE, as new: it has no
// profiles, add-ons or node groups, and only its creator has access.
func (s *Server) AddCluster(creator string) {
	s.locked(func() { s.activate(s.newCluster(creator)) })
}

// RemoveCluster makes the cluster and all that it holds vanish from the API.
func (s *Server) RemoveCluster() { s.locked(s.forgetCluster) }

// EditCluster changes what DescribeCluster returns. Status UPDATING makes
// profile operations conflict.
func (s *Server) EditCluster(edit func(*Cluster)) { s.locked(func() { edit(s.cluster) }) }

// Issuer is that of the cluster's tokens, less the scheme.
func (s *Server) Issuer() (issuer string) {
	s.locked(func() { issuer = strings.TrimPrefix(s.cluster.Identity.OIDC.Issuer, "https://") })
	return issuer
}

func (s *Server) forgetCluster() {
	s.cluster, s.profiles, s.addons, s.updates = nil, map[string]*Profile{}, map[string]*Addon{}, map[string]*update{}
	s.nodeGroups, s.entries = map[string]*NodeGroup{}, map[string]*AccessEntry{}
	s.associations, s.insights = nil, nil
}

func (s *Server) newCluster(creator string) *Cluster {
	s.forgetCluster()
	s.cluster = &Cluster{
		Name: s.config.Name, ARN: s.arn("cluster"), CreatedAt: stamp(), Version: s.config.Version, PlatformVersion: "eks.9",
		RoleARN: "arn:aws:iam::" + cloud.Account + ":role/cluster", Status: "CREATING", Tags: map[string]string{},
		VPC: VPCConfig{
			VPCID: s.config.VPC.ID, SubnetIDs: s.config.VPC.PrivateSubnets,
			ClusterSecurityGroupID: s.config.ClusterSecurityGroup, SecurityGroupIDs: s.config.SecurityGroups,
			PublicAccess: true, PrivateAccess: true, PublicAccessCIDRs: []string{cloud.Anywhere},
		},
	}
	s.cluster.Network.IPFamily, s.cluster.Access.AuthenticationMode = "ipv4", "API_AND_CONFIG_MAP"
	s.cluster.Identity.OIDC.Issuer = fmt.Sprintf("https://oidc.eks.%s.amazonaws.com/id/%s", cloud.Region, rand.Text())
	s.putEntry(AccessEntry{Principal: creator, Groups: []string{AdminGroup}})
	return s.cluster
}

func (s *Server) activate(c *Cluster) {
	c.Status, c.Endpoint, c.CertificateAuthority.Data = "ACTIVE", s.config.Endpoint, s.config.CA
	for _, entry := range s.entries {
		entry.worksAt = stamp().Add(s.settings.AccessDelay)
	}
}

func (s *Server) routeClusters() {
	s.handle("POST /clusters", "CreateCluster", s.createCluster)
	s.handle("DELETE /clusters/{cluster}", "DeleteCluster", s.deleteCluster)
	s.handle("GET /clusters/{cluster}", "DescribeCluster", func(request) (object, error) { return object{"cluster": s.cluster}, nil })
	s.handle("GET /clusters", "ListClusters", func(r request) (object, error) {
		if s.cluster == nil || !r.visible() {
			return s.page(r, "clusters", nil)
		}
		return s.page(r, "clusters", []string{s.cluster.Name})
	})
	s.handle("GET /tags/{arn}", "ListTagsForResource", s.withTags(func(_ request, tags map[string]string) (object, error) {
		return object{"tags": tags}, nil
	}))
	s.handle("POST /tags/{arn}", "TagResource", s.withTags(tag))
	s.handle("DELETE /tags/{arn}", "UntagResource", s.withTags(func(r request, tags map[string]string) (object, error) {
		keys := r.URL.Query()["tagKeys"]
		if len(keys) == 0 {
			return nil, failure(http.StatusBadRequest, "BadRequestException", "tagKeys must have at least 1 entry")
		}
		for _, key := range keys {
			delete(tags, key)
		}
		return object{}, nil
	}))
}

func (s *Server) deleteCluster(request) (object, error) {
	if len(s.profiles) > 0 {
		return nil, inUse("Cluster has Fargate Profiles in ACTIVE/CREATING state")
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(s.nodeGroups)), func(g *NodeGroup) bool { return g.Status != "DELETING" }) {
		return nil, inUse("Cluster has nodegroups attached")
	}
	s.cluster.Status = "DELETING"
	s.later(0, func() {
		s.config.Dismantle()
		s.RemoveCluster()
	})
	return object{"cluster": s.cluster}, nil
}

func (s *Server) withTags(handle func(request, map[string]string) (object, error)) func(request) (object, error) {
	return func(r request) (object, error) {
		byARN := map[string]map[string]string{}
		if s.cluster != nil && r.visible() {
			byARN[s.cluster.ARN] = s.cluster.Tags
			for _, p := range s.profiles {
				byARN[p.ARN] = p.Tags
			}
			for _, a := range s.addons {
				byARN[a.ARN] = a.Tags
			}
		}
		if tags, ok := byARN[r.PathValue("arn")]; ok {
			return handle(r, tags)
		}
		return nil, failure(http.StatusNotFound, "NotFoundException", "Resource was not found")
	}
}

func tag(r request, tags map[string]string) (object, error) {
	var in struct{ Tags map[string]string }
	if err := r.decode(&in); err != nil {
		return nil, err
	}
	merged := maps.Clone(tags)
	maps.Copy(merged, in.Tags)
	if problem := cmp.Or(tagProblem(in.Tags), tagProblem(merged)); problem != "" {
		return nil, failure(http.StatusBadRequest, "BadRequestException", "%s", problem)
	}
	maps.Copy(tags, in.Tags)
	return object{}, nil
}

func tagProblem(tags map[string]string) string {
	if len(tags) < 1 || len(tags) > 50 {
		return "Tags must have between 1 and 50 entries"
	}
	for key, value := range tags {
		if n := len([]rune(key)); n < 1 || n > 128 || len([]rune(value)) > 256 || strings.HasPrefix(strings.ToLower(key), "aws:") {
			return "Invalid tag: " + key
		}
	}
	return ""
}
