package facts

import (
	"net/netip"
	"slices"
	"strings"

	"terraform-provider-preflight/internal/input"
)

// SubnetRouting is where one subnet's packets can go.
type SubnetRouting struct {
	VPC, Subnet string
	// Table is the subnet's route table, one of the VPC's tables.
	Table       input.RouteTable
	tables      []input.RouteTable
	natGateways []input.NATGateway
	// SharedBy is the account that owns the subnet, if that is not the caller's.
	// The caller then sees its route table, and none of its NAT gateways or endpoints.
	SharedBy string
}

// tableOf returns a subnet's route table: its own, or else the main one.
func tableOf(tables []input.RouteTable, subnet string) (main input.RouteTable) {
	for _, table := range tables {
		if slices.Contains(table.Subnets, subnet) {
			return table
		}
		if table.Main {
			main = table
		}
	}
	return main
}

// natGateway returns the NAT gateway with this id, or nil if none was seen.
func (s SubnetRouting) natGateway(id string) *input.NATGateway {
	i := slices.IndexFunc(s.natGateways, func(g input.NATGateway) bool { return g.ID == id })
	if i >= 0 {
		return &s.natGateways[i]
	}
	return nil
}

// destinationOf returns an invalid prefix for a route to a prefix list.
func destinationOf(r input.Route) netip.Prefix {
	prefix, _ := netip.ParsePrefix(r.Destination)
	return prefix
}

// IsIPv6Route reports whether a route's destination is an IPv6 range.
func IsIPv6Route(r input.Route) bool { return destinationOf(r).Addr().Is6() }

// isDefault also accepts the halves that some networks split a default route into.
func isDefault(r input.Route) bool {
	return destinationOf(r).IsValid() && destinationOf(r).Bits() <= 1
}

// IsIPv4Default reports whether a route is a default route for IPv4.
func IsIPv4Default(r input.Route) bool { return isDefault(r) && !IsIPv6Route(r) }

// ToInternetGateway reports whether a working route leads to an internet gateway.
func ToInternetGateway(r input.Route) bool {
	return strings.HasPrefix(r.Target, "igw-") && !r.Blackhole
}

var privateRanges = []netip.Prefix{
	netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"),
	netip.MustParsePrefix("172.16.0.0/12"), netip.MustParsePrefix("192.168.0.0/16"),
}

func toPrivateRange(r input.Route) bool { return InPrivateRange(destinationOf(r)) }

// InPrivateRange reports whether a range lies within those of RFC 1918, or of carrier-grade NAT.
func InPrivateRange(prefix netip.Prefix) bool {
	return slices.ContainsFunc(privateRanges, func(private netip.Prefix) bool {
		return private.Contains(prefix.Addr()) && private.Bits() <= prefix.Bits()
	})
}

// forwarders are the prefixes of the targets that pass packets on to another
// network: gateways, peering, appliances and Cloud WAN.
var forwarders = []string{"nat-", "tgw-", "vgw-", "pcx-", "eni-", "i-", "vpce-", "arn:"}

func forwards(r input.Route) bool {
	// With a prefix list the endpoint is S3's or DynamoDB's gateway; with a CIDR it is a firewall.
	if strings.HasPrefix(r.Target, "vpce-") && !destinationOf(r).IsValid() {
		return false
	}
	return isDefault(r) || toForwarder(r)
}

func toForwarder(r input.Route) bool {
	return slices.ContainsFunc(forwarders, func(prefix string) bool { return strings.HasPrefix(r.Target, prefix) })
}

// Broken reports whether a route is a blackhole, or leads to a NAT gateway that has failed or is being deleted.
func (s SubnetRouting) Broken(r input.Route) bool {
	state := s.NATState(r)
	return r.Blackhole || (state != "" && state != "available" && state != "pending")
}

// NATState returns the state of the NAT gateway that a route leads to, or "".
func (s SubnetRouting) NATState(r input.Route) string {
	nat := s.natGateway(r.Target)
	if nat != nil {
		return nat.State
	}
	return ""
}

// exits returns the working routes that may carry IPv4 out of the VPC.
func (s SubnetRouting) exits() []input.Route {
	return slices.DeleteFunc(slices.Clone(s.Table.Routes), func(r input.Route) bool {
		return IsIPv6Route(r) || !forwards(r) || s.Broken(r)
	})
}

// Public reports whether the subnet's IPv4 default route goes to an internet gateway.
func (s SubnetRouting) Public() bool {
	return slices.ContainsFunc(s.Table.Routes, func(r input.Route) bool { return IsIPv4Default(r) && ToInternetGateway(r) })
}

// Isolated reports whether no route carries IPv4 out of the VPC.
func (s SubnetRouting) Isolated() bool { return len(s.exits()) == 0 }

// HasIPv6Default reports whether the subnet has a working default route for IPv6.
func (s SubnetRouting) HasIPv6Default() bool {
	return slices.ContainsFunc(s.Table.Routes, func(r input.Route) bool { return IsIPv6Default(r) && !r.Blackhole })
}

// onward returns the IPv4 default routes of a zonal NAT gateway's own subnet that can carry its traffic.
func (s SubnetRouting) onward(nat *input.NATGateway) []input.Route {
	return slices.DeleteFunc(slices.Clone(tableOf(s.tables, nat.Subnet).Routes), func(r input.Route) bool {
		// An internet gateway drops what a private NAT gateway sends it.
		return !IsIPv4Default(r) || r.Blackhole || r.Target == nat.ID || (nat.Private && ToInternetGateway(r))
	})
}

// sourceAddresses returns the addresses that the internet sees for a route's traffic, or none if they cannot be told.
func (s SubnetRouting) sourceAddresses(r input.Route) []string {
	nat := s.natGateway(r.Target)
	if nat == nil {
		return nil
	}
	// Beyond a transit gateway or an appliance, something else translates the address again.
	if nat.Subnet != "" && !slices.ContainsFunc(s.onward(nat), ToInternetGateway) {
		return nil
	}
	return nat.PublicIPs
}

// UsesMainTable reports whether the subnet has no route table of its own.
func (s SubnetRouting) UsesMainTable() bool { return !slices.Contains(s.Table.Subnets, s.Subnet) }
