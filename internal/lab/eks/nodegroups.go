package eks

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"terraform-provider-preflight/internal/lab/sandbox"
)

// NodeGroup is what DescribeNodegroup returns. One that CreateNodegroup made starts nodes; one from PutNodeGroup does not.
type NodeGroup struct {
	Name        string    `json:"nodegroupName"`
	ARN         string    `json:"nodegroupArn"`
	ClusterName string    `json:"clusterName"`
	CreatedAt   Timestamp `json:"createdAt"`
	Status      string    `json:"status"`
	NodeRole    string    `json:"nodeRole"`
	Scaling     Scaling   `json:"scalingConfig"`
	Health      Health    `json:"health"`
	Subnets     []string  `json:"subnets,omitempty"`
	// AMIType is CUSTOM where the LaunchTemplate names an image.
	AMIType        string            `json:"amiType,omitempty"`
	LaunchTemplate *LaunchTemplate   `json:"launchTemplate,omitempty"`
	WarmPool       *WarmPool         `json:"warmPoolConfig,omitempty"`
	Version        string            `json:"version,omitempty"`
	ReleaseVersion string            `json:"releaseVersion,omitempty"`
	CapacityType   string            `json:"capacityType,omitempty"`
	InstanceTypes  []string          `json:"instanceTypes,omitempty"`
	DiskSize       int               `json:"diskSize,omitempty"`
	Labels         map[string]string `json:"labels,omitempty"`
	Taints         []Taint           `json:"taints,omitempty"`
	Tags           map[string]string `json:"tags,omitempty"`
	RemoteAccess   *struct{}         `json:"remoteAccess,omitempty"`
}

// Taint is one of a node group. The lab's nodes do not get it.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

// WarmPool is a node group's reserve of instances. It starts none.
type WarmPool struct {
	Enabled bool   `json:"enabled"`
	State   string `json:"poolState"`
}

// LaunchTemplate names a version of one.
type LaunchTemplate struct {
	ID      string `json:"id"`
	Name    string `json:"name,omitempty"`
	Version string `json:"version"`
}

// Scaling is a node group's size.
type Scaling struct {
	Min     int `json:"minSize"`
	Max     int `json:"maxSize"`
	Desired int `json:"desiredSize"`
}

// PutNodeGroup adds or replaces a node group, and fills in its identifiers.
func (s *Server) PutNodeGroup(g NodeGroup) { s.locked(func() { s.putNodeGroup(&g) }) }

func (s *Server) putNodeGroup(g *NodeGroup) {
	g.ARN, g.ClusterName, g.CreatedAt = s.arn("nodegroup", g.Name, uuid()), s.config.Name, stamp()
	g.NodeRole = cmp.Or(g.NodeRole, s.config.NodeRole)
	s.nodeGroups[g.Name] = g
}

func (s *Server) routeNodeGroups() {
	const path = "/clusters/{cluster}/node-groups"
	withGroup := func(handle func(*NodeGroup)) func(request) (object, error) {
		return func(r request) (object, error) {
			g := s.nodeGroups[r.PathValue("name")]
			if g == nil {
				return nil, notFound("No node group found for name: %s.", r.PathValue("name"))
			}
			handle(g)
			return object{"nodegroup": g}, nil
		}
	}
	s.handle("POST "+path, "CreateNodegroup", s.createNodeGroup)
	s.handle("GET "+path, "ListNodegroups", func(r request) (object, error) {
		return s.page(r, "nodegroups", slices.Collect(maps.Keys(s.nodeGroups)))
	})
	s.handle("GET "+path+"/{name}", "DescribeNodegroup", withGroup(func(*NodeGroup) {}))
	s.handle("DELETE "+path+"/{name}", "DeleteNodegroup", withGroup(func(g *NodeGroup) {
		g.Status = "DELETING"
		s.later(0, func() {
			s.config.RemoveNodes(s.ctx, g.Name)
			s.locked(func() { delete(s.nodeGroups, g.Name) })
		})
	}))
}

