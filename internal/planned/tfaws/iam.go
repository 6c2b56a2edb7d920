package tfaws

import (
	"cmp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/planned"
	"terraform-provider-preflight/internal/tfplan"
)

func documentOf(value tfplan.Value) *input.Fact[*string] {
	if value.Unknown() {
		return new(planned.Unknown[*string]())
	}
	return new(input.Known(new(value.String())))
}

// role returns the changes to a role, by its name or its ARN.
func (d *describer) role(name string) *planned.Role {
	name = model.RoleName(name)
	if d.changes.Roles[name] == nil {
		d.changes.Roles[name] = &planned.Role{Inline: map[string]*input.Fact[*string]{}}
	}
	return d.changes.Roles[name]
}

func (d *describer) roleARN(r *tfplan.Resource) string {
	if r.New() {
		return d.placeholder(r, planned.RolePrefix)
	}
	return r.Before("arn").String()
}

// roleOf returns the ARN or the name of the role that an argument of r holds, or "" if the plan does not show it.
// A role that the apply makes has its placeholder, even where its ARN is spelled out.
func (d *describer) roleOf(r *tfplan.Resource, value tfplan.Value) string {
	if value.Unknown() {
		linked := value.Link(roles).One()
		if linked == nil {
			return ""
		}
		return d.roleARN(linked)
	}
	text := value.String()
	parsed, err := arn.Parse(text)
	if err == nil && parsed.AccountID != cmp.Or(d.providerLocation(r).Account, parsed.AccountID) {
		return text
	}
	return cmp.Or(d.newRoles[model.RoleName(text)], text)
}

// policyOf returns the ARN of the policy that an argument holds. One that the plan does not show cannot be read.
func (d *describer) policyOf(r *tfplan.Resource, value tfplan.Value) string {
	if !value.Unknown() {
		parsed, _ := arn.Parse(value.String())
		if parsed.AccountID == "aws" {
			return value.String()
		}
		return cmp.Or(d.newPolicies[model.RoleName(value.String())], value.String())
	}
	if linked := value.Link(policies).One(); linked != nil && linked.New() {
		return d.placeholder(linked, planned.PolicyPrefix)
	}
	return d.unseenPolicy(r)
}

func (d *describer) unseenPolicy(r *tfplan.Resource) string {
	id := d.changes.Placeholder(planned.PolicyPrefix, "the policy of "+r.Address)
	d.changes.Policies[id] = planned.Unknown[*string]()
	return id
}

func (d *describer) addRoles() {
	for _, r := range d.changed(policies.Type) {
		id := r.Before("arn").String()
		if r.New() {
			id = d.placeholder(r, planned.PolicyPrefix)
			d.newPolicies[r.Get("name").String()] = id
		}
		if r.Exists() {
			d.changes.Policies[id] = *documentOf(r.Get("policy"))
		}
	}
	for _, r := range d.created(roles.Type) {
		d.newRoles[r.Get("name").String()] = d.roleARN(r)
	}
	delete(d.newPolicies, "")
	delete(d.newRoles, "")
	for _, r := range d.changed(roles.Type) {
		if r.Exists() {
			d.addRole(r)
		}
	}
	d.addAttachments()
	d.addInlinePolicies()
}

func (d *describer) addRole(r *tfplan.Resource) {
	role, resource := d.role(d.roleARN(r)), resourceOf(r)
	role.New = r.New()
	if resource.Sends("assume_role_policy") {
		role.Trust = documentOf(r.Get("assume_role_policy"))
	}
	if resource.Sends("managed_policy_arns") && !r.Get("managed_policy_arns").LeftToProvider() {
		role.Detached = r.Before("managed_policy_arns").Strings()
		role.Attached = d.policiesOf(r, r.Get("managed_policy_arns"))
	}
	if resource.Sends("inline_policy") {
		for _, inline := range r.Get("inline_policy").Elements() {
			if isSet(inline.Get("policy")) {
				role.Inline[inline.Get("name").String()] = documentOf(inline.Get("policy"))
			}
		}
	}
}

func (d *describer) policiesOf(r *tfplan.Resource, list tfplan.Value) []string {
	if list.Unknown() && len(list.Elements()) == 0 {
		return []string{d.unseenPolicy(r)}
	}
	var arns []string
	for _, policy := range list.Elements() {
		arns = append(arns, d.policyOf(r, policy))
	}
	return arns
}

func (d *describer) addAttachments() {
	for _, r := range d.changed("aws_iam_role_policy_attachment") {
		if r.Action != tfplan.Create {
			role := d.role(r.Before("role").String())
			role.Detached = append(role.Detached, r.Before("policy_arn").String())
		}
		if r.Exists() {
			d.attach(r, r.Get("role"), d.policyOf(r, r.Get("policy_arn")))
		}
	}
	for _, r := range d.changed("aws_iam_role_policy_attachments_exclusive") {
		if r.Exists() {
			d.attach(r, r.Get("role_name"), d.policiesOf(r, r.Get("policy_arns"))...)
		}
	}
	for _, r := range d.changed("aws_iam_policy_attachment") {
		holders := r.Get("roles").Elements()
		if r.Get("roles").Unknown() {
			holders = []tfplan.Value{r.Get("roles")}
		}
		for _, holder := range holders {
			d.attach(r, holder, d.policyOf(r, r.Get("policy_arn")))
		}
	}
}

func (d *describer) attach(r *tfplan.Resource, holder tfplan.Value, arns ...string) {
	name := d.roleOf(r, holder)
	if name == "" {
		d.doubtRoles(r, holder)
		return
	}
	d.role(name).Attached = append(d.role(name).Attached, arns...)
}

// doubtRoles gives a policy that cannot be read to each role that the holder of a policy may be.
func (d *describer) doubtRoles(r *tfplan.Resource, holder tfplan.Value) {
	link := holder.Link(roles)
	var candidates []*tfplan.Resource
	for _, choice := range link.Choices {
		candidates = append(candidates, choice.Resources...)
	}
	if link.Lost || len(candidates) == 0 {
		candidates = d.remaining(roles.Type)
	}
	for _, candidate := range candidates {
		role := d.role(d.roleARN(candidate))
		if !slices.ContainsFunc(role.Attached, func(arn string) bool {
			return planned.IsPlaceholder(arn) && !d.changes.Policies[arn].OK()
		}) {
			role.Attached = append(role.Attached, d.unseenPolicy(r))
		}
	}
}

func (d *describer) addInlinePolicies() {
	for _, r := range d.changed("aws_iam_role_policy") {
		if r.Action != tfplan.Create {
			d.role(r.Before("role").String()).Inline[r.Before("name").String()] = nil
		}
		if !r.Exists() {
			continue
		}
		name := d.roleOf(r, r.Get("role"))
		if name == "" {
			d.doubtRoles(r, r.Get("role"))
			continue
		}
		d.role(name).Inline[r.Address] = documentOf(r.Get("policy"))
	}
}
