// Package collect fills snapshots: from a live cluster, once or as it changes,
// and from files. It never writes to a cluster.
package collect

import (
	"context"
	"maps"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/snapshot"
)

const (
	// retryPause separates attempts to reach an API server that is not there.
	retryPause = time.Second
	// Watches that are lost within briefWatch of a read, maxBriefWatches times in a
	// row, are taken not to work, as behind some proxies. Reads then stand in.
	briefWatch      = 3 * time.Second
	maxBriefWatches = 3
	// parallel bounds the requests in flight.
	parallel = 24
)

// Observer looks at one cluster. It is not safe for concurrent use.
type Observer struct {
	connector *cluster.Connector
	target    cluster.Target
	scope     snapshot.Scope

	contact  contact
	readAt   time.Time
	answers  map[string]*answer
	schedule schedule
	changes  chan change
	// broken is set when a watch was lost in a way that only a fresh read mends.
	broken       bool
	briefWatches int
	// rbacEdits and kindEdits count changes that may alter the answers of access
	// reviews and of discovery.
	rbacEdits, kindEdits int
	unwatchable          map[*kind]bool
}

// answer is a reading with the history that decides when to ask again.
type answer struct {
	reading
	probe probe
	at    time.Time
	// polls counts the times that it was asked again, and hurry the quick retries left.
	polls, hurry int
}

// NewObserver does no I/O. Close it when done.
func NewObserver(connector *cluster.Connector, target cluster.Target, scope snapshot.Scope) *Observer {
	return &Observer{
		connector: connector, target: target, scope: scope,
		answers: map[string]*answer{}, changes: make(chan change, 256), unwatchable: map[*kind]bool{},
	}
}

// Once reads a cluster a single time.
func Once(ctx context.Context, connector *cluster.Connector, target cluster.Target, scope snapshot.Scope) (*snapshot.View, error) {
	return NewObserver(connector, target, scope).Read(ctx)
}

// Cluster returns the clients of the last read; nil if there was no API server.
func (o *Observer) Cluster() *cluster.Cluster {
	if o.contact.api.Obstacle != "" {
		return nil
	}
	return o.contact.cluster
}

// Close ends the watches.
func (o *Observer) Close() { o.forget(func(*answer) bool { return true }) }

// Read asks everything anew. A cluster that is absent or cannot be reached is a
// result; the error is a cluster.ConfigError, or ctx's.
func (o *Observer) Read(ctx context.Context) (*snapshot.View, error) {
	o.forget(func(a *answer) bool { return !a.final })
	contact, err := reach(ctx, o.connector, o.target)
	if err != nil {
		return nil, err
	}
	if o.contact.api.Obstacle != "" {
		// What was refused as the server went down may be allowed now.
		clear(o.unwatchable)
	}
	o.contact, o.broken = contact, false
	view, err := o.assemble(ctx)
	o.readAt = time.Now()
	o.schedule.begin(o.readAt)
	return view, err
}

// Update is the cluster after a change.
type Update struct {
	*snapshot.View
	// Fresh is set when everything was just read anew.
	Fresh bool
	// Gap is set when changes since the last update may have gone unseen.
	Gap bool
}

// Next waits, after a Read, until something may have changed or until the given
// time. With stepwise it reports changes one by one, so that even a state that
// lasts a moment is seen.
func (o *Observer) Next(ctx context.Context, until time.Time, stepwise bool) (Update, error) {
	o.watch(ctx)
	cutOff := o.broken || o.contact.api.Obstacle != ""
	due, dueAt := o.schedule.next(o.answers)
	if cutOff {
		due, dueAt = nil, o.rereadAt()
	}
	wakeAt := until
	if (due != nil || cutOff) && dueAt.Before(until) {
		wakeAt = dueAt
	}
	timer := time.NewTimer(time.Until(wakeAt))
	defer timer.Stop()

	var update Update
	select {
	case <-ctx.Done():
		return update, ctx.Err()
	case c := <-o.changes:
		o.absorb(c)
		for n := len(o.changes); n > 0 && !stepwise; n-- {
			o.absorb(<-o.changes)
		}
	case <-timer.C:
	}

	var err error
	if (o.broken || cutOff) && !time.Now().Before(o.rereadAt()) {
		update.Fresh, update.Gap = true, !o.polling()
		update.View, err = o.Read(ctx)
		return update, err
	}
	if due != nil && !time.Now().Before(dueAt) && o.answers[due.probe.id] == due {
		o.poll(ctx, due)
	}
	update.View, err = o.assemble(ctx)
	update.Gap = o.broken && !o.polling()
	return update, err
}

