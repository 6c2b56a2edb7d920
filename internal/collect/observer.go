// Package collect fills snapshots with the inputs that rules ask for: from a live
// cluster, once or as it changes, and from files. It judges nothing, and never
// writes to a cluster.
package collect

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/snapshot"
)

// maxInFlight bounds the reads that run together.
const maxInFlight = 24

// Observer reads one cluster. It is a check.Source, and is not safe for concurrent use.
type Observer struct {
	dial       Dialer
	connection Connection
	snapshot   *snapshot.Snapshot
	entries    map[input.Request]*entry
	used       func(input.Request) bool
	schedule   schedule
	// flapped goes with the next update.
	flapped []model.Ref
	watches
}

// entry is the last read of a request.
type entry struct {
	request input.Request
	source  input.Source
	// result is a lookup's. watcher is set for a list, and for a lookup that is made of one.
	result  input.Result
	watcher *watcher
	polling
}

// Observe connects. It starts no watch before Next is called, after which the Observer must be closed.
func Observe(ctx context.Context, dial Dialer) (*Observer, error) {
	o := &Observer{
		dial: dial, snapshot: snapshot.New(), entries: map[input.Request]*entry{},
		used: func(input.Request) bool { return true }, watches: newWatches(),
	}
	o.snapshot.Live = true
	return o, o.connect(ctx)
}

func (o *Observer) connect(ctx context.Context) error {
	connection, err := o.dial(ctx)
	if err != nil {
		return err
	}
	o.connection, o.connectedAt = connection, time.Now()
	o.schedule.begin(o.connectedAt)
	o.snapshot.SetConnection(connection.Connection, connection.EKS)
	if connection.API == nil {
		o.Close()
		// What was refused as the server went down may be allowed when it is back.
		clear(o.unwatchable)
		return nil
	}
	groups := &entry{request: apiGroups, source: connection.Groups.Source, result: connection.Groups}
	groups.at, groups.poll = o.connectedAt, !groups.source.OK()
	o.store(ctx, groups)
	return nil
}

// apiGroups come with each connection.
var apiGroups input.Request = input.APIGroups.For(input.None{})

// Snapshot implements check.Source.
func (o *Observer) Snapshot() *snapshot.Snapshot { return o.snapshot }

// Cluster returns the clients of the last connection; nil if there was no API server.
func (o *Observer) Cluster() *cluster.Cluster { return o.connection.Cluster }

// Close ends the watches.
func (o *Observer) Close() { o.drop(func(*entry) bool { return true }) }

// Retain implements check.Source. A list that is being watched costs little, and stays until the next Refresh.
func (o *Observer) Retain(used func(input.Request) bool) {
	o.used = used
	o.drop(func(e *entry) bool { return !used(e.request) && e.request != apiGroups && (e.watcher == nil || e.poll) })
}

// Read implements check.Source.
func (o *Observer) Read(ctx context.Context, requests []input.Request) error {
	requests = slices.DeleteFunc(slices.Clone(requests), func(r input.Request) bool {
		return slices.ContainsFunc(requests, func(wider input.Request) bool { return covers(wider, r) })
	})
	return o.read(ctx, requests, func(e *entry) {
		// Whatever made this read stale may take a moment to reach the authorizer, or CoreDNS.
		if o.supersedes(e.request) && e.awsCalls == 0 {
			e.quickRetries = max(e.quickRetries, maxQuickRetries)
		}
	})
}

func covers(wider, narrower input.Request) bool {
	a, ok := wider.(input.ListRequest)
	b, _ := narrower.(input.ListRequest)
	return ok && a.Covers(b)
}

// supersedes reports whether the request takes the place of an earlier one for the same thing.
func (o *Observer) supersedes(request input.Request) bool {
	lookup, ok := request.(input.LookupRequest)
	for earlier := range o.entries {
		if ok && earlier.Input() == request.Input() && earlier.(input.LookupRequest).Name() == lookup.Name() {
			return true
		}
	}
	return false
}

// read makes the requests and stores their entries, each after adjust has seen it.
func (o *Observer) read(ctx context.Context, requests []input.Request, adjust func(*entry)) error {
	entries := o.readAll(ctx, requests)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	for _, e := range entries {
		adjust(e)
		o.store(ctx, e)
	}
	return nil
}

