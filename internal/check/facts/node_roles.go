package facts

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// What the access entry of Auto Mode's node role must have.
const (
	AutoModeEntryType    = "EC2"
	AutoModeAccessPolicy = "AmazonEKSAutoNodePolicy"
)

// NodeRole is the IAM role that instances are started with, wherever it is declared.
type NodeRole struct {
	// ARN is empty if the role is not known.
	ARN string
	// Profile is the ARN of the instance profile that holds the role, if that is known.
	Profile string
	// DeclaredBy is the node group, node class or other group of instances that names the role or its profile.
	DeclaredBy model.Ref
	// ClassField is the field in which a node class does so.
	ClassField string
	AutoMode   bool

	// pathUnknown is set if ARN was put together from the role's name, and IAM has not confirmed it.
	pathUnknown bool
	// emptyProfile is set if Profile does not exist, or holds no role.
	emptyProfile bool
	// mappedByEKS is set for a managed node group without instances, whose role EKS may not have mapped yet.
	mappedByEKS bool
	groupFailed bool
}

// Ref names the role or, if there is none, its instance profile.
func (r NodeRole) Ref() model.Ref {
	if r.ARN == "" {
		return model.Ref{Kind: "Instance profile", Name: model.RoleName(r.Profile)}
	}
	return RoleRef(r.ARN)
}

// roleOfGroup returns the role of a managed node group, or else that of the group's first instance.
func roleOfGroup(p *check.Pass, group InstanceGroup) NodeRole {
	role := NodeRole{DeclaredBy: group.Ref, groupFailed: group.Failing()}
	if len(group.Instances) > 0 {
		role.Profile = group.Instances[0].Profile
		role.AutoMode = group.Instances[0].AutoMode
	}
	if group.Group != nil {
		role.ARN = group.Group.Role
		role.mappedByEKS = len(group.Instances) == 0
		return role
	}
	if group.Kind == input.NodePools.Kind.Kind {
		if ref, class, ok := classOfPoolNamed(p, group.Name); ok {
			role.DeclaredBy = ref
			role.ClassField = roleField(class)
		}
	}
	role.resolveProfile(p)
	return role
}

// roleOfClass returns the role that a node class names. A class of Auto Mode that names none has the cluster's.
func roleOfClass(p *check.Pass, ref model.Ref, class *model.NodeClass) NodeRole {
	role := NodeRole{DeclaredBy: ref, ClassField: roleField(class), AutoMode: ref.Kind == input.AutoNodeClasses.Kind.Kind}
	switch {
	case class.Spec.InstanceProfile != "":
		role.Profile = iamARN(p, "instance-profile", class.Spec.InstanceProfile)
		role.resolveProfile(p)
	case class.Spec.Role != "":
		role.ARN = iamARN(p, "role", class.Spec.Role)
		trust := trustOfNodeRole(p, role.ARN)
		role.pathUnknown = !trust.OK()
		if trust.Value != nil {
			role.ARN = trust.Value.ARN
		}
	case role.AutoMode:
		role.ARN = p.EKS().AutoModeRole
	}
	return role
}

func roleField(class *model.NodeClass) string {
	if class.Spec.InstanceProfile != "" {
		return "spec.instanceProfile"
	}
	return "spec.role"
}

func (r *NodeRole) resolveProfile(p *check.Pass) {
	if r.Profile == "" {
		return
	}
	held := check.Get(p, input.ProfileRoles, r.Profile)
	r.ARN = held.Value
	r.emptyProfile = held.OK() && held.Value == ""
}

// iamARN returns the ARN, without a path, of a role or an instance profile in the cluster's account.
func iamARN(p *check.Pass, kind, name string) string {
	cluster, _ := arn.Parse(p.EKS().ARN)
	return fmt.Sprintf("arn:%s:iam::%s:%s/%s", cluster.Partition, cluster.AccountID, kind, model.RoleName(name))
}

// trustOfNodeRole takes one call to IAM. A file may have the role only with its policies.
func trustOfNodeRole(p *check.Pass, roleARN string) input.Fact[*input.Trust] {
	// IAM finds a role by its name, so one request serves the ARN with and without its path.
	trust := check.Get(p, input.Trusts, model.WithoutPath(roleARN))
	if trust.State != input.NotCollected {
		return trust
	}
	role := check.GetIf(p, false, input.IAMRoles, roleARN)
	if role.Value == nil {
		return input.Fact[*input.Trust]{Source: role.Source}
	}
	return input.Known(&input.Trust{ARN: roleARN, Statements: role.Value.Trust})
}

// roleFaults audits a node role. A role that nodes cannot use gives that one fault, so that nobody is told to admit the wrong identity.
func roleFaults(p *check.Pass, role NodeRole) []JoinFault {
	if role.emptyProfile {
		return []JoinFault{{Kind: ProfileWithoutRole, Role: role}}
	}
	if role.ARN == "" {
		return nil
	}
	fault, found := trustFault(p, role)
	if !found {
		fault, found = mappingFault(p, role)
	}
	if !found {
		return nil
	}
	fault.Role = role
	if controller, ok := karpenterWithRole(p, role.ARN); ok {
		return []JoinFault{{Kind: RoleOfController, Role: role, Controller: controller}}
	}
	if fault.RoleInvalid() {
		return []JoinFault{fault}
	}
	return append([]JoinFault{fault}, permissionFaults(p, role)...)
}

func trustFault(p *check.Pass, role NodeRole) (JoinFault, bool) {
	trust := trustOfNodeRole(p, role.ARN)
	if !trust.OK() {
		return JoinFault{}, false
	}
	if trust.Value == nil {
		return JoinFault{Kind: NoSuchNodeRole}, true
	}
	return NodeTrustFault(trust.Value.Statements)
}

