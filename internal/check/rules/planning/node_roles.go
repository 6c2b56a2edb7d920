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
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/planned"
)

// losesPolicy reports whether the apply takes something from a role that exists, or changes whom it trusts.
func (p *pass) losesPolicy(role string) bool {
	changes := p.Plan.Changes.Roles[model.RoleName(role)]
	return role != "" && changes != nil && (len(changes.Detached) > 0 || changes.Trust != nil)
}

// stageOf is when a fault that keeps nodes from working shows. A group with no node to wait for is made all the same.
func (g *group) stageOf() stage {
	if g.New() && g.spec.Desired > 0 {
		return failsLater
	}
	return unnoticed
}

func (g *group) checkRole() {
	arn := g.spec.RoleARN
	if arn == "" {
		if !g.Outline {
			g.notChecked("role", notShown)
		}
		return
	}
	if !g.checkRoleAccount(codes.NodeRoleInvalid, "node_role_arn", arn) {
		return
	}
	role := facts.NodeRole{ARN: arn, DeclaredBy: model.Ref{Name: "the node group"}, ClassField: "node_role_arn"}
	report := func(at stage, found facts.JoinFault) {
		found.Role = role
		problem := wording.InvalidNodeRole(found)
		g.report(fault{
			code:     codes.NodeRoleInvalid,
			stage:    at,
			shared:   true,
			summary:  fmt.Sprintf("node_role_arn is %s, which nodes cannot use", arn),
			evidence: problem.Evidence,
			remedy:   problem.Remedy,
		})
	}
	found := check.Get(g.Pass, input.IAMRoles, arn)
	if !g.checks("role", found.Source) {
		return
	}
	if found.Value == nil {
		report(refused, facts.JoinFault{Kind: facts.NoSuchNodeRole})
		return
	}
	if distrust, ok := facts.NodeTrustFault(found.Value.Trust); ok {
		report(refused, distrust)
		return
	}
	permissions := found.Value.Permissions
	if lacks := g.lacked(permissions, role.NeededActions()); len(lacks) > 0 {
		report(g.stageOf(), facts.JoinFault{Kind: facts.NodeRoleLacksActions, LacksActions: lacks})
	}
	g.checkCNIPolicy(permissions)
}

// lacked returns the actions that a role's policies do not allow. Where some could not be read, it returns none.
func (s subject) lacked(permissions input.Fact[[]input.Statement], actions []string) []string {
	lacks := facts.LackedActions(permissions.Value, actions...)
	if len(lacks) > 0 && !s.has("role's policies", permissions.Source) {
		s.Optional(permissions.Source)
		return nil
	}
	return lacks
}

// checkCNIPolicy is only for a new cluster, where the plan has all that could give the VPC CNI a role of its own.
func (g *group) checkCNIPolicy(permissions input.Fact[[]input.Statement]) {
	c := g.cluster
	addon := c.addon(cniAddon)
	forCNI := func(identity *planned.PodIdentity) bool { return identity.ServiceAccount == "aws-node" }
	usesNodeRole := c.New() && !c.Outline && c.Partial == "" && len(c.OtherCNIs) == 0 && !c.CNIHasOwnRole &&
		!slices.ContainsFunc(c.PodIdentities, forCNI)
	if !usesNodeRole || (addon == nil && c.WithoutDefaultAddons) || (addon != nil && addon.HasRole) {
		return
	}
	needed, policy := model.CNIActions, model.CNIPolicy
	if c.IPv6 {
		needed, policy = model.CNIActionsIPv6, "a policy that allows the VPC CNI's IPv6 actions"
	}
	if lacks := g.lacked(permissions, needed); len(lacks) > 0 {
		g.report(fault{
			code:    codes.NodeRoleInvalid,
			stage:   g.stageOf(),
			shared:  true,
			summary: fmt.Sprintf("node_role_arn is %s, with which the VPC CNI cannot give pods addresses", g.spec.RoleARN),
			evidence: []string{
				fmt.Sprintf("Its policies do not allow %s, and the plan gives the VPC CNI no role of its own.", strings.Join(lacks, ", ")),
			},
			remedy: fmt.Sprintf("attach %s to the role, or set service_account_role_arn on the vpc-cni add-on.", policy),
		})
	}
}