func (o *Observer) readAll(ctx context.Context, requests []input.Request) []*entry {
	entries := make([]*entry, len(requests))
	var group errgroup.Group
	group.SetLimit(maxInFlight)
	for i, request := range requests {
		group.Go(func() error {
			entries[i] = o.readOne(ctx, request)
			return nil
		})
	}
	_ = group.Wait()
	return entries
}

// readOne changes nothing in the Observer.
func (o *Observer) readOne(ctx context.Context, request input.Request) *entry {
	e, started := &entry{request: request}, time.Now()
	last := cmp.Or(o.entries[request], &entry{})
	list, isList := request.(input.ListRequest)
	lookup, _ := request.(input.LookupRequest)
	if !isList {
		list, isList = lookup.Watch()
		e.minInterval = lookup.Polling().MinInterval
	}
	if o.connection.unavailable != nil {
		e.source = o.connection.unavailable(request.Input())
	}
	switch {
	case e.source != input.Source{}:
		e.result = e.source
	case isList:
		e.watcher = &watcher{api: o.connection.API, request: list}
		e.source = e.watcher.list(ctx)
		e.poll = e.watcher.version == "" || o.unwatchable[list.Kind.Resource]
	default:
		ctx, cancel := context.WithTimeout(ctx, cmp.Or(lookup.Polling().Timeout, requestTimeout))
		defer cancel()
		aws := &awsClient{AWS: o.connection.aws}
		if o.connection.EKS != nil {
			aws.cluster = &o.connection.EKS.Name
		}
		clients := input.Clients{Kubernetes: o.connection.API, AWS: aws}
		if o.connection.overlay != nil {
			clients.AWS = o.connection.overlay(aws)
		}
		e.result = lookup.Read(ctx, clients, last.result)
		e.source, e.poll, e.awsCalls = e.result.Status(), lookup.Poll(e.result), int(aws.calls.Load())
	}
	e.at = time.Now()
	if e.source.State == input.Failed && last.source.State != input.Failed && e.awsCalls == 0 {
		e.quickRetries = retriesAfterFailure(e.at.Sub(started))
	}
	return e
}

// store puts an entry in the place of its request's last one, and in the snapshot.
func (o *Observer) store(ctx context.Context, e *entry) {
	for request, other := range o.entries {
		if other.source.OK() && covers(request, e.request) {
			return
		}
	}
	last := o.entries[e.request]
	o.entries[e.request] = e
	if last != nil {
		o.stopWatch(last.watcher)
	}
	if last != nil && last.watcher != nil && e.watcher != nil {
		o.flapped = append(o.flapped, flapsBetween(e.watcher.request.Kind.Kind, last.watcher.objects, e.watcher.objects)...)
	}
	list, isList := e.request.(input.ListRequest)
	if !isList {
		o.publishLookup(ctx, e)
		return
	}
	if e.source.OK() {
		o.drop(func(other *entry) bool { return covers(list, other.request) })
	}
	if last != nil {
		for ref := range last.watcher.objects {
			if e.watcher.objects[ref] == nil {
				o.snapshot.Delete(list.Kind, ref)
			}
		}
	}
	for _, ref := range slices.SortedFunc(maps.Keys(e.watcher.objects), model.CompareRefs) {
		o.snapshot.Put(list.Kind, e.watcher.objects[ref])
	}
	o.snapshot.SetSource(list, e.source)
}

func (o *Observer) publishLookup(ctx context.Context, e *entry) {
	lookup := e.request.(input.LookupRequest)
	if e.watcher != nil {
		e.result = lookup.Summarize(ctx, e.source, slices.Collect(maps.Values(e.watcher.objects)))
	}
	o.snapshot.SetResult(lookup, e.result)
}

// drop takes entries out of the snapshot. A rule that still asks for one has it read anew.
func (o *Observer) drop(which func(*entry) bool) {
	for request, e := range o.entries {
		if !which(e) {
			continue
		}
		delete(o.entries, request)
		o.stopWatch(e.watcher)
		switch request := request.(type) {
		case input.LookupRequest:
			o.snapshot.SetResult(request, nil)
		case input.ListRequest:
			for ref := range e.watcher.objects {
				o.snapshot.Delete(request.Kind, ref)
			}
			o.snapshot.SetSource(request, input.Source{})
		}
	}
}
