// Package planned describes clusters as they are to be after an apply, and the AWS account around them. A Terraform plan or a
// data source's arguments fill it, and rules judge it.
package planned

import (
	"slices"

	"terraform-provider-preflight/internal/model"
)

// Plan is the clusters of one account and region.
type Plan struct {
	Location Location
	Clusters []*Cluster
	// Counted are the resources of the network that count against a quota, and that the apply makes or deletes.
	Counted []Counted
	Changes *Changes
}

// Location says where a plan applies. Each field is empty if the plan does not tell.
type Location struct {
	Region, Account string
	// Profile is the provider's, and Caller the ARN of the identity that made the plan.
	Profile, Caller string
	// RegionHidden and AccountHidden are set if the provider block chooses one, in a way that the plan does not show.
	RegionHidden, AccountHidden bool
}

// Action is what an apply does to a resource.
type Action int

// The actions.
const (
	Keep Action = iota
	Create
	Update
	Replace
	Delete
)

// Resource is what all parts of a plan have. An argument that is unknown or unset is the zero value of its field.
type Resource struct {
	Address, Type string
	Action        Action
	// Changed are the arguments that an update changes.
	Changed []string
	// Unknown are the arguments whose values are known only during the apply.
	Unknown []string
	// Outline is set for what a data source describes. Only some arguments are given, and it may exist already.
	Outline bool
}

// Ref names the resource in a finding.
func (r Resource) Ref() model.Ref { return model.Ref{Kind: r.Type, Name: r.Address} }

// New reports whether the apply makes the resource, for the first time or again.
func (r Resource) New() bool { return r.Action == Create || r.Action == Replace }

// Exists reports whether the resource is there after the apply.
func (r Resource) Exists() bool { return r.Action != Delete }

// Sends reports whether the apply sends any of these arguments to AWS.
func (r Resource) Sends(arguments ...string) bool {
	return r.New() || slices.ContainsFunc(arguments, func(argument string) bool { return slices.Contains(r.Changed, argument) })
}

// Knows reports whether an argument is known, or known to be unset.
func (r Resource) Knows(argument string) bool { return !slices.Contains(r.Unknown, argument) }

// Cluster is an EKS cluster with all that belongs to it. One that the plan only refers to has no Address, and no arguments but Name.
type Cluster struct {
	Resource
	// Name is empty if it is unknown. FormerName is that of the cluster that a replacement deletes.
	Name, FormerName       string
	Version, FormerVersion string
	RoleARN                string
	// VPC is set for a cluster that exists.
	VPC            string
	Subnets        Subnets
	SecurityGroups []string

	PrivateAccess, PublicAccess bool
	PublicCIDRs                 []string
	IPv6                        bool
	ServiceCIDR                 string
	RemoteNodes, RemotePods     []string
	OnOutpost                   bool

	AuthMode       string
	CreatorIsAdmin bool
	EncryptionKey  string
	AutoMode       AutoMode
	// WithoutDefaultAddons is set if EKS does not install the VPC CNI, CoreDNS and kube-proxy by itself.
	WithoutDefaultAddons bool

	LogGroup          *Resource
	NodeGroups        []*NodeGroup
	Addons            []*Addon
	Profiles          []*Profile
	AccessEntries     []*AccessEntry
	AccessPolicies    []*AccessPolicy
	PodIdentities     []*PodIdentity
	IdentityProviders []*IdentityProvider
	Surroundings
}

// AutoMode is the three switches of EKS Auto Mode, and its built-in pools.
type AutoMode struct {
	Compute, LoadBalancing, Storage bool
	NodePools                       []string
	HasNodeRole                     bool
}

// Surroundings is what else a plan has that may serve a cluster. The plan does not show which cluster these are for.
type Surroundings struct {
	// Partial is set if the cluster may have parts that are not listed, so that nothing follows from the lack of one.
	Partial string
	// OtherCompute is the address of something that may bring nodes, such as an Auto Scaling group or Karpenter.
	OtherCompute string
	// OtherCNIs are the resources that install a network plugin.
	OtherCNIs []Step
	// CNIHasOwnRole is set if a role for pods has the VPC CNI's policy.
	CNIHasOwnRole bool
	// DNSRestarts are the resources that may restart CoreDNS's pods.
	DNSRestarts []Step
	// MetadataReaders are the releases of the load balancer controller that must learn their VPC from instance metadata.
	MetadataReaders []Resource
	// Removals is set if the apply deletes Helm releases or Kubernetes objects.
	Removals bool
}

// Step is a resource, with its place in the order of the apply.
type Step struct {
	Resource
	// After are the addresses of the node groups, profiles, add-ons and access entries that it is seen to wait for.
	After []string
	// OrderHidden is set if it may wait for more, through a local.
	OrderHidden bool
}

// WaitsFor reports whether the plan shows that other is made first.
func (s Step) WaitsFor(other Resource) bool { return slices.Contains(s.After, other.Address) }

// AmongAwaited returns those of the addresses that it waits for.
func (s Step) AmongAwaited(addresses []string) []string {
	return slices.DeleteFunc(slices.Clone(addresses), func(address string) bool { return !slices.Contains(s.After, address) })
}

// Counted is a VPC, an internet gateway, an Elastic IP address or a NAT gateway.
type Counted struct {
	Resource
	// Subnet is a NAT gateway's.
	Subnet string
}
