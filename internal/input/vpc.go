package input

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// declareAccount declares an input of EC2 or IAM. There are a dozen and they seldom change, so a wait polls them slowly.
func declareAccount[V any](key string, read func(context.Context, AWS, string) Fact[V], actions ...string) *Lookup[string, V] {
	return declare(Lookup[string, V]{
		Info: Info{Key: "account." + key, Actions: actions}, Polling: Polling{MinInterval: time.Minute},
		name: itself, poll: always[string, V],
		read: func(ctx context.Context, c Clients, id string) Fact[V] { return read(ctx, c.AWS, id) },
	})
}

// Subnets gives the subnet of an id, or nil.
var Subnets = declareAccount("subnets.*", func(ctx context.Context, c AWS, id string) Fact[*Subnet] {
	return convert(c.DescribeSubnets(ctx, id), subnetFromEC2)
}, "ec2:DescribeSubnets")

// What a VPC has, by its id.
var (
	RouteTables = declareAccount("networks.*.routeTables", func(ctx context.Context, c AWS, vpc string) Fact[[]RouteTable] {
		return convertEach(c.DescribeRouteTables(ctx, vpc), routeTableFromEC2)
	}, "ec2:DescribeRouteTables")
	NATGateways = declareAccount("networks.*.natGateways", func(ctx context.Context, c AWS, vpc string) Fact[[]NATGateway] {
		return convertEach(c.DescribeNatGateways(ctx, vpc), natGatewayFromEC2)
	}, "ec2:DescribeNatGateways")
	VPCEndpoints = declareAccount("networks.*.endpoints", func(ctx context.Context, c AWS, vpc string) Fact[[]Endpoint] {
		return convert(c.DescribeVpcEndpoints(ctx, vpc), usableEndpoints)
	}, "ec2:DescribeVpcEndpoints")
	VPCDNSSupport = declareAccount("networks.*.dnsSupport", func(ctx context.Context, c AWS, vpc string) Fact[bool] {
		return c.DescribeVpcAttribute(ctx, vpc, ec2types.VpcAttributeNameEnableDnsSupport)
	}, "ec2:DescribeVpcAttribute")
	VPCDNSHostnames = declareAccount("networks.*.dnsHostnames", func(ctx context.Context, c AWS, vpc string) Fact[bool] {
		return c.DescribeVpcAttribute(ctx, vpc, ec2types.VpcAttributeNameEnableDnsHostnames)
	}, "ec2:DescribeVpcAttribute")
)

// Subnet is one VPC subnet.
type Subnet struct {
	VPC           string `json:"vpc"`
	FreeAddresses int    `json:"freeAddresses"`
	// Owner is an account id. It is not the caller's if the subnet is shared.
	Owner string `json:"owner,omitempty"`
	// Zone is a zone's name, such as us-west-2a or us-west-2-lax-1a.
	Zone string `json:"zone,omitempty"`
	// Outpost is the ARN of the Outpost that the subnet is on, if any.
	Outpost string `json:"outpost,omitempty"`
	// IPv4Only is set if the subnet has no IPv6 range.
	IPv4Only bool `json:"ipv4Only,omitempty"`
	// DNS64 is set if the VPC's resolver gives IPv4-only names an address in 64:ff9b::/96.
	DNS64 bool `json:"dns64,omitempty"`
	// ZoneID is the same in every account, such as use1-az3.
	ZoneID string `json:"zoneId,omitempty"`
	// MapsPublicIP is set if instances get a public address there.
	MapsPublicIP bool `json:"mapsPublicIp,omitempty"`
}

func subnetFromEC2(found []ec2types.Subnet) *Subnet {
	if len(found) == 0 {
		return nil
	}
	s := found[0]
	return &Subnet{
		VPC: aws.ToString(s.VpcId), FreeAddresses: int(aws.ToInt32(s.AvailableIpAddressCount)),
		Owner: aws.ToString(s.OwnerId), Zone: aws.ToString(s.AvailabilityZone), Outpost: aws.ToString(s.OutpostArn),
		IPv4Only: len(s.Ipv6CidrBlockAssociationSet) == 0, DNS64: aws.ToBool(s.EnableDns64),
		ZoneID: aws.ToString(s.AvailabilityZoneId), MapsPublicIP: aws.ToBool(s.MapPublicIpOnLaunch),
	}
}

