package nodes

import (
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/model"
)

// blameRole makes a finding one on the node role that has the fault.
func blameRole(fault facts.JoinFault, f *check.Finding) {
	role := fault.Role
	f.Object = role.Ref()
	switch {
	case fault.RoleUnmapped():
		f.Code = codes.NodeRoleUnmapped
		f.Summary = "The cluster does not admit nodes of the role " + role.ARN
	case fault.Kind == facts.ProfileWithoutRole:
		f.Code = codes.NodeRoleInvalid
		f.Summary = fmt.Sprintf("The nodes of %s get no IAM role", role.DeclaredBy)
	default:
		f.Code = codes.NodeRoleInvalid
		f.Summary = fmt.Sprintf("The nodes of %s cannot use the role %s", role.DeclaredBy, role.ARN)
	}
}

func roleProblem(p *check.Pass, fault facts.JoinFault) wording.Problem {
	if fault.RoleInvalid() {
		return wording.InvalidNodeRole(fault)
	}
	if fault.Role.AutoMode {
		return autoModeMappingProblem(p, fault)
	}
	if fault.Kind == facts.WrongEntryType {
		return wording.ProblemOf(
			`replace the entry with one of type = "EC2_LINUX" (EC2_WINDOWS for Windows): an entry's type cannot be changed.`,
			fmt.Sprintf("The role's access entry is of type %s, which lets no node join.", fault.EntryType))
	}
	return unmappedRoleProblem(p, fault)
}

func unmappedRoleProblem(p *check.Pass, fault facts.JoinFault) wording.Problem {
	var problem wording.Problem
	var ways []string
	mode := p.EKS().AuthMode
	if mode != ekstypes.AuthenticationModeConfigMap {
		problem.Evidence = []string{"The role has no access entry."}
		ways = append(ways, "give it one: "+createEntry(p, fault.Role, "EC2_LINUX"))
	}
	if mode != ekstypes.AuthenticationModeApi {
		problem.Evidence = append(problem.Evidence,
			strings.TrimSpace("The ConfigMap kube-system/aws-auth does not map the role. "+fault.MappingMistake))
		ways = append(ways, fmt.Sprintf("add it to mapRoles in aws-auth, with rolearn %s, username system:node:{{EC2PrivateDNSName}} "+
			"and the groups system:bootstrappers and system:nodes", model.WithoutPath(fault.Role.ARN)))
	}
	problem.Remedy = strings.Join(ways, ", or ")
	// A full stop would become a part of a command that is pasted.
	if mode != ekstypes.AuthenticationModeApi || !p.CommandLine {
		problem.Remedy += "."
	}
	return problem
}

func autoModeMappingProblem(p *check.Pass, fault facts.JoinFault) wording.Problem {
	associate := associateAutoModePolicy(p, fault.Role)
	create := createEntry(p, fault.Role, facts.AutoModeEntryType) + p.Either(", and ", " && ") + associate
	switch fault.Kind {
	case facts.NoAccessPolicy:
		return wording.ProblemOf("associate it: "+associate,
			fmt.Sprintf("The role's access entry lacks the access policy %s, which Auto Mode's nodes need.", facts.AutoModeAccessPolicy))
	case facts.WrongEntryType:
		return wording.ProblemOf("if anything else uses the role, give the node class a role of its own. If not, delete the entry, "+
			"since its type cannot be changed, and make it anew: "+create,
			fmt.Sprintf("The role's access entry is of type %s, and Auto Mode's nodes need %s.", fault.EntryType, facts.AutoModeEntryType))
	}
	return wording.ProblemOf("give it one: "+create,
		"The role has no access entry. EKS makes one only for the role of Auto Mode's built-in pools.")
}

func createEntry(p *check.Pass, role facts.NodeRole, entryType string) string {
	return p.Either(
		fmt.Sprintf("aws_eks_access_entry with principal_arn = %s and type = %q", model.HCLString(role.ARN), entryType),
		fmt.Sprintf("aws eks create-access-entry %s --type %s", principalFlags(p, role), entryType))
}

func associateAutoModePolicy(p *check.Pass, role facts.NodeRole) string {
	cluster, _ := arn.Parse(p.EKS().ARN)
	policy := fmt.Sprintf("arn:%s:eks::aws:cluster-access-policy/%s", cluster.Partition, facts.AutoModeAccessPolicy)
	return p.Either(
		fmt.Sprintf(`aws_eks_access_policy_association with policy_arn = %s and access_scope { type = "cluster" }.`,
			model.HCLString(policy)),
		fmt.Sprintf("aws eks associate-access-policy %s --policy-arn %s --access-scope type=cluster",
			principalFlags(p, role), wording.ShellQuote(policy)))
}

func principalFlags(p *check.Pass, role facts.NodeRole) string {
	return fmt.Sprintf("--cluster-name %s --principal-arn %s", wording.ShellQuote(p.EKS().Name), wording.ShellQuote(role.ARN))
}
