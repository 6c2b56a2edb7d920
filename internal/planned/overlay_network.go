package planned

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"terraform-provider-preflight/internal/input"
)

// overlay is the account as it will be after the apply. So one rule judges a subnet or a role, whether it is planned or real.
type overlay struct {
	input.AWS
	changes *Changes
}

// Over returns the account with the changes made.
func (c *Changes) Over(account input.AWS) input.AWS { return overlay{account, c} }

// existing reads what the account has now under an id, which for a placeholder is nothing.
func existing[T any](ctx context.Context, id string, read func(context.Context, string) input.Fact[[]T]) input.Fact[[]T] {
	if IsPlaceholder(id) {
		return input.Known[[]T](nil)
	}
	return read(ctx, id)
}

func sortedKeys[V any](byID map[string]V) []string { return slices.Sorted(maps.Keys(byID)) }

func (o overlay) DescribeAvailabilityZones(ctx context.Context) input.Fact[[]ec2types.AvailabilityZone] {
	found := o.AWS.DescribeAvailabilityZones(ctx)
	if !found.OK() && len(o.changes.Zones) > 0 {
		return input.Known(o.changes.Zones)
	}
	return found
}

func (o overlay) DescribeSubnets(ctx context.Context, id string) input.Fact[[]ec2types.Subnet] {
	found := existing(ctx, id, o.AWS.DescribeSubnets)
	subnet, ok := o.changes.Subnets[id]
	if !ok {
		return found
	}
	if len(found.Value) > 0 {
		subnet.AvailableIpAddressCount = found.Value[0].AvailableIpAddressCount
	}
	return input.Known([]ec2types.Subnet{subnet})
}

func (o overlay) DescribeSecurityGroups(ctx context.Context, id string) input.Fact[[]ec2types.SecurityGroup] {
	vpc, ok := o.changes.SecurityGroups[id]
	switch {
	case !ok:
		return o.AWS.DescribeSecurityGroups(ctx, id)
	case vpc == "":
		return Unknown[[]ec2types.SecurityGroup]()
	}
	return input.Known([]ec2types.SecurityGroup{{GroupId: &id, VpcId: &vpc}})
}

func (o overlay) DescribeVpcs(ctx context.Context, id string) input.Fact[[]ec2types.Vpc] {
	found := existing(ctx, id, o.AWS.DescribeVpcs)
	planned := o.changes.VPCs[id]
	if planned == nil || !found.OK() {
		return found
	}
	var vpc ec2types.Vpc
	if len(found.Value) > 0 {
		vpc = found.Value[0]
	}
	vpc.DhcpOptionsId = new(cmp.Or(planned.DHCPOptions, aws.ToString(vpc.DhcpOptionsId)))
	for _, cidr := range planned.Ranges {
		vpc.CidrBlockAssociationSet = append(vpc.CidrBlockAssociationSet, ec2types.VpcCidrBlockAssociation{CidrBlock: &cidr})
	}
	return input.Known([]ec2types.Vpc{vpc})
}

func (o overlay) DescribeVpcAttribute(ctx context.Context, id string, name ec2types.VpcAttributeName) input.Fact[bool] {
	vpc := o.changes.VPCs[id]
	switch {
	case vpc == nil || vpc.Address == "":
		return o.AWS.DescribeVpcAttribute(ctx, id, name)
	case name == ec2types.VpcAttributeNameEnableDnsSupport:
		return vpc.DNSSupport
	}
	return vpc.DNSHostnames
}

func (o overlay) DescribeDhcpOptions(ctx context.Context, id string) input.Fact[[]ec2types.DhcpOptions] {
	options, ok := o.changes.DHCPOptions[id]
	switch {
	case ok:
		return input.Known([]ec2types.DhcpOptions{options})
	case IsPlaceholder(id):
		return Unknown[[]ec2types.DhcpOptions]()
	}
	return o.AWS.DescribeDhcpOptions(ctx, id)
}

// DescribeRouteTables lists the new tables of every VPC. Only its associations tell which one a subnet uses.
func (o overlay) DescribeRouteTables(ctx context.Context, vpc string) input.Fact[[]ec2types.RouteTable] {
	tables := existing(ctx, vpc, o.AWS.DescribeRouteTables)
	if !tables.OK() {
		return tables
	}
	for _, id := range sortedKeys(o.changes.RouteTables) {
		if IsPlaceholder(id) {
			tables.Value = append(tables.Value, ec2types.RouteTable{RouteTableId: &id})
		}
	}
	main := cmp.Or(o.changes.VPCs[vpc], &VPC{}).MainTable
	subnets := subnetsBy(o.changes.TableOf)
	for i := range tables.Value {
		table := &tables.Value[i]
		id := aws.ToString(table.RouteTableId)
		table.Routes = cmp.Or(o.changes.RouteTables[id], &RouteTable{}).applyTo(table.Routes)
		table.Associations = slices.DeleteFunc(table.Associations, func(a ec2types.RouteTableAssociation) bool {
			_, moves := o.changes.TableOf[aws.ToString(a.SubnetId)]
			return moves || (aws.ToBool(a.Main) && main != "")
		})
		for _, subnet := range subnets[id] {
			table.Associations = append(table.Associations, ec2types.RouteTableAssociation{SubnetId: &subnet})
		}
		if id == main {
			table.Associations = append(table.Associations, ec2types.RouteTableAssociation{Main: new(true)})
		}
	}
	return tables
}

