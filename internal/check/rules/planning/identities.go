package planning

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/planned"
)

func (c *cluster) checkPodIdentities() {
	for i, identity := range c.PodIdentities {
		if identity.Action != planned.Keep {
			c.checkPodIdentity(identity, c.PodIdentities[:i])
		}
	}
}

func (c *cluster) checkPodIdentity(identity *planned.PodIdentity, earlier []*planned.PodIdentity) {
	const code = codes.PodIdentityMisconfigured
	s := c.part(identity.Resource, check.Workloads)
	s.checkedArguments()
	namespace, account := identity.Namespace, identity.ServiceAccount
	if namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		s.refuse(code, fmt.Sprintf("namespace is %s, which is not the name of one", namespace),
			"use lower-case letters, digits and hyphens. An association takes no wildcard.")
	}
	if account != "" && len(validation.IsDNS1123Subdomain(account)) > 0 {
		s.refuse(code, fmt.Sprintf("service_account is %s, which is not the name of one", account),
			"use lower-case letters, digits, hyphens and dots. An association takes no wildcard.")
	}
	same := slices.IndexFunc(earlier, func(other *planned.PodIdentity) bool {
		return namespace != "" && account != "" && other.Namespace == namespace && other.ServiceAccount == account
	})
	if same >= 0 {
		s.refuse(codes.NameTaken, fmt.Sprintf("service_account is %s/%s, as is that of %s", namespace, account, earlier[same].Address),
			"keep one of the two: an account has one role.")
	}
	if identity.HasPolicy && !identity.DisablesSessionTags && identity.Knows("disable_session_tags") {
		s.refuse(code, "policy is set without disable_session_tags", "set disable_session_tags = true.")
	}
	switch {
	case !identity.Sends("role_arn"):
	case identity.RoleARN == "":
		s.notChecked("role", notShown)
	case s.checkRoleAccount(code, "role_arn", identity.RoleARN):
		s.checkTrust(code, "role_arn", identity.RoleARN, model.PodIdentityServicePrincipal, identity.SessionActions()...)
	}
}

func (c *cluster) checkIdentityProviders() {
	for _, provider := range c.IdentityProviders {
		if !provider.New() {
			continue
		}
		s := c.part(provider.Resource, check.API)
		s.checkedArguments()
		if provider.IssuerURL != "" && !strings.HasPrefix(provider.IssuerURL, "https://") {
			s.refuse(codes.ClusterConfigInvalid, "oidc.issuer_url does not begin with https://", "give the issuer's HTTPS address.")
		}
		const reserved, remedy = " is system:, which Kubernetes reserves", `use another, such as "oidc:".`
		if provider.UsernamePrefix == "system:" {
			s.refuse(codes.ClusterConfigInvalid, "oidc.username_prefix"+reserved, remedy)
		}
		if provider.GroupsPrefix == "system:" {
			s.refuse(codes.ClusterConfigInvalid, "oidc.groups_prefix"+reserved, remedy)
		}
	}
}
