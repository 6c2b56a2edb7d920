package planning

import (
	"fmt"
	"slices"
	"strings"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/planned"
)

func (g *group) checkNetwork() {
	s := g.subject
	s.check = check.Network
	subnets, account := g.spec.Subnets, g.cluster.account
	if !s.hasSubnets(subnets) || !s.checkPlacement("subnet_ids", subnets, account.EKS().VPC) {
		return
	}
	if g.New() {
		s.blame(subnets, account.LacksIPv6Range, func(ids []string) fault { return noIPv6Range("subnet_ids", ids) })
		g.checkAddresses(s)
		g.cluster.checkVPC(s, g.stageOf())
	}
	if s.hasRoutes(account, subnets) {
		g.checkRoutes(s)
	}
	if g.New() {
		s.checkACLs(account, subnets, g.stageOf())
	}
}

func (g *group) checkAddresses(s subject) {
	shown := g.spec.Subnets.Shown()
	free := 0
	for _, id := range shown {
		if g.subnet(id) != nil {
			free += g.subnet(id).FreeAddresses
		}
	}
	if free < g.spec.Desired && g.spec.Subnets.AllShown() {
		s.report(fault{
			code:    codes.SubnetUnsuitable,
			stage:   failsLater,
			summary: fmt.Sprintf("subnet_ids has %d free addresses, and desired_size is %d", free, g.spec.Desired),
			remedy:  "use larger subnets. Each pod takes an address too.",
		})
		return
	}
	isFull := func(id string) bool { return g.subnet(id) != nil && g.subnet(id).FreeAddresses == 0 }
	s.blame(g.spec.Subnets, isFull, func(ids []string) fault {
		return fault{
			code:    codes.SubnetUnsuitable,
			stage:   g.stageOf(),
			summary: fmt.Sprintf("subnet_ids has %s, with no free address", wording.List(ids)),
			remedy:  "free some addresses, or use other subnets.",
		}
	})
}

// routing returns a subnet's routes, and whether they are known.
func (p *pass) routing(account facts.Account, id string) (facts.SubnetRouting, bool) {
	subnet := p.subnet(id)
	if subnet == nil || subnet.VPC == "" {
		return facts.SubnetRouting{}, false
	}
	routing, ok := account.Routing(subnet.VPC, id)
	if subnet.Owner != "" && p.Plan.Location.Account != "" && subnet.Owner != p.Plan.Location.Account {
		routing.SharedBy = subnet.Owner
	}
	return routing, ok && routing.Table.ID != ""
}

// hasRoutes reports whether the routes of a resource's subnets can be judged.
func (s subject) hasRoutes(account facts.Account, subnets planned.Subnets) bool {
	for _, id := range subnets.Shown() {
		subnet := s.subnet(id)
		if subnet == nil || subnet.VPC == "" {
			s.notChecked("routes", "the plan does not show the VPC of "+id)
			return false
		}
		if !s.has("routes", check.Get(s.Pass, input.RouteTables, subnet.VPC).Source) {
			return false
		}
		routing, ok := s.routing(account, id)
		if !ok {
			s.notChecked("routes", "the route table of "+id+" is not visible, as where another account shares it")
			return false
		}
		if routing.Isolated() && !s.has("routes", check.Get(s.Pass, input.VPCEndpoints, subnet.VPC).Source) {
			return false
		}
	}
	return true
}

// blameRoutes is blame for a fault of routes, which holds only if the plan shows all of them.
func (s subject) blameRoutes(subnets planned.Subnets, faulty func(id string) bool, describe func(ids []string) fault) bool {
	hidden := s.Plan.Changes.RoutesHidden
	if _, certainty := subnets.Blame(faulty); hidden != "" && certainty != planned.Sound {
		s.notChecked("routes", "the plan does not show what "+hidden+" is for")
		return true
	}
	return s.blame(subnets, faulty, describe)
}