// RouteTable is one route table.
type RouteTable struct {
	ID      string   `json:"id"`
	Main    bool     `json:"main,omitempty"`
	Subnets []string `json:"subnets,omitempty"`
	Routes  []Route  `json:"routes,omitempty"`
}

// Route sends a CIDR or a prefix list to a target, whose id tells its kind.
type Route struct {
	Destination string `json:"destination"`
	Target      string `json:"target"`
	Blackhole   bool   `json:"blackhole,omitempty"`
}

func routeTableFromEC2(t ec2types.RouteTable) RouteTable {
	table := RouteTable{ID: aws.ToString(t.RouteTableId)}
	for _, a := range t.Associations {
		if a.AssociationState != nil && strings.HasPrefix(string(a.AssociationState.State), "disassociat") {
			continue
		}
		table.Main = table.Main || aws.ToBool(a.Main)
		if a.SubnetId != nil {
			table.Subnets = append(table.Subnets, *a.SubnetId)
		}
	}
	for _, r := range t.Routes {
		table.Routes = append(table.Routes, Route{
			Destination: firstOf(r.DestinationCidrBlock, r.DestinationIpv6CidrBlock, r.DestinationPrefixListId),
			Target: firstOf(r.NatGatewayId, r.TransitGatewayId, r.GatewayId, r.EgressOnlyInternetGatewayId, r.NetworkInterfaceId,
				r.InstanceId, r.VpcPeeringConnectionId, r.CoreNetworkArn, r.LocalGatewayId, r.CarrierGatewayId),
			Blackhole: r.State == ec2types.RouteStateBlackhole,
		})
	}
	return table
}

func firstOf(values ...*string) string { return cmp.Or(aws.ToStringSlice(values)...) }

// NATGateway is one NAT gateway.
type NATGateway struct {
	ID string `json:"id"`
	// Subnet is empty for a regional gateway.
	Subnet    string   `json:"subnet"`
	State     string   `json:"state"`
	Private   bool     `json:"private,omitempty"`
	PublicIPs []string `json:"publicIps,omitempty"`
}

func natGatewayFromEC2(g ec2types.NatGateway) NATGateway {
	gateway := NATGateway{
		ID: aws.ToString(g.NatGatewayId), Subnet: aws.ToString(g.SubnetId), State: string(g.State),
		Private: g.ConnectivityType == ec2types.ConnectivityTypePrivate,
	}
	for _, address := range g.NatGatewayAddresses {
		if ip := aws.ToString(address.PublicIp); ip != "" {
			gateway.PublicIPs = append(gateway.PublicIPs, ip)
		}
	}
	return gateway
}

// Endpoint is a usable VPC endpoint.
type Endpoint struct {
	Service string `json:"service"`
	// A Gateway endpoint serves only its RouteTables.
	Gateway     bool     `json:"gateway,omitempty"`
	RouteTables []string `json:"routeTables,omitempty"`
	// NoPrivateDNS is set for an interface endpoint that does not take over the service's usual name in the VPC.
	NoPrivateDNS bool `json:"noPrivateDns,omitempty"`
}

func usableEndpoints(all []ec2types.VpcEndpoint) []Endpoint {
	var usable []Endpoint
	for _, e := range all {
		// EC2 sends the state in lower case, though its model has capitals.
		if state := strings.ToLower(string(e.State)); state == "available" || state == "pending" {
			usable = append(usable, Endpoint{
				Service: aws.ToString(e.ServiceName), RouteTables: e.RouteTableIds,
				Gateway: e.VpcEndpointType == ec2types.VpcEndpointTypeGateway, NoPrivateDNS: lacksPrivateDNS(e),
			})
		}
	}
	return usable
}

func lacksPrivateDNS(e ec2types.VpcEndpoint) bool {
	if e.VpcEndpointType != ec2types.VpcEndpointTypeInterface || e.PrivateDnsEnabled == nil {
		return false
	}
	// S3's private DNS can be limited to queries from outside the VPC.
	return !*e.PrivateDnsEnabled || e.DnsOptions != nil && aws.ToBool(e.DnsOptions.PrivateDnsOnlyForInboundResolverEndpoint)
}