// polling reports whether reads stand in for watches. The time between two of
// them is then no gap, or health could never be seen to hold.
func (o *Observer) polling() bool {
	return o.briefWatches >= maxBriefWatches && o.contact.api.Obstacle == ""
}

func (o *Observer) rereadAt() time.Time {
	if o.polling() {
		return o.readAt.Add(kubePace)
	}
	return o.readAt.Add(retryPause)
}

// watch starts the watches that are not running.
func (o *Observer) watch(ctx context.Context) {
	for _, a := range o.answers {
		switch f := a.feed; {
		case f == nil || f.stop != nil:
		case o.unwatchable[f.kind]:
			a.unsettled = true
		default:
			var watching context.Context
			watching, f.stop = context.WithCancel(context.WithoutCancel(ctx))
			go f.follow(watching, f.version, o.changes)
		}
	}
}

// absorb applies a change.
func (o *Observer) absorb(c change) {
	var owner *answer
	for _, a := range o.answers {
		if a.feed == c.feed {
			owner = a
		}
	}
	switch {
	case owner == nil:
		// It is from before the last read.
	case c.lost == nil:
		c.feed.apply(c)
		switch c.feed.kind {
		case clusterRoles, clusterBindings, roles, roleBindings:
			o.rbacEdits++
		case crds, apiServices:
			o.kindEdits++
		}
	case apierrors.IsForbidden(c.lost) || apierrors.IsMethodNotSupported(c.lost):
		o.unwatchable[c.feed.kind], owner.unsettled = true, true
	case o.broken:
		// Watches are mostly lost together, and count once.
	case time.Since(o.readAt) < briefWatch:
		o.broken, o.briefWatches = true, o.briefWatches+1
	default:
		o.broken, o.briefWatches = true, 0
	}
}

// poll asks one unsettled question again.
func (o *Observer) poll(ctx context.Context, a *answer) {
	before := a.source
	a.reading = a.probe.run(ctx)
	o.schedule.spend(a, o.answers)
	if !before.OK() && a.source.OK() {
		// Whatever let this one through has probably let the others through too.
		o.forget(func(other *answer) bool { return !other.source.OK() && !other.final })
	}
}

func (o *Observer) forget(which func(*answer) bool) {
	maps.DeleteFunc(o.answers, func(_ string, a *answer) bool {
		if !which(a) {
			return false
		}
		if a.feed != nil && a.feed.stop != nil {
			a.feed.stop()
		}
		return true
	})
}

// assemble builds a snapshot from the answers at hand, and asks for those that
// it lacks. Each stage's questions depend on the answers of those before it.
func (o *Observer) assemble(ctx context.Context) (*snapshot.View, error) {
	a := newAssembly(o)
	asked := map[string]bool{}
	for _, stage := range a.stages() {
		var probes []probe
		for _, p := range stage() {
			if !asked[p.id] {
				asked[p.id] = true
				probes = append(probes, p)
			}
		}
		o.ask(ctx, probes)
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		for _, p := range probes {
			o.answers[p.id].apply(a)
			a.indexed = nil
		}
	}
	o.forget(func(kept *answer) bool { return !asked[kept.probe.id] && !kept.final })
	a.snapshot.Time = time.Now().UTC()
	return a.view(), nil
}

// ask runs, together, the probes that have no answer for their present inputs.
func (o *Observer) ask(ctx context.Context, probes []probe) {
	var group errgroup.Group
	group.SetLimit(parallel)
	for _, p := range probes {
		old := o.answers[p.id]
		if old != nil && old.probe.inputs == p.inputs {
			continue
		}
		if old != nil {
			o.forget(func(a *answer) bool { return a == old })
		}
		a := &answer{probe: p}
		o.answers[p.id] = a
		group.Go(func() error {
			a.reading, a.at = p.run(ctx), time.Now()
			if !p.aws && (old != nil || a.source.State == snapshot.Failed) {
				a.hurry = quickRetries
			}
			return nil
		})
	}
	_ = group.Wait()
}
