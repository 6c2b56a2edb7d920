package cluster

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/iam"
)

// IAM reads roles and policies. The lists are methods, as the SDK's paginators ask.
type IAM struct {
	Options func() iam.Options

	GetInstanceProfile       iamOperation[iam.GetInstanceProfileInput, iam.GetInstanceProfileOutput]
	GetOpenIDConnectProvider iamOperation[iam.GetOpenIDConnectProviderInput, iam.GetOpenIDConnectProviderOutput]
	GetPolicy                iamOperation[iam.GetPolicyInput, iam.GetPolicyOutput]
	GetPolicyVersion         iamOperation[iam.GetPolicyVersionInput, iam.GetPolicyVersionOutput]
	GetRole                  iamOperation[iam.GetRoleInput, iam.GetRoleOutput]
	GetRolePolicy            iamOperation[iam.GetRolePolicyInput, iam.GetRolePolicyOutput]

	listAttachedRolePolicies iamOperation[iam.ListAttachedRolePoliciesInput, iam.ListAttachedRolePoliciesOutput]
	listRolePolicies         iamOperation[iam.ListRolePoliciesInput, iam.ListRolePoliciesOutput]
}

type iamOperation[Input, Output any] = operation[Input, Output, iam.Options]

// NewIAM takes the operations from a client.
func NewIAM(client *iam.Client) *IAM {
	return &IAM{
		Options:                  client.Options,
		GetInstanceProfile:       client.GetInstanceProfile,
		GetOpenIDConnectProvider: client.GetOpenIDConnectProvider,
		GetPolicy:                client.GetPolicy,
		GetPolicyVersion:         client.GetPolicyVersion,
		GetRole:                  client.GetRole,
		GetRolePolicy:            client.GetRolePolicy,
		listAttachedRolePolicies: client.ListAttachedRolePolicies,
		listRolePolicies:         client.ListRolePolicies,
	}
}

// ListAttachedRolePolicies implements iam.ListAttachedRolePoliciesAPIClient.
func (c *IAM) ListAttachedRolePolicies(
	ctx context.Context, in *iam.ListAttachedRolePoliciesInput, options ...func(*iam.Options),
) (*iam.ListAttachedRolePoliciesOutput, error) {
	return c.listAttachedRolePolicies(ctx, in, options...)
}

// ListRolePolicies implements iam.ListRolePoliciesAPIClient.
func (c *IAM) ListRolePolicies(
	ctx context.Context, in *iam.ListRolePoliciesInput, options ...func(*iam.Options),
) (*iam.ListRolePoliciesOutput, error) {
	return c.listRolePolicies(ctx, in, options...)
}
