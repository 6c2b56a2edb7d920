// Package tfaws describes the clusters in a Terraform plan, from the resources of hashicorp/aws and of this provider.
package tfaws

import (
	"slices"

	"terraform-provider-preflight/internal/planned"
	"terraform-provider-preflight/internal/tfplan"
)

// describer holds what has been made of a plan so far.
type describer struct {
	plan    *tfplan.Plan
	changes *planned.Changes
	plans   []*planned.Plan

	placeholders map[*tfplan.Resource]string
	clusters     map[*tfplan.Resource]*planned.Cluster
	locations    map[string]planned.Location
	// newRoles and newPolicies give the placeholder of one that the apply makes, by its name.
	newRoles, newPolicies map[string]string
	// ordered are the resources whose place in the apply matters.
	ordered []*tfplan.Resource
}

// Describe returns the plan's clusters by account and region. It returns none if the plan has no resource of EKS.
func Describe(plan *tfplan.Plan) []*planned.Plan {
	d := &describer{
		plan:         plan,
		changes:      planned.NewChanges(),
		placeholders: map[*tfplan.Resource]string{},
		clusters:     map[*tfplan.Resource]*planned.Cluster{},
		locations:    map[string]planned.Location{},
		newRoles:     map[string]string{},
		newPolicies:  map[string]string{},
		ordered:      plan.OfType(append([]string{"aws_eks_node_group", "aws_eks_addon", "aws_eks_access_entry"}, profileTypes...)...),
	}
	d.addVPCs()
	d.addSubnets()
	d.addRouting()
	d.addACLs()
	d.addRoles()
	d.addKeys()
	d.addClusters()
	d.addParts()
	d.addSurroundings()
	d.addCounted()
	return d.plans
}

// The targets of links. Those whose ids do not begin with a Prefix are found by value.
var (
	vpcs             = tfplan.Target{Type: "aws_vpc", Prefix: "vpc-"}
	subnets          = tfplan.Target{Type: "aws_subnet", Prefix: "subnet-"}
	securityGroups   = tfplan.Target{Type: "aws_security_group", Prefix: "sg-"}
	routeTables      = tfplan.Target{Type: "aws_route_table", Prefix: "rtb-"}
	natGateways      = tfplan.Target{Type: "aws_nat_gateway", Prefix: "nat-"}
	internetGateways = tfplan.Target{Type: "aws_internet_gateway", Prefix: "igw-"}
	vpnGateways      = tfplan.Target{Type: "aws_vpn_gateway", Prefix: "vgw-"}
	endpoints        = tfplan.Target{Type: "aws_vpc_endpoint", Prefix: "vpce-"}
	networkACLs      = tfplan.Target{Type: "aws_network_acl", Prefix: "acl-"}
	dhcpOptions      = tfplan.Target{Type: "aws_vpc_dhcp_options", Prefix: "dopt-"}
	templates        = tfplan.Target{Type: "aws_launch_template"}
	roles            = tfplan.Target{Type: "aws_iam_role"}
	policies         = tfplan.Target{Type: "aws_iam_policy"}
	keys             = tfplan.Target{Type: "aws_kms_key"}
	clusters         = tfplan.Target{Type: "aws_eks_cluster"}
	addonVersions    = tfplan.Target{Type: "data.aws_eks_addon_version"}
)

// placeholder returns the one that stands for a resource.
func (d *describer) placeholder(r *tfplan.Resource, prefix string) string {
	if d.placeholders[r] == "" {
		d.placeholders[r] = d.changes.Placeholder(prefix, r.Address)
	}
	return d.placeholders[r]
}

// id returns a resource's id, or its placeholder if it is new.
func (d *describer) id(r *tfplan.Resource, target tfplan.Target) string {
	switch {
	case r == nil:
		return ""
	case r.New():
		return d.placeholder(r, target.Prefix)
	}
	return r.Before("id").String()
}

