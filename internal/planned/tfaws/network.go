package tfaws

import (
	"cmp"
	"math"
	"net/netip"
	"slices"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/planned"
	"terraform-provider-preflight/internal/tfplan"
)

// vpc returns the changes to a VPC, which need not be in the plan itself.
func (d *describer) vpc(id string) *planned.VPC {
	if id == "" {
		return &planned.VPC{}
	}
	if d.changes.VPCs[id] == nil {
		d.changes.VPCs[id] = &planned.VPC{}
	}
	return d.changes.VPCs[id]
}

// vpcOf returns the id of the VPC that an argument names, or "".
func (d *describer) vpcOf(r *tfplan.Resource, argument string) string {
	value := r.Get(argument)
	if !value.Unknown() {
		return value.String()
	}
	return d.id(d.linkedOrOnly(value, vpcs), vpcs)
}

func boolFact(value tfplan.Value) input.Fact[bool] {
	if value.Unknown() {
		return planned.Unknown[bool]()
	}
	return input.Known(value.Bool())
}

func (d *describer) addVPCs() {
	for _, r := range d.remaining(vpcs.Type) {
		vpc := d.vpc(d.id(r, vpcs))
		vpc.Resource = resourceOf(r)
		vpc.Ranges = []string{r.Get("cidr_block").String()}
		vpc.DNSSupport = boolFact(r.Get("enable_dns_support"))
		vpc.DNSHostnames = boolFact(r.Get("enable_dns_hostnames"))
		if r.Get("enable_dns_hostnames").LeftToProvider() {
			vpc.DNSHostnames, vpc.HostnamesByDefault = input.Known(false), true
		}
		if r.New() {
			vpc.MainTable = d.changes.Placeholder(routeTables.Prefix, "that of "+r.Address)
			d.table(vpc.MainTable)
		}
	}
	for _, r := range d.created("aws_vpc_ipv4_cidr_block_association") {
		vpc := d.vpc(d.vpcOf(r, "vpc_id"))
		vpc.Ranges = append(vpc.Ranges, r.Get("cidr_block").String())
	}
	d.addDHCPOptions()
	d.addSecurityGroups()
	for _, r := range d.plan.OfType("data.aws_availability_zones") {
		ids := r.Get("zone_ids").Strings()
		for i, name := range r.Get("names").Strings() {
			if i < len(ids) {
				d.changes.Zones = append(d.changes.Zones, ec2types.AvailabilityZone{ZoneName: &name, ZoneId: &ids[i]})
			}
		}
	}
}

func (d *describer) addDHCPOptions() {
	for _, r := range d.created(dhcpOptions.Type) {
		var options ec2types.DhcpOptions
		servers := r.Get("domain_name_servers")
		for key, set := range map[string]bool{
			"domain-name":         isSet(r.Get("domain_name")),
			"domain-name-servers": servers.Unknown() || len(servers.Strings()) > 0,
		} {
			if set {
				option := ec2types.DhcpConfiguration{Key: &key, Values: make([]ec2types.AttributeValue, 1)}
				options.DhcpConfigurations = append(options.DhcpConfigurations, option)
			}
		}
		d.changes.DHCPOptions[d.id(r, dhcpOptions)] = options
	}
	for _, r := range d.changed("aws_vpc_dhcp_options_association") {
		id := r.Get("dhcp_options_id").String()
		if r.Get("dhcp_options_id").Unknown() {
			id = d.id(d.linkedOrOnly(r.Get("dhcp_options_id"), dhcpOptions), dhcpOptions)
		}
		d.vpc(d.vpcOf(r, "vpc_id")).DHCPOptions = cmp.Or(id, d.placeholder(r, dhcpOptions.Prefix))
	}
}

func (d *describer) addSecurityGroups() {
	// With an association, a group may be used in another VPC than its own.
	shared := len(d.remaining("aws_vpc_security_group_vpc_association")) > 0
	for _, r := range d.remaining(securityGroups.Type) {
		vpc := ""
		if !shared && !r.Get("vpc_id").LeftToProvider() {
			vpc = d.vpcOf(r, "vpc_id")
		}
		d.changes.SecurityGroups[d.id(r, securityGroups)] = vpc
	}
}

