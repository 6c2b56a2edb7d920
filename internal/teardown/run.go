package teardown

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/gate"
	"terraform-provider-preflight/internal/leftovers"
	"terraform-provider-preflight/internal/model"
)

// Options describe one teardown.
type Options struct {
	Scope
	// Allowed lets it write. Otherwise it only waits for what others delete.
	Allowed            bool
	Timeout, FailAfter time.Duration
	// CommandLine words fixes with flags.
	CommandLine bool
	// Progress is told what is done and waited for. Its text may quote the cluster.
	Progress func(string)
}

// Outcome is how a teardown ended. gate.Opened is its success.
type Outcome struct {
	Ending gate.Ending
	Waited time.Duration
	// List is what remains, and Done what was suspended or deleted.
	List
	Done []Entry
	// Blocked has the findings on what does not go.
	Blocked check.Result
	// NeedsPermission is set if objects remain that only a write would remove.
	NeedsPermission bool
	// Unread is why the cluster or AWS could not be read at the last try.
	Unread error
}

// Why explains the ending in a sentence.
func (o Outcome) Why() string {
	if o.Ending == gate.Opened {
		return fmt.Sprintf("Done after %s.", o.Waited.Round(100*time.Millisecond))
	}
	return gate.Outcome{Ending: o.Ending, Waited: o.Waited}.Why()
}

// The pause between two rounds starts short after any progress, and grows.
const (
	shortestPause = 50 * time.Millisecond
	longestPause  = time.Second
	// roundTime bounds the requests of one round, and lastRoundTime is how long past the timeout they may take.
	roundTime     = time.Minute
	lastRoundTime = 10 * time.Second
)

type run struct {
	session
	Options
	writer writer
	clock  *clock

	// What the last round found. pending and held are what it waits for, in the cluster and in AWS.
	plan    *plan
	stage   stage
	pending []step
	found   leftovers.Found
	held    []leftovers.Leftover
	unread  error
	blocked check.Result

	// sawAWS is set once AWS has been read, and controllersAreDone once it holds nothing that needs a controller on a node.
	sawAWS, controllersAreDone bool
	progress                   string
}

// Run tears down until nothing is left, or a limit is reached. The error is a cluster.ConfigError, or ctx's.
func Run(ctx context.Context, target Target, options Options) (Outcome, error) {
	began := time.Now()
	deadline := began.Add(options.Timeout)
	r := &run{
		session: session{target: target, scope: options.Scope},
		Options: options,
		writer:  writer{counts: map[model.Ref]int{}},
		clock:   newClock(options.FailAfter, began),
	}
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		roundBegan, left := time.Now(), len(r.pending)+len(r.held)
		bounded, cancel := context.WithTimeout(ctx, min(roundTime, time.Until(deadline)+lastRoundTime))
		wrote, err := r.round(bounded)
		r.unread = err
		ending := r.judge(bounded, deadline)
		cancel()
		switch {
		case ctx.Err() != nil:
			return r.outcome(gate.Interrupted, began), ctx.Err()
		case errors.Is(err, cluster.ErrGone):
			list, err := Leftovers(ctx, r.target, r.scope)
			return Outcome{Ending: gate.Opened, Waited: time.Since(began), List: list, Done: []Entry{}, Unread: err}, ctx.Err()
		case cluster.IsConfigError(err):
			return Outcome{}, err
		case ending != "":
			return r.outcome(ending, began), nil
		case wrote || len(r.pending)+len(r.held) != left:
			pause = shortestPause
		}
		// A cluster that takes long to list is listed less often.
		rest := min(max(pause, time.Since(roundBegan)/2), longestPause, time.Until(deadline))
		select {
		case <-ctx.Done():
		case <-time.After(rest):
		}
	}
}

