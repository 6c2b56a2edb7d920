package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-preflight/internal/fargate"
	"terraform-provider-preflight/internal/glob"
	"terraform-provider-preflight/internal/snapshot"
)

// audit judges what one profile needs from the AWS account.
type audit struct {
	*snapshot.Snapshot
	unread   func(snapshot.Source)
	findings []Finding
}

// accountFindings returns errors for what would stop pods, and warnings for what
// might. It calls unread for each fact that it had to do without.
func accountFindings(s *snapshot.Snapshot, subnets []string, roleARN string, unread func(snapshot.Source)) []Finding {
	a := &audit{Snapshot: s, unread: unread}
	vpc := ""
	if s.EKS != nil {
		vpc = s.EKS.VPC
	}
	for _, id := range distinct(subnets) {
		fact := s.Account.Subnets[id]
		if !a.has(fact.Source) {
			continue
		}
		if fact.Value != nil {
			vpc = cmp.Or(vpc, fact.Value.VPC)
		}
		a.subnet(id, fact.Value, vpc)
	}
	if network, ok := s.Account.Networks[vpc]; ok {
		a.vpcDNS(vpc, network)
	}
	if role := s.Account.Roles[roleARN]; a.has(role.Source) {
		a.role(roleARN, role.Value)
	}
	return a.findings
}

func (a *audit) has(source snapshot.Source) bool {
	if !source.OK() {
		a.unread(source)
	}
	return source.OK()
}

func (a *audit) fail(code Code, object snapshot.Ref, summary, evidence, remedy string) {
	a.findings = append(a.findings, Finding{
		Code: code, Severity: Error, Object: object, NeedsAction: true, Summary: summary, Evidence: []string{evidence}, Remedy: remedy,
	})
}

func (a *audit) subnet(id string, subnet *snapshot.Subnet, vpc string) {
	ref := snapshot.Ref{Kind: "Subnet", Name: id}
	const useOwn = "use private subnets of the cluster's VPC."
	switch {
	case subnet == nil:
		a.fail(FargateSubnetWrongVPC, ref, fmt.Sprintf("Subnet %s does not exist", id), "EC2 has no such subnet in this account and region.", useOwn)
		return
	case subnet.VPC != vpc:
		a.fail(FargateSubnetWrongVPC, ref, fmt.Sprintf("Subnet %s is in another VPC", id), fmt.Sprintf("It is in %s, not in %s.", subnet.VPC, vpc), useOwn)
		return
	case subnet.FreeAddresses == 0:
		a.fail(FargateSubnetExhausted, ref, fmt.Sprintf("Subnet %s has no free address", id), "Each Fargate pod takes one.",
			"free some addresses, or replace the profile with one on larger subnets.")
	}
	if network := a.Account.Networks[vpc]; a.has(network.RouteTables.Source) {
		a.egress(ref, network)
	}
}

func toInternet(r snapshot.Route) bool { return strings.HasPrefix(r.Target, "igw-") && !r.Blackhole }

// leadsOut also accepts the halves that some networks split a default route into.
func leadsOut(r snapshot.Route) bool {
	return r.Destination == "0.0.0.0/0" || r.Destination == "::/0" || strings.HasSuffix(r.Destination, "/1")
}

func (a *audit) egress(subnet snapshot.Ref, network snapshot.Network) {
	table := network.TableOf(subnet.Name)
	name := "Its route table " + table.ID
	if !slices.Contains(table.Subnets, subnet.Name) {
		name = "It has no route table of its own, and the main one, " + table.ID + ","
	}
	if i := slices.IndexFunc(table.Routes, toInternet); i >= 0 {
		a.fail(FargateSubnetPublic, subnet, fmt.Sprintf("Subnet %s is public, and Fargate takes only private subnets", subnet.Name),
			fmt.Sprintf("%s sends %s to the internet gateway %s.", name, table.Routes[i].Destination, table.Routes[i].Target),
			"use a subnet whose default route goes to a NAT gateway.")
		return
	}

	why := name + " has no default route."
	for _, route := range table.Routes {
		if !leadsOut(route) {
			continue
		}
		i := slices.IndexFunc(network.NATGateways.Value, func(g snapshot.NATGateway) bool { return g.ID == route.Target })
		switch {
		case route.Blackhole:
			why = fmt.Sprintf("%s has a default route to %s, which is a blackhole.", name, route.Target)
		case i >= 0 && !slices.Contains([]string{"available", "pending"}, network.NATGateways.Value[i].State):
			why = fmt.Sprintf("%s has a default route to %s, which is %s.", name, route.Target, network.NATGateways.Value[i].State)
		case i >= 0:
			a.natReach(subnet, network, network.NATGateways.Value[i])
			return
		default:
			// A transit gateway or an appliance leads where we cannot follow.
			return
		}
	}
	if !a.has(network.Endpoints.Source) {
		return
	}
	if missing := missingEndpoints(network.Endpoints.Value, table.ID); len(missing) > 0 {
		a.fail(FargateSubnetNoEgress, subnet, fmt.Sprintf("Pods in subnet %s cannot reach ECR", subnet.Name),
			fmt.Sprintf("%s It has no VPC endpoint for %s.", why, join(missing, ", ")),
			"route 0.0.0.0/0 to a NAT gateway, or add VPC endpoints for ecr.api, ecr.dkr and s3 and turn on the cluster's private endpoint.")
	}
}

