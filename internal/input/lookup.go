package input

import (
	"context"
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Lookup is an input that gives a V for each K: a pod's log, a subnet, an access review.
type Lookup[K comparable, V any] struct {
	Info
	Polling
	// name is a request's name in a snapshot file, if Key has a *.
	name func(K) string
	read func(context.Context, Clients, K) Fact[V]
	// update takes the place of read in a poll, if the last value saves it work.
	update func(ctx context.Context, c Clients, last V) Fact[V]
	// poll says whether a wait must keep reading a value, because no watch tells of
	// its change. A read that failed is always tried again.
	poll func(K, V) bool

	// watch and summarize take the place of read for a value that is made of watched objects.
	watch     func(K) ListRequest
	summarize func(context.Context, K, []metav1.Object) Fact[V]
	// ifForbidden, if set, gives the value for objects that may not be listed.
	ifForbidden func(permission string) V
}

// Polling says when a wait reads a Lookup again.
type Polling struct {
	// MinInterval is the least time between two polls.
	MinInterval time.Duration
	// ChangesWith are kinds whose changes make the value stale.
	ChangesWith []*Kind
	// Intrusive requests are not repeated for a fresh read once they were forbidden.
	Intrusive bool
	// Timeout bounds one read, where the collector's usual limit is too short.
	Timeout time.Duration
}

// None is the K of a Lookup that has one value.
type None struct{}

// AnyLookup is a Lookup of any type.
type AnyLookup interface {
	Input() *Info
	// Decode reads a fact from a snapshot file.
	Decode(data []byte) (Result, error)
}

var lookups []AnyLookup

// Lookups returns every declared Lookup.
func Lookups() []AnyLookup { return lookups }

func declare[K comparable, V any](l Lookup[K, V]) *Lookup[K, V] {
	lookups = append(lookups, &l)
	return &l
}

// prerequisite declares an input that is read only before a cluster is made or changed. It is in no snapshot, and in no role for clusters.
func prerequisite[K comparable, V any](read func(context.Context, AWS, K) Fact[V], actions ...string) *Lookup[K, V] {
	return &Lookup[K, V]{
		Info: Info{Actions: actions},
		read: func(ctx context.Context, c Clients, key K) Fact[V] { return read(ctx, c.AWS, key) },
	}
}

// Input implements AnyLookup.
func (l *Lookup[K, V]) Input() *Info { return &l.Info }

// Decode implements AnyLookup.
func (l *Lookup[K, V]) Decode(data []byte) (Result, error) {
	var fact Fact[V]
	err := json.Unmarshal(data, &fact)
	return fact, err
}

// LookupRequest is the request for one value of a Lookup.
type LookupRequest interface {
	Request
	// Name tells it from the input's other requests in a snapshot file.
	Name() string
	Polling() Polling
	// Read takes the last result in a poll, and otherwise nil.
	Read(ctx context.Context, c Clients, last Result) Result
	// Poll reports whether a wait must keep reading it.
	Poll(Result) bool
	// Watch returns the objects that the value is made of, if it is. Summarize then takes the place of Read.
	Watch() (ListRequest, bool)
	Summarize(context.Context, Source, []metav1.Object) Result
}

// For returns the request for one value.
func (l *Lookup[K, V]) For(key K) LookupRequest { return lookupRequest[K, V]{l, key} }

type lookupRequest[K comparable, V any] struct {
	*Lookup[K, V]
	key K
}

func (r lookupRequest[K, V]) Name() string {
	if r.name == nil {
		return ""
	}
	return r.name(r.key)
}

func (r lookupRequest[K, V]) Polling() Polling { return r.Lookup.Polling }

func (r lookupRequest[K, V]) Read(ctx context.Context, c Clients, last Result) Result {
	if fact, ok := last.(Fact[V]); ok && r.update != nil {
		return r.update(ctx, c, fact.Value)
	}
	return r.read(ctx, c, r.key)
}

func (r lookupRequest[K, V]) Poll(result Result) bool {
	return !result.Status().OK() || r.poll != nil && r.poll(r.key, result.(Fact[V]).Value)
}

func (r lookupRequest[K, V]) Watch() (ListRequest, bool) {
	if r.watch == nil {
		return ListRequest{}, false
	}
	return r.watch(r.key), true
}

func (r lookupRequest[K, V]) Summarize(ctx context.Context, source Source, objects []metav1.Object) Result {
	if source.State == Forbidden && r.ifForbidden != nil {
		return Known(r.ifForbidden(source.Detail))
	}
	if !source.OK() {
		return Fact[V]{Source: source}
	}
	return r.summarize(ctx, r.key, objects)
}

func always[K, V any](K, V) bool { return true }

func itself(key string) string { return key }

// KeyOf returns the key of a request, if it is one for this Lookup.
func (l *Lookup[K, V]) KeyOf(request Request) (K, bool) {
	r, ok := request.(lookupRequest[K, V])
	return r.key, ok && r.Lookup == l
}
