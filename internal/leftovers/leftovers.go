// Package leftovers finds what a cluster's controllers have made in AWS. It only reads.
//
// A thing is the cluster's only by a controller's own mark and the VPC, and never if it was made before the cluster. The cluster's tag
// alone proves nothing: modules put it on node groups, and people on subnets.
package leftovers

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/cluster"
)

// Actions are all the calls that a Finder makes.
var Actions = []string{
	"ec2:DescribeInstances", "ec2:DescribeNetworkInterfaces", "ec2:DescribeSecurityGroups", "ec2:DescribeVolumes",
	"elasticloadbalancing:DescribeLoadBalancers", "elasticloadbalancing:DescribeTags", "elasticloadbalancing:DescribeTargetGroups",
	"logs:DescribeLogGroups",
}

// Kind is a kind of thing in AWS.
type Kind string

// The kinds.
const (
	Instance      Kind = "instance"
	LoadBalancer  Kind = "load balancer"
	TargetGroup   Kind = "target group"
	Interface     Kind = "network interface"
	GroupRule     Kind = "rule of security group"
	SecurityGroup Kind = "security group"
	Volume        Kind = "volume"
	LogGroup      Kind = "log group"
)

// deletionOrder has each kind before those that it holds.
var deletionOrder = []Kind{Instance, LoadBalancer, TargetGroup, Interface, GroupRule, SecurityGroup, Volume, LogGroup}

// Leftover is one thing that is still in AWS.
type Leftover struct {
	Kind Kind
	// ID is its id, or the name of a load balancer, a target group or a log group.
	ID   string
	Note string
	// Command removes it. It is empty for what AWS removes by itself.
	Command string
	// Doubt says why it is not confirmed to be the cluster's.
	Doubt string
	// Abandoned is set if no controller is going to remove it, so that waiting is of no use.
	Abandoned bool
}

// Cluster says whose leftovers to find.
type Cluster struct {
	Name string
	// VPC is empty if it is not known, and nothing is then confirmed.
	VPC string
	// Created is zero if it is not known. Replaced is when another cluster took the name, if one has.
	Created, Replaced time.Time
	// Gone is set if the cluster can no longer be asked what it had.
	Gone bool
}

// Objects is what a living cluster says of its things in AWS.
type Objects struct {
	// Stacks are the names, as controllers put them in tags, of the objects that are to go. Hostnames are their load balancers'.
	Stacks, Hostnames []string
	// Volumes are the ids of those that are to go.
	Volumes []string
	// KeptStacks and KeptPools are those of the objects and NodePools that stay.
	KeptStacks, KeptPools []string
}

// Finder finds a cluster's leftovers. It remembers what it has seen to be the cluster's, since the evidence goes first:
// a security group has no date, and is known by its load balancer.
type Finder struct {
	cluster Cluster
	account *cluster.AWS
	// keeps reports whether the user wants a thing, by its ID, left alone.
	keeps func(id string) bool

	stacks, hostnames, volumes sets.Set[string]
	keptStacks, keptPools      sets.Set[string]
	// known are the ids and ARNs of the things that have been the cluster's.
	known sets.Set[string]
	// balancerTags are by ARN, or by the name of a classic load balancer.
	balancerTags map[string]tags
}

// NewFinder does no I/O.
func NewFinder(account *cluster.AWS, of Cluster, keeps func(id string) bool) *Finder {
	return &Finder{
		cluster: of, account: account, keeps: keeps, balancerTags: map[string]tags{},
		stacks: sets.New[string](), hostnames: sets.New[string](), volumes: sets.New[string](), known: sets.New[string](),
		keptStacks: sets.New[string](), keptPools: sets.New[string](),
	}
}

// Note adds to what is known of the cluster's objects.
func (f *Finder) Note(objects Objects) {
	f.stacks.Insert(objects.Stacks...)
	f.hostnames.Insert(objects.Hostnames...)
	f.volumes.Insert(objects.Volumes...)
	f.keptStacks.Insert(objects.KeptStacks...)
	f.keptPools.Insert(objects.KeptPools...)
}

// Found is the result of one look.
type Found struct {
	// Leftovers are in an order in which they can be deleted.
	Leftovers []Leftover
	// Untied counts the security groups and target groups that have a controller's mark for the cluster's name, and that nothing
	// ties to this cluster. They may be an earlier one's.
	Untied int
	// Denied are the actions that AWS refused. What they would show is missing.
	Denied []string
}

// Find looks once.
func (f *Finder) Find(ctx context.Context) (Found, error) {
	things, err := f.read(ctx)
	if err != nil {
		return Found{}, err
	}
	return f.sort(things), nil
}

func (f *Finder) sort(things *things) Found {
	s := &sorting{Finder: f, things: things, foreign: sets.New[string](), olderStacks: sets.New[string]()}
	s.Denied = things.denied
	s.addInstances()
	s.addLoadBalancers()
	s.addTargetGroups()
	s.addInterfaces()
	s.addSecurityGroups()
	s.addVolumes()
	s.addLogGroup()
	slices.SortStableFunc(s.Leftovers, func(a, b Leftover) int {
		return cmp.Or(slices.Index(deletionOrder, a.Kind)-slices.Index(deletionOrder, b.Kind), cmp.Compare(a.ID, b.ID))
	})
	return s.Found
}

// sorting is one pass over what was read.
type sorting struct {
	*Finder
	*things
	Found
	// foreign are the ARNs and the security groups of the load balancers that are not to go, and olderStacks the stacks of those that
	// are of another cluster of this name.
	foreign, olderStacks sets.Set[string]
}

func (s *sorting) add(l Leftover) {
	switch {
	case s.keeps(l.ID):
		return
	case l.Kind == LogGroup:
	case s.cluster.VPC == "":
		l.Doubt = "the cluster's VPC is not known"
	case !s.cluster.Replaced.IsZero():
		l.Doubt = "the cluster that now has the name may have taken it over"
	}
	s.Leftovers = append(s.Leftovers, l)
}

// inLifetime reports whether something that was made at that time can be the cluster's. A zero time can.
func (s *sorting) inLifetime(made time.Time) bool {
	// Some of AWS's times have no fraction of a second.
	isOlder := made.Before(s.cluster.Created.Truncate(time.Second))
	isNewer := !s.cluster.Replaced.IsZero() && made.After(s.cluster.Replaced)
	return made.IsZero() || (!isOlder && !isNewer)
}

// command spells a call of the AWS CLI. Names and tags come from the account, so each value is quoted.
func (s *sorting) command(operation string, flagsAndValues ...string) string {
	words := []string{"aws", operation, "--region", wording.ShellQuote(s.account.Region)}
	for pair := range slices.Chunk(flagsAndValues, 2) {
		words = append(words, pair[0], wording.ShellQuote(pair[1]))
	}
	return strings.Join(words, " ")
}