// natReach doubts a NAT gateway that has no way out itself.
func (a *audit) natReach(subnet snapshot.Ref, network snapshot.Network, nat snapshot.NATGateway) {
	onward := slices.ContainsFunc(network.TableOf(nat.Subnet).Routes, func(r snapshot.Route) bool { return leadsOut(r) && !r.Blackhole && r.Target != nat.ID })
	if !onward {
		a.findings = append(a.findings, Finding{
			Code: FargateSubnetNoEgress, Object: subnet,
			Summary:  fmt.Sprintf("The NAT gateway of subnet %s seems to lead nowhere", subnet.Name),
			Evidence: []string{fmt.Sprintf("Not confirmed: %s is in subnet %s, which has no default route beyond it.", nat.ID, nat.Subnet)},
			Remedy:   "put the NAT gateway in a public subnet.",
		})
	}
}

func missingEndpoints(endpoints []snapshot.Endpoint, table string) []string {
	return slices.DeleteFunc([]string{"ecr.api", "ecr.dkr", "s3"}, func(service string) bool {
		return slices.ContainsFunc(endpoints, func(e snapshot.Endpoint) bool {
			return strings.HasSuffix(e.Service, "."+service) && (!e.Gateway || slices.Contains(e.RouteTables, table))
		})
	})
}

func (a *audit) vpcDNS(vpc string, network snapshot.Network) {
	var off []string
	if a.has(network.DNSSupport.Source) && !network.DNSSupport.Value {
		off = append(off, "enable_dns_support")
	}
	if a.has(network.DNSHostnames.Source) && !network.DNSHostnames.Value {
		off = append(off, "enable_dns_hostnames")
	}
	if len(off) > 0 {
		a.fail(VPCDNSDisabled, snapshot.Ref{Kind: "VPC", Name: vpc}, fmt.Sprintf("VPC %s has DNS turned off", vpc),
			"Fargate needs both DNS support and DNS hostnames.", fmt.Sprintf("set %s to true on the VPC.", join(off, " and ")))
	}
}

func roleInvalid(arn string, evidence ...string) Finding {
	return Finding{
		Code: FargateRoleInvalid, Object: snapshot.Ref{Kind: "IAM role", Name: arn[strings.LastIndex(arn, "/")+1:]}, NeedsAction: true,
		Summary: fmt.Sprintf("Fargate cannot use the pod execution role %s", arn), Evidence: evidence,
		Remedy: fmt.Sprintf("make the role trust %s for this cluster, and attach %s.", fargate.ServicePrincipal, fargate.ExecutionPolicy),
	}
}

func (a *audit) role(arn string, role *snapshot.Role) {
	evidence := []string{"IAM has no such role in this account."}
	if role != nil {
		evidence = nil
		if why := a.distrust(role.Trust); why != "" {
			evidence = append(evidence, why)
		}
		if a.has(role.Permissions.Source) {
			if lacks := slices.DeleteFunc(slices.Clone(fargate.ExecutionActions), func(action string) bool { return permits(role.Permissions.Value, action) }); len(lacks) > 0 {
				evidence = append(evidence, fmt.Sprintf("Its policies do not allow %s.", join(lacks, ", ")))
			}
		}
	}
	if len(evidence) > 0 {
		f := roleInvalid(arn, evidence...)
		f.Severity = Error
		a.findings = append(a.findings, f)
	}
}

func (a *audit) distrust(trust []snapshot.Statement) string {
	trust = slices.DeleteFunc(slices.Clone(trust), func(s snapshot.Statement) bool { return !glob.MatchAny(s.Services, fargate.ServicePrincipal) })
	if !permits(trust, "sts:AssumeRole") {
		return fmt.Sprintf("Its trust policy does not let %s assume it.", fargate.ServicePrincipal)
	}
	if a.EKS == nil || a.EKS.ARN == "" {
		return ""
	}
	// A profile's ARN goes on with its name and an id, so a pattern may be for
	// any profile of the cluster or for one.
	prefix := strings.Replace(a.EKS.ARN, ":cluster/", ":fargateprofile/", 1) + "/"
	var others []string
	for _, s := range trust {
		if !s.Deny && (len(s.SourceARNs) == 0 || slices.ContainsFunc(s.SourceARNs, func(pattern string) bool { return glob.MatchPrefix(pattern, prefix) })) {
			return ""
		}
		others = append(others, s.SourceARNs...)
	}
	return fmt.Sprintf("Its trust policy admits only the source %s, and this cluster's profiles are %s*.", some(others), prefix)
}

// permits gives the benefit of the doubt: a narrow Allow counts, a narrow Deny does not.
func permits(statements []snapshot.Statement, action string) bool {
	names := func(patterns []string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool { return glob.Match(strings.ToLower(pattern), strings.ToLower(action)) })
	}
	allowed := false
	for _, s := range statements {
		if applies := names(s.Actions) || len(s.NotActions) > 0 && !names(s.NotActions); !applies {
			continue
		}
		if s.Deny && !s.Narrow {
			return false
		}
		allowed = allowed || !s.Deny
	}
	return allowed
}
