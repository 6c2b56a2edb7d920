package tfaws

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"terraform-provider-preflight/internal/planned"
	"terraform-provider-preflight/internal/tfplan"
)

// planFor returns the part of the plan that a resource belongs to. With create unset, it returns nil in place of a new one.
func (d *describer) planFor(r *tfplan.Resource, create bool) *planned.Plan {
	location := d.providerLocation(r)
	if region := cmp.Or(present(r, "region").String(), arnOf(r).Region); region != "" {
		location.Region, location.RegionHidden = region, false
	}
	i := slices.IndexFunc(d.plans, func(p *planned.Plan) bool { return p.Location == location })
	switch {
	case i >= 0:
		return d.plans[i]
	case !create:
		return nil
	}
	d.plans = append(d.plans, &planned.Plan{Location: location, Changes: d.changes})
	return d.plans[len(d.plans)-1]
}

func arnOf(r *tfplan.Resource) arn.ARN {
	parsed, _ := arn.Parse(r.Before("arn").String())
	return parsed
}

var regionOfZone = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+`)

// providerLocation asks the provider's block, and then what has been read through it.
func (d *describer) providerLocation(r *tfplan.Resource) planned.Location {
	location, ok := d.locations[r.ProviderKey()]
	if ok {
		return location
	}
	var choosesRegion, choosesProfile, assumesRole bool
	location.Region, choosesRegion = r.Provider("region")
	location.Profile, choosesProfile = r.Provider("profile")
	location.Caller, assumesRole = r.Provider("assume_role", "role_arn")
	for _, other := range d.plan.Resources {
		if other.ProviderKey() != r.ProviderKey() {
			continue
		}
		switch other.Type {
		case "data.aws_caller_identity":
			location.Caller = cmp.Or(location.Caller, other.Get("arn").String())
		case "data.aws_region", "data.aws_availability_zones":
			location.Region = cmp.Or(location.Region, other.Get("id").String())
		case subnets.Type:
			location.Region = cmp.Or(location.Region, regionOfZone.FindString(other.Get("availability_zone").String()))
		case clusters.Type, vpcs.Type, roles.Type:
			location.Account = cmp.Or(location.Account, arnOf(other).AccountID)
		}
	}
	caller, _ := arn.Parse(location.Caller)
	location.Account = cmp.Or(caller.AccountID, location.Account)
	location.RegionHidden = choosesRegion && location.Region == ""
	location.AccountHidden = location.Account == "" && (assumesRole || (choosesProfile && location.Profile == ""))
	d.locations[r.ProviderKey()] = location
	return location
}

func (d *describer) addCounted() {
	for _, r := range d.changed(vpcs.Type, internetGateways.Type, "aws_eip", natGateways.Type) {
		plan := d.planFor(r, false)
		ownPool := strings.HasPrefix(present(r, "public_ipv4_pool").String(), "ipv4pool-") || isSet(r.Get("customer_owned_ipv4_pool"))
		if plan == nil || ownPool || (r.Action != tfplan.Create && r.Action != tfplan.Delete) {
			continue
		}
		counted := planned.Counted{Resource: resourceOf(r)}
		if r.Type == natGateways.Type {
			counted.Subnet = d.idOf(present(r, "subnet_id"), subnets)
		}
		plan.Counted = append(plan.Counted, counted)
	}
}
