package check

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/glob"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/snapshot"
)

// Get asks for one value of a Lookup. If the read was forbidden or failed, the result has a warning, but see input.Info.Proves.
func Get[K comparable, V any](p *Pass, lookup *input.Lookup[K, V], key K) input.Fact[V] {
	request := lookup.For(key)
	result := p.evaluator.snapshot.Result(request)
	p.request(request, result.Status())
	if lookup.Proves != "" && result.Status().State == input.Forbidden {
		p.node.addProblem(problem{source: result.Status(), proves: lookup.Proves})
	} else {
		p.Optional(result.Status())
	}
	fact, _ := result.(input.Fact[V])
	fact.Source = result.Status()
	return fact
}

// GetIf is Get for a value that is worth a read only at times. A file's is returned regardless.
func GetIf[K comparable, V any](p *Pass, worthReading bool, lookup *input.Lookup[K, V], key K) input.Fact[V] {
	if !worthReading && p.evaluator.snapshot.Live {
		return input.Fact[V]{}
	}
	return Get(p, lookup, key)
}

// Objects are those of one kind in one namespace, as far as they were read. Each
// method makes the pass depend on no more than it returns.
type Objects[T any] struct {
	input.Source
	pass      *Pass
	kind      *input.Kind
	namespace string
}

// List asks for the objects in a namespace; "" is the whole cluster. If the list
// failed the rule's check is unknown, and if it was forbidden there is a warning.
// For a pattern of namespaces, only Source and Namespaces are of use.
func List[T any](p *Pass, list input.List[T], namespace string) Objects[T] {
	return ListWhere(p, list, namespace, "")
}

// ListWhere is List for the objects that match a field selector. The result may have others too.
func ListWhere[T any](p *Pass, list input.List[T], namespace, field string) Objects[T] {
	request := input.ListRequest{Kind: list.Kind, Namespace: namespace, Field: field}
	if p.evaluator.snapshot.Live && (glob.IsPattern(namespace) || p.prefersClusterWide(request)) {
		request.Namespace = ""
	}
	return Objects[T]{p.list(request), p, list.Kind, namespace}
}

// manyNamespaces is the number of names from which one list and watch of the whole cluster cost less than one for each.
const manyNamespaces = 20

// prefersClusterWide reports whether a request is for one of many named namespaces, and the identity may list them all at once.
func (p *Pass) prefersClusterWide(request input.ListRequest) bool {
	if len(p.Namespaces) < manyNamespaces || !slices.Contains(p.Namespaces, request.Namespace) {
		return false
	}
	request.Namespace = ""
	source := p.evaluator.snapshot.Source(request)
	p.request(request, source)
	return source.State != input.Forbidden
}

// Named is List for one object, which is nil if it does not exist. No other is read.
func Named[T any](p *Pass, list input.List[T], namespace, name string) input.Fact[*T] {
	objects := ListWhere(p, list, namespace, input.ByName(name))
	return input.Fact[*T]{Source: objects.Source, Value: objects.Get(name)}
}

func (p *Pass) list(request input.ListRequest) input.Source {
	source := p.evaluator.snapshot.Source(request)
	p.request(request, source)
	if source.State == input.Failed {
		p.node.addProblem(problem{source: source, list: true})
	} else {
		p.Optional(source)
	}
	return source
}

// In narrows a cluster-wide list to one namespace.
func (o Objects[T]) In(namespace string) Objects[T] {
	o.namespace = namespace
	return o
}

func (o Objects[T]) read(aspect snapshot.Aspect, key model.Ref) *snapshot.Snapshot {
	return o.pass.read(snapshot.Part{Aspect: aspect, Kind: o.kind, Key: key})
}

// Items returns the objects, sorted by namespace and name.
func (o Objects[T]) Items() []*T {
	return typed[T](o.read(snapshot.Objects, model.Ref{Namespace: o.namespace}).Objects(o.kind, o.namespace))
}

// Get returns the named object, or nil.
func (o Objects[T]) Get(name string) *T {
	object, _ := any(o.read(snapshot.Object, model.Ref{Namespace: o.namespace, Name: name}).Object(o.kind, o.namespace, name)).(*T)
	return object
}

// Names returns the objects' names, sorted.
func (o Objects[T]) Names() []string {
	return o.read(snapshot.Names, model.Ref{Namespace: o.namespace}).Names(o.kind, o.namespace)
}

// Namespaces returns those that match the pattern and have had objects, sorted.
func (o Objects[T]) Namespaces() (matching []string) {
	for _, namespace := range o.read(snapshot.Namespaces, model.Ref{}).Namespaces(o.kind) {
		if glob.Match(o.namespace, namespace) {
			matching = append(matching, namespace)
		}
	}
	return matching
}

// IndexKeys returns the keys of the input's index, sorted.
func (o Objects[T]) IndexKeys() []model.Ref {
	return o.read(snapshot.IndexKeys, model.Ref{Namespace: o.namespace}).IndexKeys(o.kind, o.namespace)
}

// Indexed returns the objects under a key of the input's index, sorted by name.
func (o Objects[T]) Indexed(key model.Ref) []*T {
	return typed[T](o.read(snapshot.Indexed, key).Indexed(o.kind, key))
}

// IndexedNames returns the names of Indexed.
func (o Objects[T]) IndexedNames(key model.Ref) (names []string) {
	for _, object := range o.read(snapshot.IndexedNames, key).Indexed(o.kind, key) {
		names = append(names, object.GetName())
	}
	return names
}

func typed[T any](objects []metav1.Object) []*T {
	items := make([]*T, len(objects))
	for i, object := range objects {
		items[i] = any(object).(*T)
	}
	return items
}