func (s *Server) createNodeGroup(r request) (object, error) {
	g := &NodeGroup{}
	if err := r.decode(g); err != nil {
		return nil, err
	}
	cluster := *s.cluster
	g.Version = cmp.Or(g.Version, cluster.Version)
	g.CapacityType = cmp.Or(g.CapacityType, "ON_DEMAND")
	if err := g.validate(cluster.Version); err != nil {
		return nil, err
	}
	launch := &launch{group: g, cluster: cluster, aws: s.config.AWS}
	if err := s.unlocked(launch.prepare); err != nil {
		return nil, err
	}
	if s.nodeGroups[g.Name] != nil {
		return nil, inUse("NodeGroup already exists with name %s and cluster name %s", g.Name, cluster.Name)
	}
	g.Status = "CREATING"
	s.putNodeGroup(g)
	if s.entries[g.NodeRole] == nil && cluster.Access.AuthenticationMode != "CONFIG_MAP" {
		s.putEntry(AccessEntry{Principal: g.NodeRole, Type: "EC2_LINUX"})
	}
	s.later(0, func() { s.startNodes(launch) })
	return object{"nodegroup": g}, nil
}

var (
	groupName     = regexp.MustCompile(`^[0-9A-Za-z][A-Za-z0-9_-]*$`)
	qualifiedName = regexp.MustCompile(`^([a-z0-9.-]+/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$`)
	reservedLabel = regexp.MustCompile(`^(kubernetes\.io|k8s\.io|eks\.amazonaws\.com)/`)
)

func (g *NodeGroup) validate(clusterVersion string) error {
	behind := minorOf(clusterVersion) - minorOf(g.Version)
	switch {
	case !groupName.MatchString(g.Name):
		return invalidParameter("The nodegroup name parameter contains invalid characters.")
	case g.Scaling.Min > g.Scaling.Desired:
		return invalidParameter("minSize can't be greater than desiredSize")
	case g.Scaling.Desired > g.Scaling.Max:
		return invalidParameter("desiredSize can't be greater than maxSize")
	case behind < 0 || behind > 3:
		return invalidParameter("Cluster Kubernetes version %s does not support Nodegroup Kubernetes version %s", clusterVersion, g.Version)
	case strings.HasPrefix(g.AMIType, "AL2_") && minorOf(g.Version) > 32:
		return invalidParameter("AMI Type %s is only supported for kubernetes versions 1.32 or earlier", g.AMIType)
	case g.LaunchTemplate == nil && g.AMIType == "CUSTOM":
		return invalidParameter("Launch template details can't be null for Custom ami type node group")
	case g.LaunchTemplate != nil && g.DiskSize > 0:
		return invalidParameter("Disk size must be specified within the launch template.")
	case g.LaunchTemplate != nil && g.RemoteAccess != nil:
		return invalidParameter("Remote access configuration cannot be specified with a launch template.")
	}
	for key := range g.Labels {
		if reservedLabel.MatchString(key) {
			return invalidParameter("Label cannot start with reserved prefixes [kubernetes.io/, k8s.io/, eks.amazonaws.com/]")
		}
		if !qualifiedName.MatchString(key) {
			return invalidParameter("Invalid value: %s : field must consist of alphanumeric characters, '-', '_' or '.'", key)
		}
	}
	for _, taint := range g.Taints {
		if !qualifiedName.MatchString(taint.Key) {
			return invalidParameter("invalid taint spec: %s", taint.Key)
		}
	}
	return nil
}

// joinTime stands for the half hour after which EKS gives up on a group's nodes.
const joinTime = 8 * time.Second

// startNodes ends a group's creation. What nodes need may still be on its way, so it is asked for until joinTime has passed.
func (s *Server) startNodes(l *launch) {
	var issue Issue
	for deadline := time.Now().Add(joinTime); ; {
		issue = l.issue(s.ctx, s.networkPlugin())
		if issue.Code == "" || time.Now().After(deadline) || !sandbox.Sleep(s.ctx, time.Second) {
			break
		}
	}
	if issue.Code == "" {
		ctx, cancel := context.WithTimeout(s.ctx, time.Minute)
		defer cancel()
		if err := s.config.AddNodes(ctx, l.group.Name, l.group.Scaling.Desired); err != nil {
			issue = Issue{Code: "InternalFailure", Message: err.Error()}
		}
	}
	s.locked(func() {
		l.group.Status = "ACTIVE"
		if issue.Code != "" {
			l.group.Status, l.group.Health.Issues = "CREATE_FAILED", []Issue{issue}
		}
	})
}

// networkPlugin is the state of the VPC CNI.
type networkPlugin struct{ installed, ownRole bool }

func (s *Server) networkPlugin() (plugin networkPlugin) {
	s.locked(func() {
		addon := s.addons["vpc-cni"]
		plugin.installed = addon != nil || (s.cluster != nil && !s.cluster.withoutCNI)
		plugin.ownRole = addon != nil && addon.RoleARN != ""
	})
	return plugin
}
