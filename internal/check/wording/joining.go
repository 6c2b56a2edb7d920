package wording

import (
	"fmt"
	"slices"
	"strings"

	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/model"
)

// ProblemOf returns a Problem with no summary.
func ProblemOf(remedy string, evidence ...string) Problem {
	return Problem{Evidence: evidence, Remedy: remedy}
}

// NodeEgressProblem describes a fault of facts.Account.NodeEgressFault.
func NodeEgressProblem(account facts.Account, fault facts.JoinFault) Problem {
	problem := egressProblem(account, fault)
	verdict := "is no"
	if fault.Unconfirmed {
		verdict = "may be no"
	}
	problem.Evidence = slices.Insert(problem.Evidence, 0,
		fmt.Sprintf("There %s way out for nodes in subnet %s.", verdict, List(fault.Subnets)))
	return problem
}

func egressProblem(account facts.Account, fault facts.JoinFault) Problem {
	switch fault.Kind {
	case facts.NoEC2Endpoint:
		return ProblemOf("add a VPC endpoint for ec2, with private DNS, or route 0.0.0.0/0 to a NAT gateway.",
			WhyNoDefaultRoute(fault.Routing), "It has no VPC endpoint for ec2, which a node asks for its own name.")
	case facts.NoPublicAddress:
		return ProblemOf("put the nodes in private subnets with a NAT gateway, or set map_public_ip_on_launch = true on these and "+
			"start new instances.",
			fmt.Sprintf("Its default route goes to an internet gateway, and instance %s has no public address.", fault.Instance))
	case facts.PublicAddressRefused:
		return ProblemOf("turn on the cluster's private endpoint (endpoint_private_access = true).",
			fmt.Sprintf("The cluster's private endpoint is off, and the public one admits only %s.", List(account.EKS().PublicCIDRs)))
	}
	problem := ReachProblemText(account, fault.Routing, fault.Reach)
	if fault.Reach.Problem == facts.NoRouteToECR {
		problem.Remedy = "route 0.0.0.0/0 to a NAT gateway in a public subnet. Without one, nodes need the cluster's private endpoint, " +
			"and VPC endpoints with private DNS for ec2, ecr.api, ecr.dkr and s3."
	}
	return problem
}

// InvalidNodeRole describes a role that nodes cannot use.
func InvalidNodeRole(fault facts.JoinFault) Problem {
	role := fault.Role
	switch fault.Kind {
	case facts.ProfileWithoutRole:
		return ProblemOf("create the profile with the nodes' role in it, or name another in "+declaration(role)+".",
			fmt.Sprintf("The instance profile %s does not exist, or holds no role.", model.RoleName(role.Profile)))
	case facts.NoSuchNodeRole:
		return ProblemOf("create it, or correct "+declaration(role)+".", "IAM has no such role in this account.")
	case facts.RoleOfController:
		return otherIdentity(role, fmt.Sprintf("It is the role of Karpenter's controller, %s, which starts the nodes.", fault.Controller))
	case facts.RoleOfPods:
		return otherIdentity(role, "By its trust policy it is a role for pods, such as a controller's, and EC2 may not assume it.")
	case facts.RoleOfControlPlane:
		return otherIdentity(role, "By its trust policy it is the role of a control plane, and EC2 may not assume it.")
	case facts.RoleOfFargate:
		return otherIdentity(role, "It is a pod execution role of Fargate, which EC2 nodes cannot share.")
	case facts.RoleDistrustsEC2:
		return ProblemOf(
			fmt.Sprintf("if the role is meant for nodes, let %s assume it. If not, correct %s.",
				model.EC2ServicePrincipal, declaration(role)),
			fmt.Sprintf("Its trust policy does not allow sts:AssumeRole to %s.", model.EC2ServicePrincipal))
	}
	return ProblemOf("attach "+nodePolicies(role)+" to the role.",
		fmt.Sprintf("The policies of the role %s do not allow %s.", role.ARN, strings.Join(fault.LacksActions, ", ")))
}

// otherIdentity describes a role that is meant for something else. The fix is never to widen that role.
func otherIdentity(role facts.NodeRole, evidence string) Problem {
	remedy := fmt.Sprintf("leave this role as it is, and correct %s to name a role for nodes: one that trusts %s and has %s.",
		declaration(role), model.EC2ServicePrincipal, nodePolicies(role))
	return ProblemOf(remedy, evidence)
}

// declaration names what gives instances the role.
func declaration(role facts.NodeRole) string {
	if role.ClassField != "" {
		return role.ClassField + " of " + role.DeclaredBy.String()
	}
	if role.DeclaredBy == facts.NodeGroupRef(role.DeclaredBy.Name) {
		return "node group " + role.DeclaredBy.Name
	}
	return "the instance profile " + model.RoleName(role.Profile)
}

func nodePolicies(role facts.NodeRole) string {
	if role.AutoMode {
		return "AmazonEKSWorkerNodeMinimalPolicy and " + model.PullPolicy
	}
	return model.NodePolicy + " and " + model.PullPolicy
}
