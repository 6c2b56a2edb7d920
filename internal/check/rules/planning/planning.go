// Package planning judges clusters that are yet to be made or changed: what AWS would refuse, and what would never come up.
package planning

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/planned"
)

// Inputs are all that a Review may read.
var Inputs = []*input.Info{
	input.AccessPrincipals.Input(), input.AddonNames.Input(), input.AddonSchemas.Input(), input.AddonVersions.Input(),
	input.AddressCount.Input(), input.DefaultVolumeKey.Input(), input.DHCPKeys.Input(), input.EKSVersions.Input(),
	input.IAMRoles.Input(), input.ImageArchitectures.Input(), input.InstanceTypes.Input(), input.InternetGatewayCount.Input(),
	input.Keys.Input(), input.LogGroupExists.Input(), input.NamedClusters.Input(), input.NATGateways.Input(), input.NetworkACLs.Input(),
	input.NodeGroupNames.Input(), input.OfferingZones.Input(), input.ProfileNames.Input(), input.Quotas.Input(),
	input.RegionNATGateways.Input(), input.RouteTables.Input(), input.RunningInstances.Input(), input.SecurityGroupVPCs.Input(),
	input.Subnets.Input(), input.Templates.Input(), input.Trusts.Input(), input.VPCCount.Input(), input.VPCDNSHostnames.Input(),
	input.VPCDNSSupport.Input(), input.VPCEndpoints.Input(), input.VPCs.Input(), input.Zones.Input(),
}

// Review is the judgement of one plan.
type Review struct {
	Plan *planned.Plan
	// NoAccount says why AWS is not asked, if it is not.
	NoAccount string
	// Ledger is what the rule's last run checked, and what it could not.
	Ledger Ledger
}

// Rule returns the rule that makes the review.
func (r *Review) Rule() check.Rule {
	return check.Rule{Name: "plan", AlsoWhen: check.Always, Run: r.run}
}

// pass is one run of a Review.
type pass struct {
	*check.Pass
	*Review
	// launches are the instances that the apply starts, and freed those that it ends before.
	launches, freed []launch
	checkedVPCs     []string
}

func (r *Review) run(p *check.Pass) {
	r.Ledger = Ledger{}
	run := &pass{Pass: p, Review: r}
	for _, spec := range r.Plan.Clusters {
		run.clusterOf(spec).review()
	}
	run.checkVCPUQuotas()
	run.checkNetworkQuotas()
}

// cluster is a planned cluster, completed from the account.
type cluster struct {
	*pass
	*planned.Cluster
	// account judges subnets and roles as it would for the live cluster.
	account facts.Account
	// version is empty if it is not known, and noVersion then says why.
	version, noVersion string
}

func (p *pass) clusterOf(spec *planned.Cluster) *cluster {
	c := &cluster{pass: p, Cluster: spec, version: spec.Version, noVersion: "the cluster's version is not known"}
	described := &input.Cluster{
		Name:       spec.Name,
		VPC:        cmp.Or(spec.VPC, c.commonVPC()),
		PublicOnly: spec.PublicAccess && !spec.PrivateAccess && spec.Knows("vpc_config.endpoint_private_access"),
		IPv6:       spec.IPv6,
		AuthMode:   ekstypes.AuthenticationMode(spec.AuthMode),
		AutoMode:   spec.AutoMode.Compute,
	}
	if !slices.Contains(spec.PublicCIDRs, "0.0.0.0/0") {
		described.PublicCIDRs = spec.PublicCIDRs
	}
	location := p.Plan.Location
	if spec.Name != "" && location.Region != "" && location.Account != "" {
		described.ARN = fmt.Sprintf("arn:%s:eks:%s:%s:cluster/%s", p.partition(), location.Region, location.Account, spec.Name)
	}
	if (spec.Address == "" || spec.Outline) && spec.Name != "" {
		found := check.Get(p.Pass, input.NamedClusters, spec.Name)
		if !found.OK() {
			c.noVersion = p.why(found.Source)
		}
		if found.Value != nil {
			described, c.version = found.Value.Cluster, cmp.Or(spec.Version, found.Value.Version)
			c.Cluster = p.withoutWhatExists(spec, found.Value.Version)
		}
	}
	if c.New() && spec.Version == "" && spec.Knows("version") {
		catalogue := check.Get(p.Pass, input.EKSVersions, input.None{})
		c.version = catalogue.Value.Default
		if !catalogue.OK() {
			c.noVersion = p.why(catalogue.Source)
		}
	}
	c.account = facts.Account{Pass: p.Pass, Read: true, Planned: described}
	return c
}

// withoutWhatExists keeps a data source from counting a cluster and its node groups again after they have been made.
func (p *pass) withoutWhatExists(outline *planned.Cluster, version string) *planned.Cluster {
	if !outline.Outline {
		return outline
	}
	c := *outline
	c.Action, c.FormerVersion = planned.Update, version
	if c.Version != "" && c.Version != version {
		c.Changed = []string{"version"}
	}
	names := check.Get(p.Pass, input.NodeGroupNames, c.Name).Value
	c.NodeGroups = slices.DeleteFunc(slices.Clone(c.NodeGroups), func(g *planned.NodeGroup) bool {
		return slices.ContainsFunc(names, func(name string) bool { return name == g.Name || strings.HasPrefix(name, g.Name+"-") })
	})
	return &c
}

// commonVPC returns the VPC that the cluster's subnets are in, or "" if that is not one.
func (c *cluster) commonVPC() string {
	if !c.New() {
		return ""
	}
	var vpcs []string
	for _, id := range c.Subnets.Shown() {
		if subnet := c.subnet(id); subnet != nil {
			vpcs = append(vpcs, subnet.VPC)
		}
	}
	if len(model.Distinct(vpcs)) != 1 {
		return ""
	}
	return vpcs[0]
}

// partition returns that of the caller, or "aws" if the caller is not known.
func (p *pass) partition() string {
	caller, _ := arn.Parse(p.Plan.Location.Caller)
	return cmp.Or(caller.Partition, "aws")
}

func (c *cluster) review() {
	if !c.Exists() {
		for _, group := range c.NodeGroups {
			c.countInstances(group, nil)
		}
		return
	}
	c.checkControlPlane()
	for _, group := range c.NodeGroups {
		c.checkNodeGroup(group)
	}
	for _, profile := range c.Profiles {
		c.checkProfile(profile)
	}
	for _, addon := range c.Addons {
		c.checkAddon(addon)
	}
	c.checkAccess()
	c.checkPodIdentities()
	c.checkIdentityProviders()
	c.checkCNI()
	c.checkCompute()
	c.checkHopLimit()
}
