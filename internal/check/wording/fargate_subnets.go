package wording

import (
	"fmt"
	"slices"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// FargateSubnetFindings describes what is wrong with a subnet of a profile in a VPC.
func FargateSubnetFindings(account facts.Account, audit facts.SubnetAudit, vpc string) []check.Finding {
	ref := model.Ref{Kind: "Subnet", Name: audit.ID}
	if audit.Location != facts.InRegion {
		return []check.Finding{accountError(codes.FargateSubnetWrongVPC, ref, misplacedSubnet(audit, vpc))}
	}
	var findings []check.Finding
	if audit.Exhausted() {
		findings = append(findings, accountError(codes.FargateSubnetExhausted, ref, Problem{
			Summary:  fmt.Sprintf("Subnet %s has no free address", audit.ID),
			Evidence: []string{"Each Fargate pod takes one."},
			Remedy:   "free some addresses, or replace the profile with one on larger subnets.",
		}))
	}
	if audit.NoIPv6Range {
		findings = append(findings, accountError(codes.FargateSubnetExhausted, ref, NoIPv6Range(audit.ID)))
	}
	if audit.Public {
		findings = append(findings, accountError(codes.FargateSubnetPublic, ref, publicSubnet(account, audit.Routing)))
	}
	problems := slices.DeleteFunc([]facts.Reach{audit.ECR, audit.APIServer, audit.IPv6}, func(reach facts.Reach) bool {
		return reach.Problem == facts.Reachable
	})
	if len(problems) > 0 {
		findings = append(findings, noEgress(account, ref, audit.Routing, problems))
	}
	return findings
}

func misplacedSubnet(audit facts.SubnetAudit, vpc string) Problem {
	const useOwn = "use private subnets of the cluster's VPC."
	const useRegional = "use private subnets in the region's own Availability Zones."
	problem := func(state, evidence, remedy string) Problem {
		return Problem{Summary: "Subnet " + audit.ID + " " + state, Evidence: []string{evidence}, Remedy: remedy}
	}
	switch audit.Location {
	case facts.NoSuchSubnet:
		return problem("does not exist", "EC2 has no such subnet in this account and region.", useOwn)
	case facts.InOtherVPC:
		return problem("is in another VPC", fmt.Sprintf("It is in %s, not in %s.", audit.Subnet.VPC, vpc), useOwn)
	case facts.OnOutpost:
		return problem("is on an Outpost, where Fargate does not run", "It is on "+audit.Subnet.Outpost+".", useRegional)
	}
	return problem("is in a Local Zone or Wavelength Zone, where Fargate does not run", "It is in "+audit.Subnet.Zone+".", useRegional)
}

func publicSubnet(account facts.Account, routing facts.SubnetRouting) Problem {
	routes := slices.DeleteFunc(slices.Clone(routing.Table.Routes), func(r input.Route) bool { return !facts.ToInternetGateway(r) })
	route := routes[0]
	remedy := "route IPv6 to an egress-only internet gateway, or use another subnet."
	i := slices.IndexFunc(routes, func(r input.Route) bool { return !facts.IsIPv6Route(r) })
	if i >= 0 {
		route = routes[i]
		remedy = "use a subnet whose default route goes to a NAT gateway."
	}
	if routing.UsesMainTable() {
		remedy += DependsOnHint(account, "gives it a route table", "aws_route_table_association.NAME")
	}
	return Problem{
		Summary: fmt.Sprintf("Subnet %s is public, and Fargate takes only private subnets", routing.Subnet),
		Evidence: []string{
			fmt.Sprintf("%s sends %s to the internet gateway %s.", RouteTable(routing), route.Destination, route.Target),
		},
		Remedy: remedy,
	}
}

// noEgress makes one finding of the problems of a subnet's paths. A confirmed problem leads, and takes the evidence of the others.
func noEgress(account facts.Account, ref model.Ref, routing facts.SubnetRouting, problems []facts.Reach) check.Finding {
	leading := problems[max(0, slices.IndexFunc(problems, facts.Reach.Blocked))]
	f := accountError(codes.FargateSubnetNoEgress, ref, ReachProblemText(account, routing, leading))
	if !leading.Blocked() {
		f.Severity = check.Warning
		f.NeedsAction = false
		f.NotACause = true
	}
	for _, problem := range problems {
		for _, line := range ReachProblemText(account, routing, problem).Evidence {
			if !slices.Contains(f.Evidence, line) {
				f.Evidence = append(f.Evidence, line)
			}
		}
	}
	return f
}

// FargateVPCWithoutDNS is the finding for a profile's VPC that has DNS attributes off.
func FargateVPCWithoutDNS(vpc string, dns facts.VPCDNS) check.Finding {
	return accountError(codes.VPCDNSDisabled, model.Ref{Kind: "VPC", Name: vpc}, Problem{
		Summary:  fmt.Sprintf("VPC %s has DNS turned off", vpc),
		Evidence: []string{"Fargate needs both DNS support and DNS hostnames."},
		Remedy:   VPCDNSRemedy(dns),
	})
}

func accountError(code check.Code, object model.Ref, problem Problem) check.Finding {
	return check.Finding{
		Code:        code,
		Severity:    check.Error,
		Object:      object,
		NeedsAction: true,
		Summary:     problem.Summary,
		Evidence:    problem.Evidence,
		Remedy:      problem.Remedy,
	}
}
