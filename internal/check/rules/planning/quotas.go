package planning

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/planned"
)

// launch is instances that the apply starts or ends.
type launch struct {
	planned.Instances
	by subject
}

// countInstances notes what a node group starts and ends. g is nil for one that is deleted.
func (c *cluster) countInstances(spec *planned.NodeGroup, g *group) {
	if spec.Freed.Count > 0 && len(spec.Freed.Types) > 0 {
		c.freed = append(c.freed, launch{Instances: spec.Freed})
	}
	// A capacity reservation counts against the quota whether it is used or not.
	if g == nil || spec.Desired == 0 || spec.CapacityType == "CAPACITY_BLOCK" || (g.template != nil && g.template.Reserved) {
		return
	}
	types := g.instanceTypes()
	switch {
	case !spec.New() && spec.Desired <= spec.Freed.Count:
		c.launches = append(c.launches, launch{Instances: planned.Instances{Count: spec.Desired, Types: types, Spot: spec.Freed.Spot}})
	case types == nil || !spec.Knows("capacity_type"):
		g.notChecked("vCPU quota", notKnownYet)
	default:
		c.launches = append(c.launches, launch{
			planned.Instances{Count: spec.Desired, Types: types, Spot: spec.CapacityType == "SPOT"}, g.subject,
		})
	}
}

// vcpuQuota is EC2's quota for some families of instances. Its codes are fixed names, and its values are read.
type vcpuQuota struct {
	name           string
	families       *regexp.Regexp
	onDemand, spot string
}

// vcpuQuotas has the standard families last, since the names of others begin as theirs do.
var vcpuQuotas = []vcpuQuota{
	{"G and VT", regexp.MustCompile(`^(g|gr|vt)\d`), "L-DB2E81BA", "L-3819A6DF"},
	{"P", regexp.MustCompile(`^p\d`), "L-417A185B", "L-7212CCBC"},
	{"Inf", regexp.MustCompile(`^inf\d`), "L-1945791B", "L-B5D1601B"},
	{"Trn", regexp.MustCompile(`^trn\d`), "L-2C3B7624", "L-6B0D517C"},
	{"X", regexp.MustCompile(`^x\d`), "L-7295265B", "L-E3A00192"},
	{"standard", regexp.MustCompile(`^([acdhimrtz]|im|is)\d`), "L-1216C47A", "L-34B43A08"},
}

// pool is the instances that one quota limits.
type pool struct{ name, code string }

// poolOf returns the zero pool for types that no one quota covers.
func poolOf(types []string, spot bool) pool {
	for _, quota := range vcpuQuotas {
		isOther := func(name string) bool { return !quota.families.MatchString(name) }
		switch {
		case len(types) == 0 || slices.ContainsFunc(types, isOther):
		case spot:
			return pool{quota.name + " Spot", quota.spot}
		default:
			return pool{quota.name + " On-Demand", quota.onDemand}
		}
	}
	return pool{}
}

// vcpusOf returns the least and the most that some instances have, as their types allow.
func (p *pass) vcpusOf(instances planned.Instances) (least, most int, source input.Source) {
	types := check.Get(p.Pass, input.InstanceTypes, input.TypesNamed(instances.Types))
	var sizes []int
	for _, name := range instances.Types {
		sizes = append(sizes, types.Value[name].VCPUs)
	}
	return instances.Count * slices.Min(sizes), instances.Count * slices.Max(sizes), types.Source
}

func (p *pass) checkVCPUQuotas() {
	byPool := map[pool][]launch{}
	for _, l := range p.launches {
		of := poolOf(l.Types, l.Spot)
		switch {
		case of != pool{}:
			byPool[of] = append(byPool[of], l)
		case l.by.pass != nil:
			l.by.notChecked("vCPU quota", "no one quota that we know covers its instance types")
		}
	}
	for _, of := range slices.SortedFunc(maps.Keys(byPool), func(a, b pool) int { return cmp.Compare(a.code, b.code) }) {
		p.checkVCPUQuota(of, byPool[of])
	}
}

// checkVCPUQuota gives the plan the benefit of the doubt: the smallest of a group's types start, and the largest end.
func (p *pass) checkVCPUQuota(of pool, launches []launch) {
	growing := slices.DeleteFunc(slices.Clone(launches), func(l launch) bool { return l.by.pass == nil })
	if len(growing) == 0 {
		return
	}
	quota := check.Get(p.Pass, input.Quotas, input.Quota{Service: "ec2", Code: of.code})
	running, source := p.runningVCPUs(of)
	sources := []input.Source{quota.Source, source}
	added := 0
	for _, l := range launches {
		least, _, source := p.vcpusOf(l.Instances)
		added += least
		sources = append(sources, source)
	}
	for _, l := range p.freed {
		if poolOf(l.Types, l.Spot) == of {
			_, most, source := p.vcpusOf(l.Instances)
			added -= most
			sources = append(sources, source)
		}
	}
	var addresses []string
	known := false
	for _, l := range growing {
		known = l.by.checks("vCPU quota", sources...)
		addresses = append(addresses, l.by.Address)
	}
	if !known || added <= 0 || running+added <= quota.Value {
		return
	}
	growing[0].by.report(fault{
		code:    codes.QuotaExceeded,
		stage:   failsLater,
		summary: fmt.Sprintf("scaling_config.desired_size needs more vCPUs than the quota of %d for %s instances", quota.Value, of.name),
		evidence: []string{
			fmt.Sprintf("The account runs %d in this region, and the apply adds %d with %s.", running, added, wording.List(addresses)),
		},
		remedy: "use fewer or smaller instances, or " + raiseQuota(input.Quota{Service: "ec2", Code: of.code}, running+added),
	})
}

func (p *pass) runningVCPUs(of pool) (int, input.Source) {
	running := check.Get(p.Pass, input.RunningInstances, input.None{})
	var names []string
	for _, instance := range running.Value {
		if poolOf([]string{instance.Type}, instance.Spot) == of {
			names = append(names, instance.Type)
		}
	}
	if len(names) == 0 {
		return 0, running.Source
	}
	types := check.Get(p.Pass, input.InstanceTypes, input.TypesNamed(names))
	total := 0
	for _, name := range names {
		total += types.Value[name].VCPUs
	}
	return total, types.Source
}

func raiseQuota(quota input.Quota, value int) string {
	return fmt.Sprintf("run aws service-quotas request-service-quota-increase --service-code %s --quota-code %s --desired-value %d",
		quota.Service, quota.Code, value)
}
