package nodes

import (
	"fmt"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/check/wording"
)

func joinProblem(p *check.Pass, fault facts.JoinFault) wording.Problem {
	if fault.OfRole() {
		return roleProblem(p, fault)
	}
	if fault.OfUserData() {
		return userDataProblem(p, fault)
	}
	switch fault.Kind {
	case facts.NoInstanceProfile:
		return wording.ProblemOf("start them with an instance profile that holds the nodes' role.",
			"They have no instance profile, and so no identity.")
	case facts.SubnetWithoutIPv6:
		return wording.NoIPv6Range(fault.Subnets[0])
	case facts.VPCWithoutDNS:
		return wording.ProblemOf(wording.VPCDNSRemedy(fault.DNS),
			fmt.Sprintf("VPC %s has DNS turned off, and nodes need it to join.", p.EKS().VPC))
	case facts.ControlPlaneFirewalled:
		return firewallProblem(p, fault)
	}
	return wording.NodeEgressProblem(facts.Account{Pass: p}, fault)
}

func firewallProblem(p *check.Pass, fault facts.JoinFault) wording.Problem {
	problem := wording.Problem{Remedy: "add the security group rule below."}
	for _, rule := range fault.Rules {
		problem.Evidence = append(problem.Evidence,
			fmt.Sprintf("Security group %s does not allow TCP 443 from the instances to the API server.", rule.Group))
		problem.Snippet = append(problem.Snippet, wording.RuleSnippet(p, rule)...)
	}
	problem.Evidence = append(problem.Evidence, wording.SecurityGroupsOf(p, fault.Flow.From))
	return problem
}