// Trusts reports whether a trust policy lets a service assume the role.
func Trusts(statements []input.Statement, service string) bool {
	return Permits(StatementsFor(statements, service), "sts:AssumeRole")
}

// NodeTrustFault says what a role is for, if its trust policy is not that of a node's.
func NodeTrustFault(statements []input.Statement) (JoinFault, bool) {
	trusts := func(service string) bool { return Trusts(statements, service) }
	trustsTokens := slices.ContainsFunc(statements, func(s input.Statement) bool { return !s.Deny && len(s.Federated) > 0 })
	switch {
	case trusts(model.EC2ServicePrincipal), trusts(model.EC2ServicePrincipal + ".cn"):
		return JoinFault{}, false
	case trustsTokens, trusts(model.PodIdentityServicePrincipal):
		return JoinFault{Kind: RoleOfPods}, true
	case trusts(model.EKSServicePrincipal):
		return JoinFault{Kind: RoleOfControlPlane}, true
	case trusts(model.FargateServicePrincipal):
		return JoinFault{Kind: RoleOfFargate}, true
	}
	return JoinFault{Kind: RoleDistrustsEC2}, true
}

// karpenterWithRole returns Karpenter's controller if its pods run with the role.
func karpenterWithRole(p *check.Pass, roleARN string) (model.Ref, bool) {
	for _, w := range Workloads(p, Autoscalers(p)) {
		if !IsKarpenter(w) || len(w.Pods) == 0 {
			continue
		}
		own, _ := model.Env(&w.Pods[0].Spec, model.RoleEnv)
		_, associated := model.Env(&w.Pods[0].Spec, model.PodIdentityEnv)
		if own == "" && associated {
			own = check.Get(p, input.PodIdentityRoles, w.ServiceAccount()).Value
		}
		if strings.EqualFold(model.WithoutPath(own), model.WithoutPath(roleARN)) {
			return w.Ref, true
		}
	}
	return model.Ref{}, false
}

var nodeEntryTypes = []string{"EC2_LINUX", "EC2_WINDOWS", AutoModeEntryType, "HYBRID_LINUX"}

// mappingFault says how the cluster fails to admit the role. An access entry wins over aws-auth, which Auto Mode cannot use.
func mappingFault(p *check.Pass, role NodeRole) (JoinFault, bool) {
	mode := p.EKS().AuthMode
	if mode == "" {
		return JoinFault{}, false
	}
	if mode != ekstypes.AuthenticationModeConfigMap {
		principal, entry := accessEntryOf(p, role.ARN)
		if entry.Value != nil {
			return entryFault(p, role, principal, entry.Value)
		}
		if !entry.OK() || role.pathUnknown {
			return JoinFault{}, false
		}
	}
	fault := JoinFault{Kind: NodeRoleNotMapped}
	if mode == ekstypes.AuthenticationModeApi || role.AutoMode {
		return fault, !role.mappedByEKS
	}
	auth := awsAuth(p)
	mapRoles := ""
	if auth.Value != nil {
		mapRoles = auth.Value.Data["mapRoles"]
	}
	mapped, mistake := model.NodeMapping(mapRoles, role.ARN, role.Profile)
	fault.MappingMistake = mistake
	due := !role.mappedByEKS || (auth.Value != nil && role.groupFailed)
	return fault, auth.OK() && !mapped && due
}

// accessEntryOf also looks for an entry that leaves out the role's path. It returns the principal that it found the entry under.
func accessEntryOf(p *check.Pass, roleARN string) (string, input.Fact[*input.AccessEntry]) {
	entry := check.Get(p, input.AccessEntries, roleARN)
	short := model.WithoutPath(roleARN)
	if !entry.OK() || entry.Value != nil || short == roleARN {
		return roleARN, entry
	}
	other := check.Get(p, input.AccessEntries, short)
	if other.State == input.NotCollected {
		return roleARN, entry
	}
	return short, other
}

func entryFault(p *check.Pass, role NodeRole, principal string, entry *input.AccessEntry) (JoinFault, bool) {
	wrongType := JoinFault{Kind: WrongEntryType, EntryType: entry.Type}
	switch {
	case entry.Type == "FARGATE_LINUX":
		return JoinFault{Kind: RoleOfFargate}, true
	case !role.AutoMode:
		return wrongType, !slices.Contains(nodeEntryTypes, entry.Type)
	case entry.Type != AutoModeEntryType:
		return wrongType, true
	}
	policies := check.Get(p, input.AccessPolicies, principal)
	return JoinFault{Kind: NoAccessPolicy}, policies.OK() && !slices.Contains(policies.Value, AutoModeAccessPolicy)
}

// NeededActions are those without which a node does not join, or runs none of EKS's own pods.
func (r NodeRole) NeededActions() []string {
	if r.AutoMode {
		return model.PullActions
	}
	return slices.Concat(model.NodeActions, model.PullActions)
}

// permissionFaults takes some calls for each of the role's policies.
func permissionFaults(p *check.Pass, role NodeRole) []JoinFault {
	found := check.Get(p, input.IAMRoles, role.ARN).Value
	if found == nil || !p.Optional(found.Permissions.Source) {
		return nil
	}
	lacks := LackedActions(found.Permissions.Value, role.NeededActions()...)
	if len(lacks) == 0 {
		return nil
	}
	return []JoinFault{{Kind: NodeRoleLacksActions, Role: role, LacksActions: lacks}}
}
