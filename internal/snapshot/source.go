package snapshot

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/glob"
)

// State says how reading one thing went.
type State string

// The states of a source.
const (
	NotCollected State = ""
	Loaded       State = "loaded"
	Forbidden    State = "forbidden"
	Failed       State = "failed"
)

// Source is how a part of the snapshot was come by.
type Source struct {
	State State `json:"state,omitempty"`
	// Detail is the missing permission when Forbidden, and the error when Failed.
	Detail string `json:"detail,omitempty"`
}

// Read is the source of what was read without trouble.
var Read = Source{State: Loaded}

// OK reports whether the part can be relied on.
func (s Source) OK() bool { return s.State == Loaded }

// Fact is a value that is meaningful only if its source is OK.
type Fact[T any] struct {
	Source
	Value T `json:"value,omitzero"`
}

// Known returns a fact that was read.
func Known[T any](value T) Fact[T] { return Fact[T]{Source: Read, Value: value} }

// Facts are answers by question. One that was never asked is not collected.
type Facts[T any] map[string]Fact[T]

// Set records an answer.
func (f *Facts[T]) Set(key string, fact Fact[T]) {
	if *f == nil {
		*f = Facts[T]{}
	}
	(*f)[key] = fact
}

// Keys of List.Sources besides namespaces.
const (
	// Everywhere is a cluster-wide list.
	Everywhere = metav1.NamespaceAll
	// AsFound lets the namespaces that are present stand for a wildcard, since
	// files cannot tell what else there was.
	AsFound = "*"
)

// List is the objects of one kind, and where they were looked for.
type List[T any] struct {
	Sources map[string]Source `json:"sources,omitempty"`
	Items   []*T              `json:"items,omitempty"`
}

// Cover records how looking in a namespace went.
func (l *List[T]) Cover(namespace string, source Source) {
	if l.Sources == nil {
		l.Sources = map[string]Source{}
	}
	l.Sources[namespace] = source
}

// All returns the source of the cluster-wide list.
func (l List[T]) All() Source { return l.Sources[Everywhere] }

// In returns the source for a namespace, or for a pattern of namespaces.
func (l List[T]) In(namespace string) Source {
	if l.All().OK() {
		return Read
	}
	if source, ok := l.Sources[namespace]; ok {
		return source
	}
	if l.Sources[AsFound].OK() && glob.IsPattern(namespace) {
		for found := range l.Sources {
			if found != AsFound && glob.Match(namespace, found) {
				return Read
			}
		}
	}
	return l.All()
}

// Object is a pointer to a Kubernetes object of type T.
type Object[T any] interface {
	*T
	metav1.Object
}

// Find returns the named object, or nil.
func Find[T any, P Object[T]](l List[T], namespace, name string) *T {
	for _, item := range l.Items {
		if P(item).GetName() == name && P(item).GetNamespace() == namespace {
			return item
		}
	}
	return nil
}
