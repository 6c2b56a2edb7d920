package planning

import (
	"fmt"
	"net/netip"
	"slices"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/input"
)

// namedRange is a range, with what it is of.
type namedRange struct {
	netip.Prefix
	name string
}

func overlapping(prefix netip.Prefix, taken []namedRange) (namedRange, bool) {
	i := slices.IndexFunc(taken, func(other namedRange) bool { return other.Overlaps(prefix) })
	if i < 0 {
		return namedRange{}, false
	}
	return taken[i], true
}

// checkRanges checks the Services' range and the remote networks, against each other and against the VPC.
func (c *cluster) checkRanges(s subject) {
	services, err := netip.ParsePrefix(c.ServiceCIDR)
	checksServices := err == nil && c.New()
	checksRemote := c.Sends("remote_network_config") && len(c.RemoteNodes)+len(c.RemotePods) > 0
	if !checksServices && !checksRemote {
		return
	}
	taken := c.vpcRanges(s)
	if checksServices {
		c.checkServiceRange(s, services, taken)
	}
	if checksRemote {
		c.checkRemoteNetworks(s, append(taken, namedRange{services, "service_ipv4_cidr"}))
	}
}

func (c *cluster) vpcRanges(s subject) []namedRange {
	const topic = "ranges against the VPC's"
	id := c.account.EKS().VPC
	if id == "" {
		s.notChecked(topic, notShown)
		return nil
	}
	vpc := check.Get(c.Pass, input.VPCs, id)
	s.checks(topic, vpc.Source)
	var ranges []namedRange
	for _, prefix := range vpc.Value.Ranges {
		ranges = append(ranges, namedRange{prefix, "the VPC"})
	}
	return ranges
}

func (c *cluster) checkServiceRange(s subject, services netip.Prefix, taken []namedRange) {
	summary := fmt.Sprintf("kubernetes_network_config.service_ipv4_cidr is %s, ", services)
	remedy := "leave it out, so that EKS chooses one."
	for _, usual := range []string{"172.20.0.0/16", "10.100.0.0/16"} {
		if _, overlaps := overlapping(netip.MustParsePrefix(usual), taken); !overlaps {
			remedy = fmt.Sprintf(`set service_ipv4_cidr = "%s", or leave it out.`, usual)
			break
		}
	}
	other, overlaps := overlapping(services, taken)
	switch {
	case c.IPv6:
		s.refuse(codes.ClusterConfigInvalid, summary+"on an IPv6 cluster", "leave it out.")
	case !facts.InPrivateRange(services):
		s.refuse(codes.ClusterConfigInvalid, summary+"which is not a private range", remedy)
	case services.Bits() < 12 || services.Bits() > 24:
		s.refuse(codes.ClusterConfigInvalid, summary+"which is not between /12 and /24", remedy)
	case overlaps:
		s.refuse(codes.ClusterConfigInvalid, fmt.Sprintf("%swhich overlaps %s of %s", summary, other.Prefix, other.name), remedy)
	}
}

func (c *cluster) checkRemoteNetworks(s subject, taken []namedRange) {
	const nodes, pods = "remote_network_config.remote_node_networks", "remote_network_config.remote_pod_networks"
	c.requireAccessEntries(s, codes.ClusterConfigInvalid, "remote_network_config")
	if len(c.RemoteNodes) == 0 && c.Knows(nodes+".cidrs") {
		s.refuse(codes.ClusterConfigInvalid, pods+" is set without remote_node_networks", "add the ranges of the remote nodes.")
	}
	for _, network := range []struct {
		argument string
		cidrs    []string
	}{{nodes, c.RemoteNodes}, {pods, c.RemotePods}} {
		for _, cidr := range network.cidrs {
			prefix, err := netip.ParsePrefix(cidr)
			other, overlaps := overlapping(prefix, taken)
			switch {
			case err != nil || !facts.InPrivateRange(prefix):
				s.refuse(codes.ClusterConfigInvalid, fmt.Sprintf("%s has %s, which is not a private range", network.argument, cidr),
					"use a range within 10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16 or 100.64.0.0/10.")
			case overlaps:
				s.refuse(codes.ClusterConfigInvalid,
					fmt.Sprintf("%s has %s, which overlaps %s of %s", network.argument, cidr, other.Prefix, other.name),
					"give the VPC, the Services, the remote nodes and the remote pods ranges of their own.")
			}
			taken = append(taken, namedRange{prefix, network.argument})
		}
	}
}
