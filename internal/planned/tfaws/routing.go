package tfaws

import (
	"cmp"
	"slices"
	"strings"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"terraform-provider-preflight/internal/planned"
	"terraform-provider-preflight/internal/tfplan"
)

func (d *describer) addRouting() {
	d.addRouteTables()
	d.addRoutes()
	d.addAssociations()
	d.addNATGateways()
	d.addEndpoints()
	parts := d.changed(routeTables.Type, defaultTables.Type, "aws_route", "aws_route_table_association", natGateways.Type, endpoints.Type)
	d.changes.CutsRoutes = slices.ContainsFunc(parts, func(r *tfplan.Resource) bool {
		return r.Action != tfplan.Create && !changesOnlyTags(r)
	})
}

func changesOnlyTags(r *tfplan.Resource) bool {
	return r.Action == tfplan.Update && !slices.ContainsFunc(r.Changed(), func(name string) bool {
		return !strings.HasPrefix(name, "tags")
	})
}

func (d *describer) hideRoutes(r *tfplan.Resource) {
	d.changes.RoutesHidden = cmp.Or(d.changes.RoutesHidden, r.Address)
}

func (d *describer) table(id string) *planned.RouteTable {
	if d.changes.RouteTables[id] == nil {
		d.changes.RouteTables[id] = &planned.RouteTable{Removed: sets.New[string]()}
	}
	return d.changes.RouteTables[id]
}

var defaultTables = tfplan.Target{Type: "aws_default_route_table"}

// tableOf returns the id of the table that an argument names: one of its own, or a VPC's main one.
func (d *describer) tableOf(r *tfplan.Resource, argument string) string {
	value := r.Get(argument)
	if id := d.idOf(value, routeTables); id != "" {
		return id
	}
	if adopted := value.Link(defaultTables).One(); adopted != nil && adopted != r {
		return d.tableOf(adopted, "default_route_table_id")
	}
	return d.vpc(d.id(value.Link(vpcs).One(), vpcs)).MainTable
}

func (d *describer) addRouteTables() {
	for _, r := range d.changed(routeTables.Type, defaultTables.Type) {
		if !r.Exists() {
			continue
		}
		id := d.id(r, routeTables)
		if r.Type == defaultTables.Type {
			id = d.tableOf(r, "default_route_table_id")
		}
		routes := r.Get("route")
		switch {
		case routes.LeftToProvider(), !resourceOf(r).Sends("route"):
			d.table(id)
		case id == "" && len(routes.Elements()) > 0, routes.Unknown() && len(routes.Elements()) == 0:
			d.hideRoutes(r)
		default:
			d.table(id).Replaced = true
			for _, route := range routes.Elements() {
				d.table(id).Added = append(d.table(id).Added, d.routeOf(r, route, "cidr_block", "ipv6_cidr_block"))
			}
		}
	}
}

func (d *describer) addRoutes() {
	const ipv4, ipv6 = "destination_cidr_block", "destination_ipv6_cidr_block"
	for _, r := range d.changed("aws_route") {
		if r.Action != tfplan.Create {
			destination := cmp.Or(r.Before(ipv4).String(), r.Before(ipv6).String(), r.Before("destination_prefix_list_id").String())
			d.table(r.Before("route_table_id").String()).Removed.Insert(destination)
		}
		if !r.Exists() {
			continue
		}
		id := d.tableOf(r, "route_table_id")
		if id == "" {
			d.hideRoutes(r)
			continue
		}
		d.table(id).Added = append(d.table(id).Added, d.routeOf(r, r.Get(), ipv4, ipv6))
	}
}

// otherTargets are the arguments that name a route's target, besides gateways, with the prefix of the ids. The last is computed
// where another is set.
var otherTargets = []struct{ argument, prefix string }{
	{"transit_gateway_id", "tgw-"}, {"egress_only_gateway_id", "eigw-"}, {"vpc_endpoint_id", "vpce-"},
	{"vpc_peering_connection_id", "pcx-"}, {"core_network_arn", "tgw-"}, {"local_gateway_id", "lgw-"}, {"carrier_gateway_id", "cagw-"},
	{"network_interface_id", "eni-"},
}

// routeOf puts any target in GatewayId, since rules tell targets by their ids.
func (d *describer) routeOf(r *tfplan.Resource, route tfplan.Value, ipv4, ipv6 string) ec2types.Route {
	destination := cmp.Or(route.Get(ipv4).String(), route.Get(ipv6).String(), route.Get("destination_prefix_list_id").String())
	if destination == "" {
		destination = "a range that is not known yet"
	}
	return ec2types.Route{DestinationCidrBlock: &destination, GatewayId: new(d.targetOf(r, route))}
}

