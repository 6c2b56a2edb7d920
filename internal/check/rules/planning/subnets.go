package planning

import (
	"cmp"
	"fmt"
	"slices"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/planned"
)

// subnet returns nil for one that does not exist, or that could not be read.
func (p *pass) subnet(id string) *input.Subnet { return check.Get(p.Pass, input.Subnets, id).Value }

// zoneOf returns a subnet's zone. A planned subnet has only the name or the id, and the region's zones give the other.
func (p *pass) zoneOf(id string) input.Zone {
	subnet := cmp.Or(p.subnet(id), &input.Subnet{})
	zone := input.Zone{Name: subnet.Zone, ID: subnet.ZoneID}
	if (zone.Name == "") == (zone.ID == "") {
		return zone
	}
	zones := check.Get(p.Pass, input.Zones, input.None{}).Value
	i := slices.IndexFunc(zones, func(z input.Zone) bool { return z.Name == zone.Name || z.ID == zone.ID })
	if i < 0 {
		return zone
	}
	return zones[i]
}

// hasSubnets reports whether any of a resource's subnets can be judged, and records what cannot.
func (s subject) hasSubnets(subnets planned.Subnets) bool {
	shown := subnets.Shown()
	switch {
	case subnets.Lost && len(shown) == 0:
		s.notChecked("subnets", notShown)
	case subnets.Lost:
		s.notChecked("further subnets", "they would come through a local, which the plan does not show")
	}
	for _, id := range shown {
		if !s.has("subnets", check.Get(s.Pass, input.Subnets, id).Source) {
			return false
		}
	}
	if len(shown) > 0 {
		s.checked("subnets")
	}
	return len(shown)+len(subnets.Others) > 0
}

// blame reports a fault of some subnets, as surely as the plan shows that the resource uses one of them. It returns whether it did.
func (s subject) blame(subnets planned.Subnets, faulty func(id string) bool, describe func(ids []string) fault) bool {
	ids, certainty := subnets.Blame(faulty)
	if certainty == planned.Sound {
		return false
	}
	if certainty == planned.Possible {
		s.notChecked("use of "+wording.List(ids), "the plan does not show which resource those are for")
		return false
	}
	f := describe(ids)
	f.shared = true
	switch {
	case certainty == planned.Likely && subnets.Unread():
		f.doubt = cmp.Or(f.doubt, "a plan does not show functions such as slice, and the configuration's source was not found. "+
			"Run this in the root module's directory, or give that as --source.")
	case certainty == planned.Likely:
		f.doubt = cmp.Or(f.doubt, "the plan does not show which of the subnets that it refers to are used.")
	}
	s.report(f)
	return true
}

// checkPlacement reports subnets that do not exist or are in another VPC, and whether all is well.
func (s subject) checkPlacement(argument string, subnets planned.Subnets, vpc string) bool {
	missing := func(id string) bool {
		found := check.Get(s.Pass, input.Subnets, id)
		return found.OK() && found.Value == nil
	}
	elsewhere := func(id string) bool {
		subnet := s.subnet(id)
		return subnet != nil && subnet.VPC != "" && vpc != "" && subnet.VPC != vpc
	}
	anyMissing := s.blame(subnets, missing, func(ids []string) fault {
		return fault{
			code:    codes.SubnetUnsuitable,
			summary: fmt.Sprintf("%s has %s, which this account and region do not have", argument, wording.List(ids)),
			remedy:  "name subnets that exist.",
		}
	})
	anyElsewhere := s.blame(subnets, elsewhere, func(ids []string) fault {
		return fault{
			code:     codes.SubnetUnsuitable,
			summary:  fmt.Sprintf("%s has %s, of another VPC", argument, wording.List(ids)),
			evidence: []string{fmt.Sprintf("%s is in %s.", ids[0], s.subnet(ids[0]).VPC)},
			remedy:   fmt.Sprintf("use only subnets of %s.", vpc),
		}
	})
	return !anyMissing && !anyElsewhere
}

// zonesWithoutEKS are those in which EKS puts no control plane. No call lists them.
var zonesWithoutEKS = []string{"use1-az3", "usw1-az2", "cac1-az3"}

