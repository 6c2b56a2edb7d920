// Package snapshot holds inputs at one moment, and reads and writes their
// versioned file. It judges nothing, and does no I/O on a cluster.
package snapshot

import (
	"reflect"
	"time"

	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// Snapshot is not safe for concurrent use.
type Snapshot struct {
	// Time is when it was taken.
	Time time.Time
	// Live is set when what it lacks can still be read.
	Live bool
	// Dump is nil unless it was made of other tools' files.
	Dump *Dump
	// OnChange, if set, is told of each part that changes.
	OnChange func(Part)

	connection input.Connection
	cluster    *input.Cluster
	// release is that of the program that took it.
	release input.Release
	lists   map[*input.Kind]*list
	// results are by the request that was made, and saved by all that a file keeps of one.
	results map[input.LookupRequest]input.Result
	saved   map[*input.Info]map[string]input.Result
}

// Part is a piece of a snapshot that a reader can depend on.
type Part struct {
	Aspect Aspect
	// Request is set for a Result, and Kind for the aspects of a list.
	Request input.LookupRequest
	Kind    *input.Kind
	// Key is a namespace, an object's name in it, or a key of the kind's index.
	Key model.Ref
}

// Aspect names the method that returns a Part.
type Aspect int

// The aspects.
const (
	Connection Aspect = iota
	Result
	Source
	Namespaces
	Objects
	Names
	Object
	IndexKeys
	Indexed
	IndexedNames
)

// New returns an empty snapshot.
func New() *Snapshot {
	return &Snapshot{
		release: input.CurrentRelease, lists: map[*input.Kind]*list{},
		results: map[input.LookupRequest]input.Result{}, saved: map[*input.Info]map[string]input.Result{},
	}
}

func (s *Snapshot) changed(part Part) {
	if s.OnChange != nil {
		s.OnChange(part)
	}
}

// Connection returns how the API server was reached. The cluster is nil unless that was by its EKS name.
func (s *Snapshot) Connection() (input.Connection, *input.Cluster) { return s.connection, s.cluster }

// SetConnection records how the API server was reached.
func (s *Snapshot) SetConnection(connection input.Connection, cluster *input.Cluster) {
	if connection != s.connection || !reflect.DeepEqual(cluster, s.cluster) {
		s.connection, s.cluster = connection, cluster
		s.changed(Part{Aspect: Connection})
	}
}

// Result returns an input.Fact, or only a Source if the snapshot has no result for the request.
func (s *Snapshot) Result(r input.LookupRequest) input.Result {
	if result, ok := s.results[r]; ok {
		return result
	}
	if result, ok := s.saved[r.Input()][r.Name()]; ok {
		return result
	}
	return s.absent(r.Input())
}

func (s *Snapshot) absent(info *input.Info) input.Source {
	switch {
	case s.Live:
		return input.Source{State: input.Pending}
	case info.Since > s.release:
		return input.Source{State: input.AddedLater}
	}
	return input.Source{}
}

// SetResult records a request's result. Nil removes it.
func (s *Snapshot) SetResult(r input.LookupRequest, result input.Result) {
	if reflect.DeepEqual(s.results[r], result) {
		return
	}
	if s.results[r] = result; result == nil {
		delete(s.results, r)
	}
	s.changed(Part{Aspect: Result, Request: r})
}

// Save records the result of every request that has this name, as a file does.
func (s *Snapshot) Save(lookup input.AnyLookup, name string, result input.Result) {
	if s.saved[lookup.Input()] == nil {
		s.saved[lookup.Input()] = map[string]input.Result{}
	}
	s.saved[lookup.Input()][name] = result
}
