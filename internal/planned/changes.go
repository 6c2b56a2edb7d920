package planned

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"terraform-provider-preflight/internal/input"
)

// Changes are what an apply does to the account, in the SDK's own forms. Whatever has no id yet has a placeholder.
type Changes struct {
	// Subnets, VPCs and SecurityGroups are by id. They have those that the plan keeps too, for when AWS is not asked.
	Subnets        map[string]ec2types.Subnet
	VPCs           map[string]*VPC
	SecurityGroups map[string]string
	Zones          []ec2types.AvailabilityZone

	// RouteTables are by id. TableOf gives a subnet's table, or "" if it loses its own.
	RouteTables map[string]*RouteTable
	TableOf     map[string]string
	NATGateways map[string]ec2types.NatGateway
	// Endpoints without a VPC, or with no list of route tables, count for all.
	Endpoints   map[string]*ec2types.VpcEndpoint
	DHCPOptions map[string]ec2types.DhcpOptions
	// ACLs are by id, and ACLOf gives a subnet's.
	ACLs  map[string]*ACL
	ACLOf map[string]string

	Templates map[string]ec2types.ResponseLaunchTemplateData
	// Roles are by name, Policies by ARN, and Keys by id, ARN and alias.
	Roles    map[string]*Role
	Policies map[string]input.Fact[*string]
	Keys     map[string]*Key
	// VolumesHidden is set if the apply changes how the account encrypts volumes by default.
	VolumesHidden bool

	// RoutesHidden and ACLsHidden name a resource whose effect the plan does not show, so that the others may not be the whole.
	RoutesHidden, ACLsHidden string
	// CutsRoutes is set if the apply deletes or changes a part of a way out.
	CutsRoutes bool

	addresses []string
}

// VPC is a VPC of the plan.
type VPC struct {
	Resource
	Ranges                   []string
	DNSSupport, DNSHostnames input.Fact[bool]
	// HostnamesByDefault is set if DNS hostnames are off only because the argument is not set.
	HostnamesByDefault bool
	// These are empty if they stay as they are.
	MainTable, DefaultACL, DHCPOptions string
}

// RouteTable is the changes to one table.
type RouteTable struct {
	// Replaced is set if the routes that it has now do not stay. Removed are the destinations of those that go.
	Replaced bool
	Removed  sets.Set[string]
	Added    []ec2types.Route
}

// ACL is the changes to one network ACL.
type ACL struct {
	Replaced bool
	Added    []ec2types.NetworkAclEntry
}

// Role is the changes to one IAM role.
type Role struct {
	New bool
	// Trust is nil if it stays as it is.
	Trust *input.Fact[*string]
	// Attached and Detached are ARNs. Inline is by name, and is nil for one that goes.
	Attached, Detached []string
	Inline             map[string]*input.Fact[*string]
}

// Key is the changes to one KMS key.
type Key struct {
	New, Disabled bool
	// Policy is nil if it stays as it is.
	Policy *input.Fact[*string]
	// Granted is set if a grant may let Auto Scaling use it.
	Granted bool
}

// NewChanges returns no changes.
func NewChanges() *Changes {
	return &Changes{
		Subnets:        map[string]ec2types.Subnet{},
		VPCs:           map[string]*VPC{},
		SecurityGroups: map[string]string{},
		RouteTables:    map[string]*RouteTable{},
		TableOf:        map[string]string{},
		NATGateways:    map[string]ec2types.NatGateway{},
		Endpoints:      map[string]*ec2types.VpcEndpoint{},
		DHCPOptions:    map[string]ec2types.DhcpOptions{},
		ACLs:           map[string]*ACL{},
		ACLOf:          map[string]string{},
		Templates:      map[string]ec2types.ResponseLaunchTemplateData{},
		Roles:          map[string]*Role{},
		Policies:       map[string]input.Fact[*string]{},
		Keys:           map[string]*Key{},
	}
}

const placeholderMark = "(planned)"

var placeholderPattern = regexp.MustCompile(`(?:arn:aws:iam:::[a-z]+/|[a-z]+-)?\(planned\)(\d+)`)

// Placeholder returns an id that stands for the resource at an address. It begins with prefix, by which rules tell a route's target.
func (c *Changes) Placeholder(prefix, address string) string {
	c.addresses = append(c.addresses, address)
	return fmt.Sprintf("%s%s%d", prefix, placeholderMark, len(c.addresses)-1)
}

// IsPlaceholder reports whether an id is one that AWS does not know.
func IsPlaceholder(id string) bool { return strings.Contains(id, placeholderMark) }

// WithAddresses puts each resource's address in the place of its placeholder.
func (c *Changes) WithAddresses(text string) string {
	return placeholderPattern.ReplaceAllStringFunc(text, func(id string) string {
		i, err := strconv.Atoi(placeholderPattern.FindStringSubmatch(id)[1])
		if err != nil || i >= len(c.addresses) {
			return id
		}
		return c.addresses[i]
	})
}

// Unknown is the fact for a value that is known only during the apply.
func Unknown[T any]() input.Fact[T] {
	return input.Fact[T]{Source: input.Source{State: input.NotCollected, Detail: "the plan does not show it"}}
}
