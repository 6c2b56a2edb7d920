package input

import (
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"terraform-provider-preflight/internal/model"
)

// Role is an IAM role.
type Role struct {
	Trust []Statement `json:"trust"`
	// Permissions are the statements of its inline and attached policies.
	Permissions Fact[[]Statement] `json:"permissions"`
}

// Statement is the part of an IAM policy statement that we judge.
type Statement struct {
	Deny       bool     `json:"deny,omitempty"`
	Actions    []string `json:"actions,omitempty"`
	NotActions []string `json:"notActions,omitempty"`
	// Services are the service principals; "*" is anyone.
	Services []string `json:"services,omitempty"`
	// Federated are the identity providers' ARNs, and TokenConditions the conditions on their tokens' subject and audience.
	Federated       []string         `json:"federated,omitempty"`
	TokenConditions []TokenCondition `json:"tokenConditions,omitempty"`
	// SourceARNs are the patterns that a condition allows for aws:SourceArn.
	SourceARNs []string `json:"sourceArns,omitempty"`
	// ExactSourceARNs are the conditions on aws:SourceArn that take no wildcards. Each must hold.
	ExactSourceARNs []StringEquals `json:"exactSourceArns,omitempty"`
	// Narrow is set when a condition or a resource limits the statement.
	Narrow bool `json:"narrow,omitempty"`
}

// TokenCondition is a condition whose key ends in :sub or :aud.
type TokenCondition struct {
	Operator string   `json:"operator"`
	Key      string   `json:"key"`
	Values   []string `json:"values"`
}

// StringEquals is an IAM condition that compares with each of its values character by character.
type StringEquals struct {
	Values     []string `json:"values"`
	IgnoreCase bool     `json:"ignoreCase,omitempty"`
}

// IAMRoles gives the role of an ARN, or nil.
var IAMRoles = declareAccount("roles.*", readRole,
	"iam:GetRole", "iam:ListAttachedRolePolicies", "iam:GetPolicy", "iam:GetPolicyVersion", "iam:ListRolePolicies", "iam:GetRolePolicy")

func readRole(ctx context.Context, c AWS, arn string) Fact[*Role] {
	name := model.RoleName(arn)
	role := c.GetRole(ctx, name)
	// For another account's role, GetRole finds this account's of the same name.
	if role.Value == nil || accountOf(aws.ToString(role.Value.Arn)) != accountOf(arn) {
		return Fact[*Role]{Source: role.Source}
	}
	trust := parsePolicy(Known(role.Value.AssumeRolePolicyDocument))
	return Fact[*Role]{trust.Source, &Role{Trust: trust.Value, Permissions: readPermissions(ctx, c, name)}}
}

func accountOf(arn string) string {
	owner, _, _ := strings.Cut(arn, ":role/")
	return owner[strings.LastIndex(owner, ":")+1:]
}

func readPermissions(ctx context.Context, c AWS, role string) Fact[[]Statement] {
	attached, inline := c.ListAttachedRolePolicies(ctx, role), c.ListRolePolicies(ctx, role)
	parts := []Fact[[]Statement]{{Source: attached.Source}, {Source: inline.Source}}
	for _, policy := range attached.Value {
		parts = append(parts, readManagedPolicy(ctx, c, aws.ToString(policy.PolicyArn)))
	}
	for _, name := range inline.Value {
		parts = append(parts, parsePolicy(c.GetRolePolicy(ctx, role, name)))
	}
	return concat(parts...)
}

func readManagedPolicy(ctx context.Context, c AWS, arn string) Fact[[]Statement] {
	if actions, ok := model.ActionsOfAWSPolicy(arn); ok {
		return Known([]Statement{{Actions: actions}})
	}
	version := c.GetPolicy(ctx, arn)
	if !version.OK() {
		return Fact[[]Statement]{Source: version.Source}
	}
	return parsePolicy(c.GetPolicyVersion(ctx, arn, version.Value))
}

// oneOrMany is IAM's way of writing a list: a lone element may stand for it.
type oneOrMany[T any] []T

func (l *oneOrMany[T]) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return json.Unmarshal(data, (*[]T)(l))
	}
	*l = make([]T, 1)
	return json.Unmarshal(data, &(*l)[0])
}

type policyStatement struct {
	Effect                      string
	Action, NotAction, Resource oneOrMany[string]
	// Principal is "*" or an object.
	Principal json.RawMessage
	// Condition is by operator, then by key.
	Condition map[string]map[string]json.RawMessage
}

func parsePolicy(document Fact[*string]) Fact[[]Statement] {
	if !document.OK() {
		return Fact[[]Statement]{Source: document.Source}
	}
	text := aws.ToString(document.Value)
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		text, _ = url.QueryUnescape(text)
	}
	var policy struct{ Statement oneOrMany[policyStatement] }
	err := json.Unmarshal([]byte(text), &policy)
	return convertEach(Fact[[]policyStatement]{SourceOf(err, "read an IAM policy"), policy.Statement}, policyStatement.summary)
}

func (s policyStatement) summary() Statement {
	out := Statement{
		Deny: s.Effect == "Deny", Actions: s.Action, NotActions: s.NotAction,
		Narrow: len(s.Condition) > 0 || s.Principal == nil && !slices.Contains(s.Resource, "*"),
	}
	var principal struct{ Service, AWS, Federated oneOrMany[string] }
	if json.Unmarshal(s.Principal, &principal) == nil {
		out.Services, out.Federated = principal.Service, principal.Federated
	}
	if string(s.Principal) == `"*"` || slices.Contains(principal.AWS, "*") {
		out.Services = []string{"*"}
	}
	for _, operator := range slices.Sorted(maps.Keys(s.Condition)) {
		for _, key := range slices.Sorted(maps.Keys(s.Condition[operator])) {
			var values oneOrMany[string]
			if json.Unmarshal(s.Condition[operator][key], &values) != nil {
				continue
			}
			if strings.HasSuffix(key, ":sub") || strings.HasSuffix(key, ":aud") {
				out.TokenConditions = append(out.TokenConditions, TokenCondition{operator, key, values})
			}
			if !strings.EqualFold(key, "aws:SourceArn") || strings.Contains(operator, "Not") {
				continue
			}
			// Fargate always sends one source, so IfExists, ForAnyValue and ForAllValues change nothing.
			switch {
			case strings.Contains(operator, "StringEquals"):
				out.ExactSourceARNs = append(out.ExactSourceARNs, StringEquals{
					Values:     values,
					IgnoreCase: strings.Contains(operator, "IgnoreCase"),
				})
			case operator != "Null":
				out.SourceARNs = append(out.SourceARNs, values...)
			}
		}
	}
	slices.Sort(out.SourceARNs)
	return out
}