func (g *group) checkRoutes(s subject) {
	account, subnets := g.cluster.account, g.spec.Subnets
	lacksAddress := func(id string) bool {
		routing, ok := g.routing(account, id)
		return ok && routing.Public() && !g.subnet(id).MapsPublicIP && (g.template == nil || !g.template.PublicIP)
	}
	egressFault := func(id string) (facts.JoinFault, bool) {
		routing, ok := g.routing(account, id)
		if !ok {
			return facts.JoinFault{}, false
		}
		var instance *input.Instance
		if g.subnet(id).MapsPublicIP {
			// An address that AWS has yet to give out is in no list of ranges.
			instance = &input.Instance{PublicIP: "new"}
		}
		return account.NodeEgressFault(routing, instance)
	}
	noWayOut := func(id string) bool {
		found, ok := egressFault(id)
		return ok && !found.Unconfirmed
	}
	mayHaveNoWayOut := func(id string) bool {
		_, ok := egressFault(id)
		return ok
	}
	describe := func(ids []string) fault {
		found, _ := egressFault(ids[0])
		return g.noWayOut(ids, found)
	}
	unusable := func(id string) bool { return noWayOut(id) || (g.New() && lacksAddress(id)) }
	// Where the plan does not show which subnets are used, it is enough that each has one fault or the other.
	blamed := s.blameRoutes(subnets, unusable, func(ids []string) fault {
		isolated := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !noWayOut(id) })
		if len(isolated) > 0 {
			return describe(isolated)
		}
		routing, _ := g.routing(account, ids[0])
		return fault{
			code: codes.SubnetUnsuitable,
			summary: fmt.Sprintf("subnet_ids has %s, where instances get no public address though the subnet is public",
				wording.List(ids)),
			evidence: []string{wording.RouteTable(routing) + " sends the default route to an internet gateway."},
			remedy:   "use private subnets with a NAT gateway, or set map_public_ip_on_launch = true on these.",
		}
	})
	if !blamed && !s.blameRoutes(subnets, mayHaveNoWayOut, describe) && len(subnets.Shown()) > 0 {
		s.checked("routes")
		g.checkCredentialEndpoints(s)
	}
}

func (g *group) noWayOut(ids []string, found facts.JoinFault) fault {
	problem := wording.NodeEgressProblem(g.cluster.account, found)
	f := fault{
		code:     codes.SubnetUnsuitable,
		stage:    g.stageOf(),
		summary:  fmt.Sprintf("subnet_ids has %s, from which nodes cannot join", wording.List(ids)),
		evidence: problem.Evidence,
		remedy:   problem.Remedy,
	}
	if found.Unconfirmed {
		f.summary = fmt.Sprintf("subnet_ids has %s, from which nodes may not reach all that they need", wording.List(ids))
		f.doubt = inEvidence
	}
	return f
}

// checkCredentialEndpoints warns of pods that could not get credentials in subnets that have only VPC endpoints.
func (g *group) checkCredentialEndpoints(s subject) {
	c := g.cluster
	var needed []string
	if slices.ContainsFunc(c.Addons, func(addon *planned.Addon) bool { return addon.UsesIRSA }) {
		needed = append(needed, "sts")
	}
	if len(c.PodIdentities) > 0 || c.addon("eks-pod-identity-agent") != nil {
		needed = append(needed, "eks-auth")
	}
	for _, service := range needed {
		serves := func(e input.Endpoint) bool { return strings.HasSuffix(e.Service, "."+service) }
		lacks := func(id string) bool {
			routing, ok := g.routing(c.account, id)
			if !ok || !routing.Isolated() || routing.SharedBy != "" {
				return false
			}
			return !slices.ContainsFunc(check.Get(g.Pass, input.VPCEndpoints, routing.VPC).Value, serves)
		}
		s.blameRoutes(g.spec.Subnets, lacks, func(ids []string) fault {
			return fault{
				code:  codes.SubnetUnsuitable,
				stage: unnoticed,
				summary: fmt.Sprintf("subnet_ids has %s, from which pods cannot reach %s for their credentials", wording.List(ids),
					service),
				doubt:  "those pods may run elsewhere, or use a proxy.",
				remedy: fmt.Sprintf("add a VPC endpoint for %s, with private DNS.", service),
			}
		})
	}
}
