package rbac

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"terraform-provider-preflight/internal/clientset"
)

// Get reads the grant of a name, whoever its Owner is. It is found if either
// object is there with our label. An object that is missing or lacks the label,
// like a binding to some other role, adds no rules or subjects.
func Get(ctx context.Context, kube clientset.Interface, name, namespace string) (g Grant, found bool, err error) {
	p := pair{kube, name, namespace}
	role, binding, err := p.read(ctx)
	if err != nil {
		return Grant{}, false, err
	}
	g = Grant{Name: name, Namespace: namespace}
	if binding != nil && labelled(binding.ObjectMeta) {
		found, g.Owner = true, binding.Annotations[OwnerAnnotation]
		if binding.RoleRef == p.roleRef() {
			g.Subjects = binding.Subjects
		}
	}
	if role != nil && labelled(role.ObjectMeta) {
		found, g.Owner, g.Rules = true, role.Annotations[OwnerAnnotation], role.Rules
	}
	return g, found, nil
}

// Apply makes the role and the binding hold exactly g, and writes nothing if
// they do. If either is not g's, it fails with ErrForeign or ErrOtherOwner
// before any write. wrote can be true beside an error.
func Apply(ctx context.Context, kube clientset.Interface, g Grant) (wrote bool, err error) {
	return converge(ctx, kube, g, false)
}

// Extend is Apply, but keeps the rules and subjects that are already there.
func Extend(ctx context.Context, kube clientset.Interface, g Grant) (wrote bool, err error) {
	return converge(ctx, kube, g, true)
}

func converge(ctx context.Context, kube clientset.Interface, g Grant, extend bool) (wrote bool, err error) {
	p := pair{kube, g.Name, g.Namespace}
	err = retryRaces(func() error {
		role, binding, err := p.read(ctx)
		if err != nil {
			return err
		}
		if err := errors.Join(p.checkOwners(g, role, binding)); err != nil {
			return err
		}
		changed, err := p.convergeRole(ctx, g, role, extend)
		if wrote = wrote || changed; err != nil {
			return err
		}
		changed, err = p.convergeBinding(ctx, g, binding, extend)
		wrote = wrote || changed
		return err
	})
	return wrote, err
}

func (p pair) convergeRole(ctx context.Context, g Grant, role *rbacv1.ClusterRole, extend bool) (wrote bool, err error) {
	exists := role != nil
	if !exists {
		role = &rbacv1.ClusterRole{ObjectMeta: g.meta()}
	}
	rules := g.Rules
	if extend {
		rules = unionRules(role.Rules, rules)
	}
	if exists && role.AggregationRule == nil && SameRules(role.Rules, rules) {
		return false, nil
	}
	// An aggregation rule would have a controller overwrite the rules.
	role.Rules, role.AggregationRule = rules, nil
	err = p.putRole(ctx, role, exists)
	return err == nil, err
}

func (p pair) convergeBinding(ctx context.Context, g Grant, binding *rbacv1.ClusterRoleBinding, extend bool) (wrote bool, err error) {
	exists := binding != nil
	switch {
	case !exists:
		binding = &rbacv1.ClusterRoleBinding{ObjectMeta: g.meta(), RoleRef: p.roleRef()}
	case binding.RoleRef != p.roleRef():
		// A binding's role cannot be changed.
		if err := p.deleteBinding(ctx, binding.ObjectMeta); err != nil {
			return false, err
		}
		meta := g.meta()
		meta.Labels, meta.Annotations = binding.Labels, binding.Annotations
		binding, exists, wrote = &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: p.roleRef()}, false, true
	}
	subjects := defaulted(g.Subjects)
	if extend {
		subjects = unionSubjects(binding.Subjects, subjects)
	}
	if exists && SameSubjects(binding.Subjects, subjects) {
		return false, nil
	}
	binding.Subjects = subjects
	err = p.putBinding(ctx, binding, exists)
	return wrote || err == nil, err
}

// Delete removes the role and the binding if they are g's, and returns the reason for each that it kept.
func Delete(ctx context.Context, kube clientset.Interface, g Grant) (kept []string, err error) {
	p := pair{kube, g.Name, g.Namespace}
	err = retryRaces(func() error {
		kept = nil
		role, binding, err := p.read(ctx)
		if err != nil {
			return err
		}
		roleErr, bindingErr := p.checkOwners(g, role, binding)
		if roleErr != nil {
			kept = append(kept, roleErr.Error())
		} else if role != nil {
			if err := p.deleteRole(ctx, role.ObjectMeta); err != nil {
				return err
			}
		}
		if bindingErr != nil {
			kept = append(kept, bindingErr.Error())
		} else if binding != nil {
			return p.deleteBinding(ctx, binding.ObjectMeta)
		}
		return nil
	})
	return kept, err
}

// checkOwners returns an error for each object that exists and is not g's.
func (p pair) checkOwners(g Grant, role *rbacv1.ClusterRole, binding *rbacv1.ClusterRoleBinding) (roleErr, bindingErr error) {
	if role != nil {
		roleErr = g.checkOwner(p.roleName(), role.ObjectMeta)
	}
	if binding != nil {
		bindingErr = g.checkOwner(p.bindingName(), binding.ObjectMeta)
	}
	return roleErr, bindingErr
}

func (g Grant) checkOwner(name string, meta metav1.ObjectMeta) error {
	switch {
	case !labelled(meta):
		return fmt.Errorf("%s %w (it lacks the label %s=%s)", name, ErrForeign, ManagedByLabel, ManagedBy)
	case meta.Annotations[OwnerAnnotation] != g.Owner:
		return fmt.Errorf("%s %w", name, ErrOtherOwner)
	}
	return nil
}

func (g Grant) meta() metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Name: g.Name, Namespace: g.Namespace, Labels: map[string]string{ManagedByLabel: ManagedBy}}
	if g.Owner != "" {
		meta.Annotations = map[string]string{OwnerAnnotation: g.Owner}
	}
	return meta
}

func labelled(meta metav1.ObjectMeta) bool { return meta.Labels[ManagedByLabel] == ManagedBy }

// isEscalation distinguishes a refused privilege escalation from a missing verb. The server gives both the
// same status and reason.
func isEscalation(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "attempting to grant RBAC permissions")
}

func retryRaces(attempt func() error) error {
	backoff := wait.Backoff{Steps: 8, Duration: 5 * time.Millisecond, Factor: 2, Jitter: 0.5}
	return retry.OnError(backoff, func(err error) bool { return errors.Is(err, errRaced) }, attempt)
}
