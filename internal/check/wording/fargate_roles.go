package wording

import (
	"fmt"
	"strings"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/model"
)

// InvalidExecutionRole is the finding for a role that Fargate cannot use.
func InvalidExecutionRole(arn string, evidence ...string) check.Finding {
	return check.Finding{
		Code:        codes.FargateRoleInvalid,
		Object:      facts.RoleRef(arn),
		NeedsAction: true,
		Summary:     fmt.Sprintf("Fargate cannot use the pod execution role %s", arn),
		Evidence:    evidence,
		Remedy: fmt.Sprintf("make the role trust %s for this cluster, and attach %s.", model.FargateServicePrincipal,
			model.ExecutionPolicy),
	}
}

// AuditedExecutionRole is InvalidExecutionRole with what IAM shows.
func AuditedExecutionRole(account facts.Account, roleARN string, audit facts.ExecutionRoleAudit) check.Finding {
	f := InvalidExecutionRole(roleARN)
	f.Severity = check.Error
	switch {
	case audit.NoSuchRole:
		f.Evidence = []string{"IAM has no such role in this account."}
	case audit.Untrusting:
		f.Evidence = []string{fmt.Sprintf("Its trust policy does not let %s assume it.", model.FargateServicePrincipal)}
	case len(audit.ExactWildcards) > 0:
		f.Evidence = []string{fmt.Sprintf("Its trust policy compares aws:SourceArn with %s under StringEquals, "+
			"where a wildcard never matches.", List(audit.ExactWildcards))}
		f.Remedy += " In the trust policy's condition, use ArnLike in place of StringEquals."
	case len(audit.OtherSources) > 0:
		f.Evidence = []string{fmt.Sprintf("Its trust policy admits only the source %s, and this cluster's profiles are %s*.",
			List(audit.OtherSources), audit.ProfilePrefix)}
	}
	if len(audit.LacksActions) > 0 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("Its policies do not allow %s.", strings.Join(audit.LacksActions, ", ")))
		f.Remedy += DependsOnHint(account, "attaches the policy", "aws_iam_role_policy_attachment.NAME")
	}
	return f
}
