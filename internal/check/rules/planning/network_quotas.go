package planning

import (
	"fmt"
	"maps"
	"slices"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/planned"
)

var regionQuotas = []struct {
	resourceType, things string
	quota                input.Quota
	count                *input.Lookup[string, int]
}{
	{"aws_vpc", "VPCs", input.Quota{Service: "vpc", Code: "L-F678F1CE"}, input.VPCCount},
	{"aws_internet_gateway", "internet gateways", input.Quota{Service: "vpc", Code: "L-A4707A72"}, input.InternetGatewayCount},
	{"aws_eip", "Elastic IP addresses", input.Quota{Service: "ec2", Code: "L-0263D0A3"}, input.AddressCount},
}

var natGatewaysPerZone = input.Quota{Service: "vpc", Code: "L-FE5A380F"}

func (p *pass) counted(resourceType string) []planned.Counted {
	return slices.DeleteFunc(slices.Clone(p.Plan.Counted), func(c planned.Counted) bool { return c.Type != resourceType })
}

func (p *pass) checkNetworkQuotas() {
	for _, limit := range regionQuotas {
		p.checkCount(p.counted(limit.resourceType), limit.things+" in the region", limit.quota, func() input.Fact[int] {
			return check.Get(p.Pass, limit.count, p.Plan.Location.Account)
		})
	}
	byZone := map[string][]planned.Counted{}
	for _, gateway := range p.counted("aws_nat_gateway") {
		if gateway.Subnet != "" && p.zoneOf(gateway.Subnet).Name != "" {
			zone := p.zoneOf(gateway.Subnet).Name
			byZone[zone] = append(byZone[zone], gateway)
		}
	}
	for _, zone := range slices.Sorted(maps.Keys(byZone)) {
		p.checkCount(byZone[zone], "NAT gateways in "+zone, natGatewaysPerZone, func() input.Fact[int] {
			return p.natGatewaysIn(zone, len(byZone[zone]))
		})
	}
}

// natGatewaysIn counts those of a zone. Finding each one's zone takes a call, so while the region's would fit the quota it counts those.
func (p *pass) natGatewaysIn(zone string, added int) input.Fact[int] {
	all := check.Get(p.Pass, input.RegionNATGateways, input.None{})
	quota := check.Get(p.Pass, input.Quotas, natGatewaysPerZone)
	gateways := slices.DeleteFunc(slices.Clone(all.Value), func(g input.NATGateway) bool {
		return g.Subnet == "" || g.State == "deleted" || g.State == "failed"
	})
	if quota.OK() && len(gateways)+added > quota.Value {
		gateways = slices.DeleteFunc(gateways, func(g input.NATGateway) bool { return p.zoneOf(g.Subnet).Name != zone })
	}
	return input.Fact[int]{Source: all.Source, Value: len(gateways)}
}

// checkCount reports resources that take their kind past its quota, even after those that the apply deletes.
func (p *pass) checkCount(resources []planned.Counted, things string, limit input.Quota, count func() input.Fact[int]) {
	made := slices.DeleteFunc(slices.Clone(resources), func(c planned.Counted) bool { return !c.Exists() })
	added := len(made) - (len(resources) - len(made))
	if added <= 0 {
		return
	}
	s := subject{pass: p, Resource: made[0].Resource, check: check.Network}
	quota, present := check.Get(p.Pass, input.Quotas, limit), count()
	if s.checks("quota", quota.Source, present.Source) && present.Value+added > quota.Value {
		s.refuse(codes.QuotaExceeded, fmt.Sprintf("the account may have %d %s, and the apply takes it to %d", quota.Value, things,
			present.Value+added), "delete some that are not used, or "+raiseQuota(limit, present.Value+added))
	}
}
