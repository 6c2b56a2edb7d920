package rbac

import (
	"context"
	"errors"
	"fmt"
	"path"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/clientset"
)

// pair reads and writes the two objects of one name. Both scopes are handled in
// the cluster-wide types, which have every field of the namespaced ones.
type pair struct {
	client          clientset.Interface
	name, namespace string
}

func (p pair) roleKind() string {
	if p.namespace == "" {
		return "ClusterRole"
	}
	return "Role"
}

func (p pair) roleName() string { return p.roleKind() + " " + path.Join(p.namespace, p.name) }

func (p pair) bindingName() string {
	return p.roleKind() + "Binding " + path.Join(p.namespace, p.name)
}

func (p pair) roleRef() rbacv1.RoleRef {
	return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: p.roleKind(), Name: p.name}
}

// read returns nil for an object that does not exist.
func (p pair) read(ctx context.Context) (*rbacv1.ClusterRole, *rbacv1.ClusterRoleBinding, error) {
	role, err := p.getRole(ctx)
	if apierrors.IsNotFound(err) {
		role = nil
	} else if err != nil {
		return nil, nil, fmt.Errorf("read %s: %w", p.roleName(), err)
	}
	binding, err := p.getBinding(ctx)
	if apierrors.IsNotFound(err) {
		binding = nil
	} else if err != nil {
		return nil, nil, fmt.Errorf("read %s: %w", p.bindingName(), err)
	}
	return role, binding, nil
}

func (p pair) getRole(ctx context.Context) (*rbacv1.ClusterRole, error) {
	if p.namespace == "" {
		return p.client.ClusterRoles().Get(ctx, p.name, metav1.GetOptions{})
	}
	role, err := p.client.Roles(p.namespace).Get(ctx, p.name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return &rbacv1.ClusterRole{ObjectMeta: role.ObjectMeta, Rules: role.Rules}, nil
}

func (p pair) getBinding(ctx context.Context) (*rbacv1.ClusterRoleBinding, error) {
	if p.namespace == "" {
		return p.client.ClusterRoleBindings().Get(ctx, p.name, metav1.GetOptions{})
	}
	binding, err := p.client.RoleBindings(p.namespace).Get(ctx, p.name, metav1.GetOptions{})
	return (*rbacv1.ClusterRoleBinding)(binding), err
}

func (p pair) putRole(ctx context.Context, role *rbacv1.ClusterRole, exists bool) error {
	if p.namespace == "" {
		return put(ctx, p.client.ClusterRoles(), p.roleName(), role, exists)
	}
	return put(ctx, p.client.Roles(p.namespace), p.roleName(), &rbacv1.Role{ObjectMeta: role.ObjectMeta, Rules: role.Rules}, exists)
}

func (p pair) putBinding(ctx context.Context, binding *rbacv1.ClusterRoleBinding, exists bool) error {
	if p.namespace == "" {
		return put(ctx, p.client.ClusterRoleBindings(), p.bindingName(), binding, exists)
	}
	return put(ctx, p.client.RoleBindings(p.namespace), p.bindingName(), (*rbacv1.RoleBinding)(binding), exists)
}

func (p pair) deleteRole(ctx context.Context, seen metav1.ObjectMeta) error {
	if p.namespace == "" {
		return remove(ctx, p.client.ClusterRoles().Delete, p.roleName(), seen)
	}
	return remove(ctx, p.client.Roles(p.namespace).Delete, p.roleName(), seen)
}

func (p pair) deleteBinding(ctx context.Context, seen metav1.ObjectMeta) error {
	if p.namespace == "" {
		return remove(ctx, p.client.ClusterRoleBindings().Delete, p.bindingName(), seen)
	}
	return remove(ctx, p.client.RoleBindings(p.namespace).Delete, p.bindingName(), seen)
}

type writer[T any] interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
}

// fieldManager equals cluster.FieldManager, whose package would bring in the AWS SDK.
const fieldManager = "preflight"

// errRaced means that an object changed between our read and our write.
var errRaced = errors.New("it keeps being changed by someone else")

func put[T any](ctx context.Context, client writer[T], name string, object T, exists bool) error {
	var err error
	verb := "create"
	if exists {
		verb = "update"
		_, err = client.Update(ctx, object, metav1.UpdateOptions{FieldManager: fieldManager})
	} else {
		_, err = client.Create(ctx, object, metav1.CreateOptions{FieldManager: fieldManager})
	}
	switch {
	case err == nil:
		return nil
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), exists && apierrors.IsNotFound(err):
		err = errRaced
	case isEscalation(err):
		err = fmt.Errorf("%w: apply as an identity that has them, or that may escalate and bind this role (%w)", ErrEscalation, err)
	case apierrors.ReasonForError(err) == metav1.StatusReasonUnknown, apierrors.IsTimeout(err):
		err = fmt.Errorf("%w: %w", ErrUnanswered, err)
	}
	return fmt.Errorf("%s %s: %w", verb, name, err)
}

// remove deletes the object only if it has not changed since its owner was checked.
func remove(ctx context.Context, del func(context.Context, string, metav1.DeleteOptions) error, name string, seen metav1.ObjectMeta) error {
	err := del(ctx, seen.Name, metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &seen.UID, ResourceVersion: &seen.ResourceVersion},
	})
	switch {
	case err == nil, apierrors.IsNotFound(err):
		return nil
	case apierrors.IsConflict(err):
		err = errRaced
	}
	return fmt.Errorf("delete %s: %w", name, err)
}