// idOf returns the id that an argument holds or will hold, or "" if the plan does not show it.
func (d *describer) idOf(value tfplan.Value, target tfplan.Target) string {
	if !value.Unknown() {
		return value.String()
	}
	return d.id(value.Link(target).One(), target)
}

// linkedOrOnly follows an unknown id to a new resource. Where the link passes through a local or a dynamic block, it takes the
// only new one of the type in the plan, or else in the module that hides the link.
func (d *describer) linkedOrOnly(value tfplan.Value, target tfplan.Target) *tfplan.Resource {
	link := value.Link(target)
	if linked := link.One(); linked != nil || !link.Lost || d.readsLater(target) {
		return linked
	}
	made := d.created(target.Type)
	if len(made) == 1 {
		return made[0]
	}
	return value.Infer(target)
}

// readsLater reports whether a data source of the target's kind is read during the apply, so that an unknown id need not be a new one.
func (d *describer) readsLater(target tfplan.Target) bool {
	return target != clusters && len(d.created("data."+target.Type, "data."+target.Type+"s")) > 0
}

// created returns the resources of these types that the apply makes.
func (d *describer) created(types ...string) []*tfplan.Resource {
	return slices.DeleteFunc(d.plan.OfType(types...), func(r *tfplan.Resource) bool { return !r.New() })
}

// changed returns the resources of these types that the apply does anything to.
func (d *describer) changed(types ...string) []*tfplan.Resource {
	return slices.DeleteFunc(d.plan.OfType(types...), func(r *tfplan.Resource) bool { return r.Action == tfplan.Keep })
}

// remaining returns the resources of these types that are there after the apply.
func (d *describer) remaining(types ...string) []*tfplan.Resource {
	return slices.DeleteFunc(d.plan.OfType(types...), func(r *tfplan.Resource) bool { return !r.Exists() })
}

var actions = map[tfplan.Action]planned.Action{
	tfplan.Keep: planned.Keep, tfplan.Create: planned.Create, tfplan.Update: planned.Update,
	tfplan.Replace: planned.Replace, tfplan.Delete: planned.Delete,
}

func resourceOf(r *tfplan.Resource) planned.Resource {
	resource := planned.Resource{Address: r.Address, Type: r.Type, Action: actions[r.Action]}
	if r.Action == tfplan.Update {
		resource.Changed = r.Changed()
	}
	return resource
}

func (d *describer) stepOf(r *tfplan.Resource) planned.Step {
	step := planned.Step{Resource: resourceOf(r)}
	if !r.New() {
		return step
	}
	for _, other := range d.ordered {
		if r.WaitsFor(other) {
			step.After = append(step.After, other.Address)
		}
	}
	// Something must make it wait for a new cluster. If the plan shows nothing, a local does, and may wait for more. So may a local
	// that gives the cluster's name, which is the usual way to pass on a dependency.
	waitsForCluster := slices.ContainsFunc(d.plan.OfType(clusters.Type), r.WaitsFor)
	step.OrderHidden = (r.RefersToLocal() && !waitsForCluster) || r.Get("cluster_name").Link(clusters).Lost
	return step
}

// arguments reads those of a resource, and notes in it which are unknown.
type arguments struct {
	from *tfplan.Resource
	into *planned.Resource
}

func (a arguments) get(path ...string) tfplan.Value {
	value := a.from.Get(path...)
	if value.Unknown() {
		a.into.Unknown = append(a.into.Unknown, value.Name())
	}
	return value
}

// computed is get for an argument that the provider fills in where it is not set.
func (a arguments) computed(path ...string) tfplan.Value {
	value := a.from.Get(path...)
	if value.LeftToProvider() {
		return value
	}
	return a.get(path...)
}

// present returns an argument as it is after the apply or, for a resource that is deleted, before it.
func present(r *tfplan.Resource, path ...string) tfplan.Value {
	if r.Exists() {
		return r.Get(path...)
	}
	return r.Before(path...)
}

// isSet reports whether an argument has or will have a value. It is not for one that the provider computes.
func isSet(value tfplan.Value) bool { return value.Unknown() || value.String() != "" }
