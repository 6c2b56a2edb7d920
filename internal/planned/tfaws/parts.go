package tfaws

import (
	"maps"
	"slices"

	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/planned"
	"terraform-provider-preflight/internal/tfplan"
)

const (
	ownProfileType  = "preflight_fargate_profile"
	ownProfilesType = "preflight_fargate_profiles"
)

var profileTypes = []string{"aws_eks_fargate_profile", ownProfileType, ownProfilesType}

func (d *describer) addParts() {
	for _, r := range d.plan.OfType("aws_eks_node_group") {
		c := d.clusterFor(r)
		c.NodeGroups = append(c.NodeGroups, d.nodeGroupOf(r))
	}
	for _, r := range d.plan.OfType("aws_eks_addon") {
		c := d.clusterFor(r)
		c.Addons = append(c.Addons, d.addonOf(r))
	}
	for _, r := range d.plan.OfType(profileTypes...) {
		c := d.clusterFor(r)
		c.Profiles = append(c.Profiles, d.profileOf(r))
	}
	for _, r := range d.plan.OfType("aws_eks_access_entry") {
		c := d.clusterFor(r)
		c.AccessEntries = append(c.AccessEntries, d.accessEntryOf(r))
	}
	for _, r := range d.remaining("aws_eks_access_policy_association") {
		c := d.clusterFor(r)
		c.AccessPolicies = append(c.AccessPolicies, d.accessPolicyOf(r))
	}
	for _, r := range d.remaining("aws_eks_pod_identity_association") {
		c := d.clusterFor(r)
		c.PodIdentities = append(c.PodIdentities, d.podIdentityOf(r))
	}
	for _, r := range d.remaining("aws_eks_identity_provider_config") {
		c := d.clusterFor(r)
		c.IdentityProviders = append(c.IdentityProviders, identityProviderOf(r))
	}
}

func (d *describer) nodeGroupOf(r *tfplan.Resource) *planned.NodeGroup {
	g := &planned.NodeGroup{Step: d.stepOf(r), Name: present(r, "node_group_name").String()}
	if !r.CreatesFirst {
		g.Freed = planned.Instances{
			Count: r.Before("scaling_config", "desired_size").Int(),
			Types: r.Before("instance_types").Strings(),
			Spot:  r.Before("capacity_type").String() == "SPOT",
		}
	}
	if !r.Exists() {
		return g
	}
	args := arguments{r, &g.Resource}
	g.NamePrefix = r.Get("node_group_name_prefix").String()
	g.RoleARN = d.roleOf(r, r.Get("node_role_arn"))
	g.Subnets = d.subnetsOf(r.Get("subnet_ids"))
	if version := r.Get("version"); !version.Unknown() || version.Link(clusters).One() == nil {
		g.Version = args.computed("version").String()
	}
	g.ReleaseVersion = r.Get("release_version").String()
	g.AMIType = args.computed("ami_type").String()
	g.CapacityType = args.computed("capacity_type").String()
	g.InstanceTypes = args.computed("instance_types").Strings()
	sizes := args.get("scaling_config")
	g.Min, g.Desired, g.Max = sizes.Get("min_size").Int(), sizes.Get("desired_size").Int(), sizes.Get("max_size").Int()
	g.Labels = r.Get("labels").Map()
	for _, taint := range r.Get("taint").Elements() {
		if key := taint.Get("key"); !key.Unknown() {
			g.TaintKeys = append(g.TaintKeys, key.String())
		}
	}
	g.HasDiskSize = r.Get("disk_size").Int() > 0
	g.HasRemoteAccess = len(r.Get("remote_access").Elements()) > 0
	g.HasTemplate = len(r.Get("launch_template").Elements()) > 0
	if g.HasTemplate {
		block := r.Get("launch_template")
		g.TemplateUnnamed = block.Get("version").Configured() && block.Get("id").LeftToProvider() && block.Get("name").LeftToProvider()
		g.Template = d.templateOf(r)
	}
	return g
}