func (d *describer) targetOf(r *tfplan.Resource, route tfplan.Value) string {
	unseen := func(prefix string) string { return d.changes.Placeholder(prefix, "the target of "+r.Address) }
	if nat := route.Get("nat_gateway_id"); isSet(nat) {
		return cmp.Or(d.idOf(nat, natGateways), unseen(natGateways.Prefix))
	}
	if gateway := route.Get("gateway_id"); isSet(gateway) {
		// EC2 takes a NAT gateway here too.
		id := cmp.Or(d.idOf(gateway, internetGateways), d.idOf(gateway, natGateways), d.idOf(gateway, vpnGateways))
		if id == "" {
			d.hideRoutes(r)
			return unseen(vpnGateways.Prefix)
		}
		return id
	}
	for _, target := range otherTargets {
		if value := route.Get(target.argument); isSet(value) {
			return cmp.Or(value.String(), unseen(target.prefix))
		}
	}
	return ""
}

func (d *describer) addAssociations() {
	associations := d.changed("aws_route_table_association")
	for _, r := range associations {
		if r.Action != tfplan.Create {
			d.changes.TableOf[r.Before("subnet_id").String()] = ""
		}
	}
	for _, r := range associations {
		if !r.Exists() || !isSet(r.Get("subnet_id")) {
			continue
		}
		subnet, table := d.idOf(r.Get("subnet_id"), subnets), d.tableOf(r, "route_table_id")
		if subnet == "" || table == "" {
			d.hideRoutes(r)
			continue
		}
		d.changes.TableOf[subnet] = table
	}
	for _, r := range d.changed("aws_main_route_table_association") {
		vpc, table := d.vpcOf(r, "vpc_id"), d.tableOf(r, "route_table_id")
		if vpc == "" || table == "" {
			d.hideRoutes(r)
			continue
		}
		d.vpc(vpc).MainTable = table
	}
	delete(d.changes.TableOf, "")
}

func (d *describer) addNATGateways() {
	for _, r := range d.changed(natGateways.Type) {
		if r.Action == tfplan.Delete || r.Action == tfplan.Replace {
			id := r.Before("id").String()
			d.changes.NATGateways[id] = ec2types.NatGateway{NatGatewayId: &id, State: ec2types.NatGatewayStateDeleted}
		}
		if !r.New() {
			continue
		}
		id := d.id(r, natGateways)
		gateway := ec2types.NatGateway{
			NatGatewayId:     &id,
			SubnetId:         new(d.idOf(r.Get("subnet_id"), subnets)),
			State:            ec2types.NatGatewayStateAvailable,
			ConnectivityType: ec2types.ConnectivityType(r.Get("connectivity_type").String()),
		}
		if r.Get("allocation_id").Unknown() && len(d.created("data.aws_eip", "data.aws_eips")) == 0 {
			// An address that AWS has yet to give out is in no list of ranges that is known now.
			address := d.changes.Placeholder("ip-", "<the address of "+r.Address+">")
			gateway.NatGatewayAddresses = []ec2types.NatGatewayAddress{{PublicIp: &address}}
		}
		d.changes.NATGateways[id] = gateway
	}
}

func (d *describer) addEndpoints() {
	associated := len(d.created("aws_vpc_endpoint_route_table_association")) > 0
	namedLater := len(d.created("aws_vpc_endpoint_private_dns")) > 0
	for _, r := range d.plan.OfType(endpoints.Type) {
		if r.Action == tfplan.Delete || r.Action == tfplan.Replace {
			d.changes.Endpoints[r.Before("id").String()] = &ec2types.VpcEndpoint{State: ec2types.StateDeleted}
		}
		if !r.Exists() {
			continue
		}
		if r.Get("service_name").Unknown() {
			d.hideRoutes(r)
		}
		dns := r.Get("private_dns_enabled")
		endpoint := &ec2types.VpcEndpoint{
			VpcId:             new(d.vpcOf(r, "vpc_id")),
			State:             ec2types.StateAvailable,
			ServiceName:       new(r.Get("service_name").String()),
			VpcEndpointType:   ec2types.VpcEndpointType(r.Get("vpc_endpoint_type").String()),
			PrivateDnsEnabled: new(dns.Bool() || (dns.Unknown() && !dns.LeftToProvider()) || namedLater),
		}
		tables := r.Get("route_table_ids")
		ids, exact := d.idsOf(tables, routeTables)
		mayHaveMainTable := tables.Unknown() && len(tables.Link(vpcs).Choices)+len(tables.Link(defaultTables).Choices) > 0
		if !associated && (tables.LeftToProvider() || (exact && !mayHaveMainTable)) {
			endpoint.RouteTableIds = append([]string{}, ids...)
		}
		d.changes.Endpoints[d.id(r, endpoints)] = endpoint
	}
}
