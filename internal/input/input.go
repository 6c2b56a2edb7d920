// Package input declares what can be known of a cluster and its AWS account.
// Each input is declared once: its key, how it is read, what is kept of it, the
// permission that it takes, and the release that added it. The collector, the
// snapshot file and the example roles all follow from the declarations.
//
// The package imports no client. It reads through the interfaces in Clients.
package input

import (
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"terraform-provider-preflight/internal/redact"
)

// Release counts the releases that added inputs.
type Release int

// The releases. The zero value is the first.
const (
	FirstRelease Release = iota
	SecondRelease
	ThirdRelease
	// CurrentRelease is recorded in the snapshot files that this program writes.
	CurrentRelease = ThirdRelease
)

// Info describes an input.
type Info struct {
	// Key is its place in a snapshot file: member names joined by dots, with * for
	// the name of a request.
	Key string
	// Since is the release that added it.
	Since Release
	// Purpose says what it is read for, in the example roles.
	Purpose string
	// Rules and Actions are the permissions that it takes in Kubernetes and in AWS.
	Rules   []rbacv1.PolicyRule
	Actions []string
	// Privileged keeps its permissions out of the role for plans.
	Privileged bool
	// ForWebhooks puts its permissions in the optional role that tests webhooks, and in no other.
	ForWebhooks bool
	// Proves is set for a test of what looks healthy, which smaller roles are meant to go without. Where it is forbidden,
	// this phrase is a line under Not proved, in the place of a warning.
	Proves string
}

// Request is one read of an input. Requests are comparable.
type Request interface {
	Input() *Info
}

// State says how a read went.
type State string

// The states of a source.
const (
	// NotCollected is for what a file does not hold.
	NotCollected State = ""
	Loaded       State = "loaded"
	Forbidden    State = "forbidden"
	Failed       State = "failed"
	// Pending is for what is yet to be read. The rule that asked will run again.
	Pending State = "pending"
	// AddedLater is for an input that the release that wrote a snapshot did not have.
	AddedLater State = "added-later"
)

// Source is the outcome of a read. It keeps "there are none" apart from "it could not be read".
type Source struct {
	State State `json:"state,omitempty"`
	// Detail is the missing permission when Forbidden, and the error when Failed.
	Detail string `json:"detail,omitempty"`
}

// Read is the source of what was read without trouble.
var Read = Source{State: Loaded}

// OK reports whether what was read can be relied on.
func (s Source) OK() bool { return s.State == Loaded }

// Status implements Result.
func (s Source) Status() Source { return s }

// Result is a Fact of any type.
type Result interface {
	Status() Source
}

// Fact is a value that is meaningful only if its source is OK.
type Fact[T any] struct {
	Source
	Value T `json:"value,omitzero"`
}

// Known returns a fact that was read.
func Known[T any](value T) Fact[T] { return Fact[T]{Source: Read, Value: value} }

// SourceOf classifies the error of a Kubernetes request that takes this permission.
func SourceOf(err error, permission string) Source {
	switch {
	case err == nil:
		return Read
	case apierrors.IsForbidden(err):
		return Source{State: Forbidden, Detail: permission}
	}
	return Source{State: Failed, Detail: permission + ": " + redact.Text(err.Error())}
}

func allow(group, resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
}

// convert applies f to a fact that was read.
func convert[A, B any](fact Fact[A], f func(A) B) Fact[B] {
	if !fact.OK() {
		return Fact[B]{Source: fact.Source}
	}
	return Known(f(fact.Value))
}

// convertEach applies f to each item of a list that was read.
func convertEach[A, B any](fact Fact[[]A], f func(A) B) Fact[[]B] {
	converted := Fact[[]B]{Source: fact.Source}
	for _, item := range fact.Value {
		converted.Value = append(converted.Value, f(item))
	}
	return converted
}

// concat joins the parts of a list, which is known only if all its parts are.
func concat[T any](parts ...Fact[[]T]) Fact[[]T] {
	whole := Known[[]T](nil)
	for _, part := range parts {
		whole.Value = append(whole.Value, part.Value...)
		if !part.OK() {
			whole.Source = part.Source
		}
	}
	return whole
}