// controlPlaneAddresses is how many EKS asks to be free in each of a cluster's subnets.
const controlPlaneAddresses = 6

func (c *cluster) checkControlPlaneSubnets(s subject) {
	s.check = check.Network
	argument := "vpc_config.subnet_ids"
	if c.Outline {
		argument = "subnet_ids"
	}
	if !s.hasSubnets(c.Subnets) {
		return
	}
	vpc := c.account.EKS().VPC
	if shown := c.Subnets.Shown(); vpc == "" && len(c.Subnets.Choices) == 1 && len(shown) > 0 {
		vpc = cmp.Or(c.subnet(shown[0]), &input.Subnet{}).VPC
	}
	if !s.checkPlacement(argument, c.Subnets, vpc) || c.OnOutpost {
		return
	}
	c.checkZones(s, argument)
	isFull := func(id string) bool { return c.subnet(id) != nil && c.subnet(id).FreeAddresses < controlPlaneAddresses }
	s.blame(c.Subnets, isFull, func(ids []string) fault {
		return fault{
			code:    codes.SubnetUnsuitable,
			summary: fmt.Sprintf("%s has %s, with fewer than %d free addresses", argument, wording.List(ids), controlPlaneAddresses),
			remedy:  "free some addresses, or use other subnets.",
		}
	})
	s.blame(c.Subnets, c.account.LacksIPv6Range, func(ids []string) fault { return noIPv6Range(argument, ids) })
}

func noIPv6Range(argument string, ids []string) fault {
	return fault{
		code:    codes.SubnetUnsuitable,
		summary: fmt.Sprintf("%s has %s, with no IPv6 range, on an IPv6 cluster", argument, wording.List(ids)),
		remedy:  wording.NoIPv6Range(ids[0]).Remedy,
	}
}

func (c *cluster) checkZones(s subject, argument string) {
	var zones []string
	for _, id := range c.Subnets.Shown() {
		zone := c.zoneOf(id)
		zones = append(zones, cmp.Or(zone.ID, zone.Name))
		switch {
		case zone == input.Zone{}:
			s.notChecked("zones", "the zone of a subnet is known only during the apply")
		case zone.ID == "":
			s.has("zones", check.Get(c.Pass, input.Zones, input.None{}).Source)
		}
	}
	zones = model.Distinct(zones)
	if len(zones) == 1 && zones[0] != "" && c.Subnets.AllShown() {
		zone := c.zoneOf(c.Subnets.Shown()[0])
		s.refuse(codes.SubnetUnsuitable, fmt.Sprintf("%s has subnets only in %s", argument, cmp.Or(zone.Name, zone.ID)),
			"add a subnet in a second Availability Zone.")
	}
	unsupported := func(id string) bool { return slices.Contains(zonesWithoutEKS, c.zoneOf(id).ID) }
	s.blame(c.Subnets, unsupported, func(ids []string) fault {
		zone := c.zoneOf(ids[0])
		return fault{
			code: codes.SubnetUnsuitable,
			summary: fmt.Sprintf("%s has %s, in %s, where EKS puts no control plane", argument, wording.List(ids),
				cmp.Or(zone.Name, zone.ID)),
			evidence: []string{"That is the zone " + zone.ID + "."},
			remedy:   "leave it out of the cluster's subnets, or move it to another zone. Nodes may still use that zone.",
		}
	})
}

func (c *cluster) checkSecurityGroups(s subject) {
	vpc := c.account.EKS().VPC
	for _, id := range c.SecurityGroups {
		found := check.Get(c.Pass, input.SecurityGroupVPCs, id)
		if vpc == "" || !s.checks("security groups", found.Source) || found.Value == vpc {
			continue
		}
		state := "which is in " + found.Value
		if found.Value == "" {
			state = "which does not exist"
		}
		s.refuse(codes.ClusterConfigInvalid, fmt.Sprintf("vpc_config.security_group_ids has %s, %s", id, state),
			fmt.Sprintf("use groups of %s, the VPC of the subnets.", vpc))
	}
}