// round takes stock, and makes the writes of the first stage that is not finished.
func (r *run) round(ctx context.Context) (wrote bool, err error) {
	p, err := r.session.plan(ctx, r.Allowed)
	if err != nil {
		return false, err
	}
	at, steps := p.current()
	if !r.Allowed {
		at, steps = finished, p.wouldLeak()
	}
	if at != r.stage {
		r.clock.restart(time.Now())
	}
	r.plan, r.stage, r.pending = p, at, steps
	if err := r.readAWS(ctx); err != nil {
		return false, err
	}
	if len(r.held) > 0 && r.Allowed {
		r.pending = nil
	}
	var written []step
	if r.Allowed {
		written = r.writer.write(ctx, r.cluster.API, r.pending)
	}
	r.report(written)
	return len(written) > 0, nil
}

// readAWS reads before the first write, while the load balancers still tell whose their groups are. It reads again before the nodes
// go, and at the end.
func (r *run) readAWS(ctx context.Context) (err error) {
	if r.stage < deletingPools {
		r.controllersAreDone = false
	}
	beforeNodes := r.stage >= deletingPools && r.stage < finished && !r.controllersAreDone
	atEnd := r.stage == finished && len(r.pending) == 0
	r.held = nil
	if r.sawAWS && !beforeNodes && !atEnd {
		return nil
	}
	found, err := r.find(ctx)
	if err != nil {
		return err
	}
	r.found, r.sawAWS = found, true
	for _, thing := range found.Leftovers {
		needsController := thing.Kind != leftovers.Instance && thing.Command != ""
		if !thing.Abandoned && (atEnd || (beforeNodes && needsController)) {
			r.held = append(r.held, thing)
		}
	}
	r.controllersAreDone = r.controllersAreDone || (beforeNodes && len(r.held) == 0)
	return nil
}

// judge returns "" while the teardown goes on.
func (r *run) judge(ctx context.Context, deadline time.Time) gate.Ending {
	now := time.Now()
	switch {
	case errors.Is(r.unread, cluster.ErrGone), cluster.IsConfigError(r.unread):
		return ""
	case r.unread == nil && len(r.pending)+len(r.held) == 0:
		return gate.Opened
	case now.Before(deadline) && !r.clock.isDue(now):
		return ""
	case r.clock.hasLasted(now, r.blockers(ctx)):
		return gate.FailAfter
	case !now.Before(deadline):
		return gate.Timeout
	}
	return ""
}

func (r *run) needsPermission() bool { return !r.Allowed && slices.ContainsFunc(r.pending, step.due) }

func (r *run) outcome(ending gate.Ending, began time.Time) Outcome {
	o := Outcome{Ending: ending, Waited: time.Since(began), List: newList(r.clusterName()), Done: []Entry{}, Unread: r.unread}
	for _, s := range r.writer.done {
		o.Done = append(o.Done, s.entry())
	}
	if r.plan == nil {
		return o
	}
	steps := r.plan.steps
	if !r.Allowed {
		steps = r.pending
	}
	o.addPlan(r.plan, steps)
	// While objects are pending, what was read of AWS is old.
	if len(r.pending) == 0 {
		found := r.found
		if r.stage < finished {
			found.Leftovers = r.held
		}
		o.addFound(found, true)
	}
	if ending != gate.Opened {
		o.Blocked, o.NeedsPermission = r.blocked, r.needsPermission()
	}
	return o
}

func (r *run) report(written []step) {
	var names []string
	for _, s := range r.pending {
		names = append(names, s.ref().String())
	}
	for _, thing := range r.held {
		names = append(names, fmt.Sprintf("%s %s", thing.Kind, thing.ID))
	}
	message := "Waiting for " + wording.List(names)
	switch {
	case len(names) == 0:
		return
	case len(written) > 0 && r.stage <= suspending:
		message = "Suspending " + wording.List(names)
	case len(written) > 0 && r.stage == stoppingWorkloads:
		message = "Scaling " + wording.List(names) + " to zero"
	case len(written) > 0:
		message = "Deleting " + wording.List(names)
	}
	if message != r.progress {
		r.progress = message
		r.Progress(message)
	}
}
