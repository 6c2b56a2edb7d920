package planned

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"

	"terraform-provider-preflight/internal/input"
)

// The beginnings of the placeholders of IAM.
const (
	RolePrefix   = "arn:aws:iam:::role/"
	PolicyPrefix = "arn:aws:iam:::policy/"
)

func (o overlay) role(name string) *Role { return cmp.Or(o.changes.Roles[name], &Role{}) }

func (o overlay) GetRole(ctx context.Context, name string) input.Fact[*iamtypes.Role] {
	found := input.Known(&iamtypes.Role{Arn: new(RolePrefix + name)})
	if !o.role(name).New {
		found = o.AWS.GetRole(ctx, name)
	}
	trust := o.role(name).Trust
	if found.Value == nil || trust == nil {
		return found
	}
	if !trust.OK() {
		return Unknown[*iamtypes.Role]()
	}
	found.Value.AssumeRolePolicyDocument = trust.Value
	return found
}

func (o overlay) ListAttachedRolePolicies(ctx context.Context, name string) input.Fact[[]iamtypes.AttachedPolicy] {
	policies := existing(ctx, name, o.AWS.ListAttachedRolePolicies)
	policies.Value = slices.DeleteFunc(policies.Value, func(policy iamtypes.AttachedPolicy) bool {
		return slices.Contains(o.role(name).Detached, aws.ToString(policy.PolicyArn))
	})
	for _, arn := range o.role(name).Attached {
		policies.Value = append(policies.Value, iamtypes.AttachedPolicy{PolicyArn: &arn})
	}
	return policies
}

func (o overlay) ListRolePolicies(ctx context.Context, name string) input.Fact[[]string] {
	names := existing(ctx, name, o.AWS.ListRolePolicies)
	inline := o.role(name).Inline
	names.Value = slices.DeleteFunc(append(names.Value, sortedKeys(inline)...), func(policy string) bool {
		document, changes := inline[policy]
		return changes && document == nil
	})
	return names
}

func (o overlay) GetRolePolicy(ctx context.Context, role, policy string) input.Fact[*string] {
	if document := o.role(role).Inline[policy]; document != nil {
		return *document
	}
	return o.AWS.GetRolePolicy(ctx, role, policy)
}

func (o overlay) GetPolicy(ctx context.Context, arn string) input.Fact[*string] {
	if _, ok := o.changes.Policies[arn]; ok {
		return input.Known(new("planned"))
	}
	return o.AWS.GetPolicy(ctx, arn)
}

func (o overlay) GetPolicyVersion(ctx context.Context, arn string, version *string) input.Fact[*string] {
	if document, ok := o.changes.Policies[arn]; ok {
		return document
	}
	return o.AWS.GetPolicyVersion(ctx, arn, version)
}
