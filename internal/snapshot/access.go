package snapshot

import (
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/validation"
)

// Access is a question about one permission.
type Access struct {
	// ServiceAccount is who asks; the zero value is ourselves.
	ServiceAccount Ref
	// Resource may have a subresource, as in "pods/log".
	Verb, Group, Resource, Namespace string
}

// User is the service account's user name.
func (a Access) User() string {
	return "system:serviceaccount:" + a.ServiceAccount.Namespace + ":" + a.ServiceAccount.Name
}

// Groups are the service account's groups.
func (a Access) Groups() []string {
	return []string{"system:serviceaccounts", "system:serviceaccounts:" + a.ServiceAccount.Namespace, "system:authenticated"}
}

// Permission is the question less who asks, as in "list jobs.batch in default".
func (a Access) Permission() string {
	text := a.Verb + " " + strings.TrimSuffix(a.Resource+"."+a.Group, ".")
	if a.Namespace != "" {
		text += " in " + a.Namespace
	}
	return text
}

func (a Access) String() string {
	if a.ServiceAccount.Name == "" {
		return a.Permission()
	}
	return fmt.Sprintf("%s: %s", a.User(), a.Permission())
}

// Rule grants the permission.
func (a Access) Rule() rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{a.Group}, Resources: []string{a.Resource}, Verbs: []string{a.Verb}}
}

// Allowed answers from an access review or, where there was none, from the
// roles and bindings.
func (s *Snapshot) Allowed(a Access) Fact[bool] {
	reviewed := s.Access[a.String()]
	if reviewed.OK() || a.ServiceAccount.Name == "" || !s.ClusterRoles.All().OK() || !s.ClusterBindings.All().OK() {
		return reviewed
	}
	var rules []rbacv1.PolicyRule
	for _, binding := range s.BindingsOf(a) {
		rules = append(rules, s.rulesOf(binding.RoleRef, "")...)
	}
	for _, binding := range s.RoleBindings.Items {
		if binding.Namespace == a.Namespace && a.boundBy(binding.Subjects, binding.Namespace) {
			rules = append(rules, s.rulesOf(binding.RoleRef, binding.Namespace)...)
		}
	}
	covered, _ := validation.Covers(rules, []rbacv1.PolicyRule{a.Rule()})
	if !covered && a.Namespace != "" && (!s.Roles.In(a.Namespace).OK() || !s.RoleBindings.In(a.Namespace).OK()) {
		return reviewed
	}
	return Known(covered)
}

// BindingsOf returns the ClusterRoleBindings that apply to the service account.
func (s *Snapshot) BindingsOf(a Access) []*rbacv1.ClusterRoleBinding {
	return slices.DeleteFunc(slices.Clone(s.ClusterBindings.Items), func(b *rbacv1.ClusterRoleBinding) bool { return !a.boundBy(b.Subjects, "") })
}

func (a Access) boundBy(subjects []rbacv1.Subject, bindingNamespace string) bool {
	return slices.ContainsFunc(subjects, func(s rbacv1.Subject) bool {
		switch s.Kind {
		case rbacv1.ServiceAccountKind:
			return s.Name == a.ServiceAccount.Name &&
				(s.Namespace == a.ServiceAccount.Namespace || s.Namespace == "" && bindingNamespace == a.ServiceAccount.Namespace)
		case rbacv1.GroupKind:
			return slices.Contains(a.Groups(), s.Name)
		}
		return s.Name == a.User()
	})
}

func (s *Snapshot) rulesOf(ref rbacv1.RoleRef, namespace string) []rbacv1.PolicyRule {
	if ref.Kind == "Role" {
		if role := Find(s.Roles, namespace, ref.Name); role != nil {
			return role.Rules
		}
	} else if role := Find(s.ClusterRoles, "", ref.Name); role != nil {
		return role.Rules
	}
	return nil
}
