package planned

import (
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// NodeGroup is a managed node group.
type NodeGroup struct {
	Step
	Name, NamePrefix string
	RoleARN          string
	Subnets          Subnets
	// Version is empty if the group follows its cluster.
	Version, ReleaseVersion string
	AMIType, CapacityType   string
	InstanceTypes           []string
	Min, Desired, Max       int
	Labels                  map[string]string
	TaintKeys               []string

	HasDiskSize, HasRemoteAccess bool
	// HasTemplate is set with a launch_template block. Template has no ID if the plan does not show which template that names.
	HasTemplate, TemplateUnnamed bool
	Template                     input.LaunchTemplate
	// Freed is the instances that the group has now, if they are gone or reused by the time that its new ones start.
	Freed Instances
}

// Instances is some instances, each of one of the types.
type Instances struct {
	Count int
	Types []string
	Spot  bool
}

// Addon is an EKS add-on.
type Addon struct {
	Step
	Name, Version string
	// Newest is set if, without a Version, it gets the newest and not the default.
	Newest bool
	// Values may hold secrets. If ValuesSensitive is set, so may their keys.
	Values          string
	ValuesSensitive bool
	RoleARN         string
	// HasRole is set if its pods get a role of their own, by IRSA or by Pod Identity.
	HasRole, UsesIRSA bool
}

// Profile is a Fargate profile, or the profiles of one preflight_fargate_profiles.
type Profile struct {
	Step
	Name      string
	RoleARN   string
	Subnets   Subnets
	Selectors []model.Selector
	// Packed is set if the selectors are spread over as many profiles as they need.
	Packed bool
	// Reschedules is set if the resource recreates the pods that were waiting for it.
	Reschedules bool
	// FormerNames and FormerSelectors are those of the profiles that exist now.
	FormerNames     []string
	FormerSelectors []model.Selector
	CreatesFirst    bool
}

// AccessEntry lets a principal into a cluster.
type AccessEntry struct {
	Step
	Principal, FormerPrincipal string
	EntryType, Username        string
	Groups                     []string
}

// AccessPolicy is the association of an access policy with an entry.
type AccessPolicy struct {
	Resource
	Principal, PolicyARN string
	ScopeType            string
	Namespaces           []string
}

// PodIdentity is a Pod Identity association.
type PodIdentity struct {
	Resource
	Namespace, ServiceAccount, RoleARN string
	HasPolicy, DisablesSessionTags     bool
}

// SessionActions are what the role's trust policy must allow besides sts:AssumeRole.
func (p *PodIdentity) SessionActions() []string {
	if p.DisablesSessionTags || !p.Knows("disable_session_tags") {
		return nil
	}
	return []string{"sts:TagSession"}
}

// IdentityProvider is an OIDC provider of a cluster's users.
type IdentityProvider struct {
	Resource
	IssuerURL, UsernamePrefix, GroupsPrefix string
}
