package facts

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// Account reads what pods and nodes need from the AWS account.
type Account struct {
	*check.Pass
	// Read is false when the account is not worth its calls. A file that has the inputs is still checked.
	Read bool
	// Required is set when these inputs are the whole verdict, so that a failed read makes the check unknown.
	Required bool
	// Planned takes the place of the connection's cluster.
	Planned *input.Cluster
}

// EKS returns the cluster that the account is judged for, or nil.
func (a Account) EKS() *input.Cluster {
	if a.Planned != nil {
		return a.Planned
	}
	return a.Pass.EKS()
}

// fromAccount also reports whether the input was read.
func fromAccount[V any](a Account, lookup *input.Lookup[string, V], id string) (V, bool) {
	fact := check.GetIf(a.Pass, a.Read, lookup, id)
	return fact.Value, a.has(fact.Source)
}

func (a Account) has(source input.Source) bool {
	if a.Required {
		return a.Require(check.Fargate, source, "AWS facts")
	}
	return a.Optional(source)
}

// ProfileAudit is what the account shows of a Fargate profile's subnets and role.
type ProfileAudit struct {
	// VPC is the cluster's or, without a cluster, that of the first subnet.
	VPC     string
	Subnets []SubnetAudit
	DNS     VPCDNS
	Role    ExecutionRoleAudit
}

// StopsPods reports whether the audit confirms anything that keeps pods from running.
func (a ProfileAudit) StopsPods() bool {
	return a.Role.Invalid() || a.DNS.Off() || slices.ContainsFunc(a.Subnets, func(s SubnetAudit) bool {
		return s.Location != InRegion || s.Exhausted() || s.NoIPv6Range || s.Public || s.ECR.Blocked() || s.APIServer.Blocked()
	})
}

// SubnetLocation says whether Fargate can use a subnet at all.
type SubnetLocation int

// The locations.
const (
	InRegion SubnetLocation = iota
	NoSuchSubnet
	InOtherVPC
	OnOutpost
	InEdgeZone
)

// SubnetAudit is what the account shows of one subnet. The fields after Location are set only for InRegion.
type SubnetAudit struct {
	ID string
	// Subnet is nil for NoSuchSubnet.
	Subnet   *input.Subnet
	Location SubnetLocation

	Routing SubnetRouting
	// Public is set for any route to an internet gateway, one for IPv6 included, since AWS then calls the subnet public.
	Public         bool
	ECR, APIServer Reach
	// IPv6 and NoIPv6Range are set only on an IPv6 cluster.
	IPv6        Reach
	NoIPv6Range bool
}

// Exhausted reports whether a usable subnet has no free address.
func (s SubnetAudit) Exhausted() bool { return s.Location == InRegion && s.Subnet.FreeAddresses == 0 }

// AuditProfile leaves out the subnets that could not be read.
func (a Account) AuditProfile(subnets []string, roleARN string) ProfileAudit {
	var audit ProfileAudit
	clusterARN := ""
	if a.EKS() != nil {
		audit.VPC = a.EKS().VPC
		clusterARN = a.EKS().ARN
	}
	// The cluster and the role must both be in the caller's account.
	caller, _ := arn.Parse(cmp.Or(clusterARN, roleARN))
	vpcSeen := false
	for _, id := range model.Distinct(subnets) {
		subnet, ok := fromAccount(a, input.Subnets, id)
		if !ok {
			continue
		}
		if subnet != nil {
			audit.VPC = cmp.Or(audit.VPC, subnet.VPC)
			vpcSeen = vpcSeen || subnet.VPC == audit.VPC
		}
		audit.Subnets = append(audit.Subnets, a.AuditSubnet(id, subnet, audit.VPC, caller.AccountID))
	}
	if vpcSeen {
		audit.DNS = a.VPCDNS(audit.VPC)
	}
	audit.Role = a.auditExecutionRole(roleARN)
	return audit
}

// AuditSubnet takes nil for a subnet that does not exist. callerAccount may be empty.
func (a Account) AuditSubnet(id string, subnet *input.Subnet, vpc, callerAccount string) SubnetAudit {
	audit := SubnetAudit{ID: id, Subnet: subnet, Location: locationOf(subnet, vpc)}
	if audit.Location == InRegion {
		audit.NoIPv6Range = a.LacksIPv6Range(id)
		a.auditEgress(&audit, callerAccount)
	}
	return audit
}

// edgeZone matches the name of a Local or Wavelength Zone, which goes on after the
// region's number with a hyphen. An Availability Zone's has only a letter there.
var edgeZone = regexp.MustCompile(`-\d+-[a-z]`)

func locationOf(subnet *input.Subnet, vpc string) SubnetLocation {
	switch {
	case subnet == nil:
		return NoSuchSubnet
	case subnet.VPC != vpc:
		return InOtherVPC
	case subnet.Outpost != "":
		return OnOutpost
	case edgeZone.MatchString(subnet.Zone):
		return InEdgeZone
	}
	return InRegion
}

func (a Account) auditEgress(audit *SubnetAudit, callerAccount string) {
	routing, ok := a.Routing(audit.Subnet.VPC, audit.ID)
	if !ok {
		return
	}
	if callerAccount != "" && audit.Subnet.Owner != callerAccount {
		routing.SharedBy = audit.Subnet.Owner
	}
	audit.Routing = routing
	switch {
	case slices.ContainsFunc(routing.Table.Routes, ToInternetGateway):
		audit.Public = true
	case routing.SharedBy != "" && routing.Table.ID == "":
		audit.ECR = Reach{Problem: SharedTableHidden}
	default:
		audit.ECR = a.ReachECR(routing)
		audit.APIServer = a.ReachAPIServer(routing)
		audit.IPv6 = a.ReachIPv6(routing)
	}
}

// Routing returns a subnet's routes, and whether they could be read.
func (a Account) Routing(vpc, subnet string) (SubnetRouting, bool) {
	// A route to a NAT gateway that cannot be read is taken to work.
	natGateways := check.GetIf(a.Pass, a.Read, input.NATGateways, vpc).Value
	tables, ok := fromAccount(a, input.RouteTables, vpc)
	return SubnetRouting{VPC: vpc, Subnet: subnet, Table: tableOf(tables, subnet), tables: tables, natGateways: natGateways}, ok
}

// VPCDNS says which of a VPC's two DNS attributes are seen to be off.
type VPCDNS struct{ SupportOff, HostnamesOff bool }

// Off reports whether either attribute is off.
func (d VPCDNS) Off() bool { return d.SupportOff || d.HostnamesOff }

// VPCDNS reads a VPC's DNS attributes.
func (a Account) VPCDNS(vpc string) VPCDNS {
	support, supportRead := fromAccount(a, input.VPCDNSSupport, vpc)
	hostnames, hostnamesRead := fromAccount(a, input.VPCDNSHostnames, vpc)
	return VPCDNS{SupportOff: supportRead && !support, HostnamesOff: hostnamesRead && !hostnames}
}