func (d *describer) addSubnets() {
	for _, r := range d.remaining(subnets.Type) {
		subnet := ec2types.Subnet{
			VpcId:                   new(d.vpcOf(r, "vpc_id")),
			OwnerId:                 new(r.Get("owner_id").String()),
			AvailabilityZone:        new(r.Get("availability_zone").String()),
			AvailabilityZoneId:      new(r.Get("availability_zone_id").String()),
			OutpostArn:              new(r.Get("outpost_arn").String()),
			AvailableIpAddressCount: new(usableAddresses(r.Get("cidr_block").String())),
			MapPublicIpOnLaunch:     new(r.Get("map_public_ip_on_launch").Bool() || r.Get("map_public_ip_on_launch").Unknown()),
			EnableDns64:             new(r.Get("enable_dns64").Bool()),
		}
		ipv6 := r.Get("ipv6_cidr_block")
		if (isSet(ipv6) && !ipv6.LeftToProvider()) || isSet(r.Get("ipv6_ipam_pool_id")) {
			subnet.Ipv6CidrBlockAssociationSet = make([]ec2types.SubnetIpv6CidrBlockAssociation, 1)
		}
		d.changes.Subnets[d.id(r, subnets)] = subnet
	}
}

// usableAddresses leaves out the five that AWS keeps. A range that is not known is taken to be large enough.
func usableAddresses(cidr string) int32 {
	prefix, err := netip.ParsePrefix(cidr)
	if err != nil || !prefix.Addr().Is4() || prefix.Bits() < 16 {
		return math.MaxUint16
	}
	return max(0, int32(1)<<(32-prefix.Bits())-5)
}

// subnetsOf describes an argument that lists subnets.
func (d *describer) subnetsOf(value tfplan.Value) planned.Subnets {
	if !value.Unknown() {
		return planned.KnownSubnets(value.Strings())
	}
	link := value.Link(subnets)
	found := planned.Subnets{Lost: link.Lost || len(link.Choices) == 0}
	// Subnets that are given to the only group or profile of a module win over the module's default.
	if own := slices.DeleteFunc(slices.Clone(link.Choices), func(c tfplan.Choice) bool { return !c.Own }); len(own) > 0 {
		link.Choices = own
	}
	for _, choice := range link.Choices {
		ids := slices.Clone(choice.IDs)
		for _, r := range choice.Resources {
			ids = append(ids, d.id(r, subnets))
		}
		found.Choices = append(found.Choices, planned.SubnetChoice{
			IDs:      ids,
			Partial:  choice.Partial,
			Indirect: choice.Indirect && !choice.Own,
			Picked:   choice.Picked,
			Unread:   choice.Unread,
			Guessed:  choice.Guessed,
			// The value is unknown, so a new subnet is in it.
			NeverAlone: len(link.Choices) > 1 && !slices.ContainsFunc(ids, planned.IsPlaceholder),
		})
	}
	if link.Lost && !d.readsLater(subnets) {
		for _, r := range d.created(subnets.Type) {
			found.Others = append(found.Others, d.id(r, subnets))
		}
	}
	return found
}

// idsOf returns the ids that a list holds or may hold, and whether the plan shows that these are exactly its ids.
func (d *describer) idsOf(value tfplan.Value, target tfplan.Target) (ids []string, exact bool) {
	if !value.Unknown() {
		return value.Strings(), true
	}
	link := value.Link(target)
	for _, choice := range link.Choices {
		ids = append(ids, choice.IDs...)
		for _, r := range choice.Resources {
			ids = append(ids, d.id(r, target))
		}
	}
	if link.Lost || len(link.Choices) != 1 {
		return ids, false
	}
	choice := link.Choices[0]
	return ids, !choice.Indirect && (len(ids) == 1 || (!choice.Partial && !choice.Picked))
}