func (d *describer) addonOf(r *tfplan.Resource) *planned.Addon {
	a := &planned.Addon{Step: d.stepOf(r), Name: present(r, "addon_name").String()}
	args := arguments{r, &a.Resource}
	args.get("addon_name")
	version := r.Get("addon_version")
	if lookup := version.Link(addonVersions).One(); version.Unknown() && lookup != nil {
		a.Newest = lookup.Get("most_recent").Bool()
	} else {
		a.Version = args.computed("addon_version").String()
	}
	values := args.computed("configuration_values")
	a.Values, a.ValuesSensitive = values.String(), values.Sensitive()
	a.RoleARN = r.Get("service_account_role_arn").String()
	identities := r.Get("pod_identity_association")
	a.UsesIRSA = isSet(r.Get("service_account_role_arn"))
	a.HasRole = a.UsesIRSA || identities.Unknown() || len(identities.Elements()) > 0
	return a
}

func selectorsOf(list tfplan.Value) []model.Selector {
	var selectors []model.Selector
	for _, selector := range list.Elements() {
		if !selector.Unknown() {
			selectors = append(selectors, model.Selector{
				Namespace: selector.Get("namespace").String(),
				Labels:    selector.Get("labels").Map(),
			})
		}
	}
	return selectors
}

func (d *describer) profileOf(r *tfplan.Resource) *planned.Profile {
	p := &planned.Profile{Step: d.stepOf(r), Packed: r.Type == ownProfilesType, CreatesFirst: r.CreatesFirst}
	const name = "fargate_profile_name"
	selectors := "selector"
	if p.Packed {
		selectors = "selectors"
		p.FormerNames = slices.Sorted(maps.Keys(r.Before("profiles").Map()))
	}
	if former := r.Before(name).String(); former != "" {
		p.FormerNames = []string{former}
	}
	p.FormerSelectors = selectorsOf(r.Before(selectors))
	p.Name = r.Get(name).String()
	p.Reschedules = r.Get("reschedule_pending").Bool()
	p.RoleARN = d.roleOf(r, r.Get("pod_execution_role_arn"))
	p.Selectors = selectorsOf(r.Get(selectors))
	if r.Get(selectors).Unknown() {
		p.Unknown = append(p.Unknown, "selector")
	}
	if !r.Get("subnet_ids").LeftToProvider() {
		p.Subnets = d.subnetsOf(r.Get("subnet_ids"))
	}
	return p
}

// principalOf returns a principal's ARN, the placeholder of a new role, or "" after noting that it is unknown.
func (d *describer) principalOf(args arguments) string {
	value := args.from.Get("principal_arn")
	if !value.Unknown() {
		return value.String()
	}
	link := value.Link(roles)
	if linked := link.One(); linked != nil && !link.Choices[0].Indirect {
		return d.roleARN(linked)
	}
	return args.get("principal_arn").String()
}

func (d *describer) accessEntryOf(r *tfplan.Resource) *planned.AccessEntry {
	e := &planned.AccessEntry{Step: d.stepOf(r), FormerPrincipal: r.Before("principal_arn").String()}
	args := arguments{r, &e.Resource}
	e.Principal = d.principalOf(args)
	e.EntryType = args.get("type").String()
	e.Username = r.Get("user_name").String()
	e.Groups = r.Get("kubernetes_groups").Strings()
	return e
}

func (d *describer) accessPolicyOf(r *tfplan.Resource) *planned.AccessPolicy {
	p := &planned.AccessPolicy{Resource: resourceOf(r)}
	args := arguments{r, &p.Resource}
	p.Principal = d.principalOf(args)
	p.PolicyARN = args.get("policy_arn").String()
	scope := args.get("access_scope")
	p.ScopeType, p.Namespaces = scope.Get("type").String(), scope.Get("namespaces").Strings()
	return p
}

func (d *describer) podIdentityOf(r *tfplan.Resource) *planned.PodIdentity {
	p := &planned.PodIdentity{Resource: resourceOf(r), RoleARN: d.roleOf(r, r.Get("role_arn")), HasPolicy: isSet(r.Get("policy"))}
	args := arguments{r, &p.Resource}
	p.Namespace = args.get("namespace").String()
	p.ServiceAccount = args.get("service_account").String()
	p.DisablesSessionTags = args.computed("disable_session_tags").Bool()
	return p
}

func identityProviderOf(r *tfplan.Resource) *planned.IdentityProvider {
	p := &planned.IdentityProvider{Resource: resourceOf(r)}
	args := arguments{r, &p.Resource}
	p.IssuerURL = args.get("oidc", "issuer_url").String()
	p.UsernamePrefix = args.get("oidc", "username_prefix").String()
	p.GroupsPrefix = args.get("oidc", "groups_prefix").String()
	return p
}