// subnetsBy turns a map from subnets round.
func subnetsBy(ofSubnet map[string]string) map[string][]string {
	subnets := map[string][]string{}
	for subnet, id := range ofSubnet {
		subnets[id] = append(subnets[id], subnet)
	}
	return subnets
}

// Destination returns a route's range or prefix list.
func Destination(r ec2types.Route) string {
	return cmp.Or(aws.ToString(r.DestinationCidrBlock), aws.ToString(r.DestinationIpv6CidrBlock), aws.ToString(r.DestinationPrefixListId))
}

func (t *RouteTable) applyTo(routes []ec2types.Route) []ec2types.Route {
	routes = slices.DeleteFunc(routes, func(r ec2types.Route) bool { return t.Replaced || t.Removed.Has(Destination(r)) })
	return append(routes, t.Added...)
}

func (o overlay) DescribeNatGateways(ctx context.Context, vpc string) input.Fact[[]ec2types.NatGateway] {
	gateways := existing(ctx, vpc, o.AWS.DescribeNatGateways)
	if vpc == "" {
		// The count against the quota is of those that exist now.
		return gateways
	}
	gateways.Value = slices.DeleteFunc(gateways.Value, func(gateway ec2types.NatGateway) bool {
		_, changes := o.changes.NATGateways[aws.ToString(gateway.NatGatewayId)]
		return changes
	})
	for _, id := range sortedKeys(o.changes.NATGateways) {
		gateways.Value = append(gateways.Value, o.changes.NATGateways[id])
	}
	return gateways
}

func (o overlay) DescribeVpcEndpoints(ctx context.Context, vpc string) input.Fact[[]ec2types.VpcEndpoint] {
	endpoints := existing(ctx, vpc, o.AWS.DescribeVpcEndpoints)
	endpoints.Value = slices.DeleteFunc(endpoints.Value, func(e ec2types.VpcEndpoint) bool {
		return o.changes.Endpoints[aws.ToString(e.VpcEndpointId)] != nil
	})
	for _, id := range sortedKeys(o.changes.Endpoints) {
		endpoint := *o.changes.Endpoints[id]
		if cmp.Or(aws.ToString(endpoint.VpcId), vpc) != vpc {
			continue
		}
		if endpoint.RouteTableIds == nil && endpoint.VpcEndpointType == ec2types.VpcEndpointTypeGateway {
			for _, table := range o.DescribeRouteTables(ctx, vpc).Value {
				endpoint.RouteTableIds = append(endpoint.RouteTableIds, aws.ToString(table.RouteTableId))
			}
		}
		endpoints.Value = append(endpoints.Value, endpoint)
	}
	return endpoints
}

// DescribeNetworkAcls lists the new ACLs of every VPC, as DescribeRouteTables does. A new VPC's default ACL is there only if the plan
// changes it.
func (o overlay) DescribeNetworkAcls(ctx context.Context, vpc string) input.Fact[[]ec2types.NetworkAcl] {
	acls := existing(ctx, vpc, o.AWS.DescribeNetworkAcls)
	usual := cmp.Or(o.changes.VPCs[vpc], &VPC{}).DefaultACL
	for _, id := range sortedKeys(o.changes.ACLs) {
		if IsPlaceholder(id) {
			acls.Value = append(acls.Value, ec2types.NetworkAcl{NetworkAclId: &id, IsDefault: new(id == usual)})
		}
	}
	subnets := subnetsBy(o.changes.ACLOf)
	for i := range acls.Value {
		acl := &acls.Value[i]
		id := aws.ToString(acl.NetworkAclId)
		changes := cmp.Or(o.changes.ACLs[id], &ACL{})
		if changes.Replaced {
			acl.Entries = nil
		}
		acl.Entries = append(acl.Entries, changes.Added...)
		acl.Associations = slices.DeleteFunc(acl.Associations, func(a ec2types.NetworkAclAssociation) bool {
			_, moves := o.changes.ACLOf[aws.ToString(a.SubnetId)]
			return moves
		})
		for _, subnet := range subnets[id] {
			acl.Associations = append(acl.Associations, ec2types.NetworkAclAssociation{SubnetId: &subnet})
		}
	}
	return acls
}
