package planning

import (
	"fmt"
	"net/netip"
	"slices"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/planned"
)

// checkVPC checks, once for a cluster, what its nodes need of the VPC as a whole. first is the resource that needs it.
func (c *cluster) checkVPC(first subject, at stage) {
	id := c.account.EKS().VPC
	if id == "" || slices.Contains(c.checkedVPCs, id) {
		return
	}
	c.checkedVPCs = append(c.checkedVPCs, id)
	s, name := first, "subnet_ids is in "+id+", where "
	vpc := c.Plan.Changes.VPCs[id]
	if vpc != nil && vpc.Address != "" {
		s.Resource, name = vpc.Resource, ""
	}
	support, hostnames := check.Get(c.Pass, input.VPCDNSSupport, id), check.Get(c.Pass, input.VPCDNSHostnames, id)
	s.checks("DNS", support.Source, hostnames.Source)
	if dns := c.account.VPCDNS(id); dns.Off() {
		argument := "enable_dns_hostnames"
		if dns.SupportOff {
			argument = "enable_dns_support"
		}
		f := fault{
			code:    codes.VPCDNSDisabled,
			stage:   at,
			summary: name + argument + " is false, and nodes need DNS to join",
			remedy:  wording.VPCDNSRemedy(dns),
		}
		if !dns.SupportOff && vpc != nil && vpc.HostnamesByDefault && c.account.EKS().PublicOnly {
			f.doubt = "it is false by default. EKS's guide requires it, and nodes that use only the public endpoint may do without."
		}
		s.report(f)
	}
	s.checkDHCPOptions(id, at)
}

// noDHCPOptions is the id in a VPC that has none. Its instances use the VPC's own resolver.
const noDHCPOptions = "default"

func (s subject) checkDHCPOptions(vpc string, at stage) {
	found := check.Get(s.Pass, input.VPCs, vpc)
	id := found.Value.DHCPOptions
	if !s.has("DHCP options", found.Source) || id == "" || id == noDHCPOptions {
		return
	}
	keys := check.Get(s.Pass, input.DHCPKeys, id)
	if !s.checks("DHCP options", keys.Source) {
		return
	}
	lacks := slices.DeleteFunc([]string{"domain-name", "domain-name-servers"}, func(key string) bool {
		return slices.Contains(keys.Value, key)
	})
	if len(lacks) > 0 {
		s.report(fault{
			code:  codes.SubnetUnsuitable,
			stage: at,
			summary: fmt.Sprintf("the DHCP options of %s have no %s, without which a node may not find its own name", vpc,
				wording.List(lacks)),
			doubt:  "it depends on the node's image.",
			remedy: `give the options domain_name_servers = ["AmazonProvidedDNS"], and the region's domain_name, such as ec2.internal.`,
		})
	}
}

// checkACLs reports a subnet whose network ACL stops HTTPS to where it must go, or the replies.
func (s subject) checkACLs(account facts.Account, subnets planned.Subnets, at stage) {
	const topic = "network ACLs"
	if hidden := s.Plan.Changes.ACLsHidden; hidden != "" {
		s.notChecked(topic, "the plan does not show what "+hidden+" is for")
		return
	}
	aclOf := func(id string) (input.NetworkACL, input.Source) {
		subnet := s.subnet(id)
		if subnet == nil || subnet.VPC == "" {
			return input.NetworkACL{}, planned.Unknown[bool]().Source
		}
		acls := check.Get(s.Pass, input.NetworkACLs, subnet.VPC)
		var usual input.NetworkACL
		for _, acl := range acls.Value {
			if slices.Contains(acl.Subnets, id) {
				return acl, acls.Source
			}
			if acl.Default {
				usual = acl
			}
		}
		return usual, acls.Source
	}
	for _, id := range subnets.Shown() {
		if _, source := aclOf(id); !s.checks(topic, source) {
			return
		}
	}
	stops := func(id string, egress bool) bool {
		acl, _ := aclOf(id)
		routing, ok := s.routing(account, id)
		toInternet := ok && !routing.Isolated() && account.EKS().PublicOnly
		return acl.ID != "" && !mayPass(acl, egress, toInternet)
	}
	s.blame(subnets, func(id string) bool { return stops(id, true) || stops(id, false) }, func(ids []string) fault {
		acl, _ := aclOf(ids[0])
		stopped, remedy := "HTTPS out", "allow egress on TCP 443 to 0.0.0.0/0."
		if !stops(ids[0], true) {
			stopped, remedy = "the replies to HTTPS in", "allow ingress on TCP 1024 to 65535 from 0.0.0.0/0. An ACL keeps no state."
		}
		return fault{
			code:    codes.SubnetUnsuitable,
			stage:   at,
			summary: fmt.Sprintf("subnet_ids has %s, whose network ACL %s does not let %s", wording.List(ids), acl.ID, stopped),
			remedy:  remedy,
		}
	})
}

// mayPass reports whether an ACL lets HTTPS out to any address, or its replies in. With toInternet, only public addresses count.
func mayPass(acl input.NetworkACL, egress, toInternet bool) bool {
	// Linux takes its source ports from this range.
	from, to := 32768, 60999
	if egress {
		from, to = 443, 443
	}
	var denied []netip.Prefix
	for _, rule := range acl.Rules {
		if rule.Egress != egress || rule.ToPort < from || rule.FromPort > to || (toInternet && facts.InPrivateRange(rule.Range)) {
			continue
		}
		shadows := func(earlier netip.Prefix) bool {
			return earlier.Bits() <= rule.Range.Bits() && earlier.Contains(rule.Range.Addr())
		}
		switch {
		case rule.Allow && !slices.ContainsFunc(denied, shadows):
			return true
		case !rule.Allow && rule.FromPort <= from && to <= rule.ToPort:
			denied = append(denied, rule.Range)
		}
	}
	return false
}
