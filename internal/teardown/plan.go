package teardown

import (
	"cmp"
	"slices"

	"terraform-provider-preflight/internal/leftovers"
	"terraform-provider-preflight/internal/model"
)

// stage orders the steps. One begins when the objects of all earlier ones are gone.
type stage int

const (
	// An ApplicationSet would undo the change to its Applications.
	suspendingSets stage = iota
	suspending
	// The load balancer controller deletes no Gateway that has routes.
	deletingRoutes
	deletingLoadBalancers
	// A StatefulSet would make a new claim, and so a new volume.
	stoppingWorkloads
	deletingVolumes
	// Nodes go last, since the controllers of the other stages may run on them.
	deletingPools
	deletingNodes
	deletingKarpentersNodes
	deletingNodeClasses
	finished
)

// action is what a step does to its object.
type action int

const (
	remove action = iota
	// orphan removes it without the objects that it owns.
	orphan
	patch
	// await leaves it to a controller.
	await
)

// step is one thing to do. It is part of the plan for as long as it is not done, so a teardown can begin anywhere.
type step struct {
	object
	stage  stage
	action action
	patch  string
	note   string
	// costly is set if the object stands for a load balancer or a node.
	costly bool
}

// due reports whether the step's write is yet to be made.
func (s step) due() bool { return s.action != await && !s.deleting() }

// plan is what remains to be done, as a pure function of the stock.
type plan struct {
	*stock
	scope Scope
	// server is the address of the API server.
	server string

	steps []step
	stays []Entry
	inAWS leftovers.Objects
	// doomedClaims has the name of each volume that is to go, by its claim.
	doomedClaims map[model.Ref]string
}

func newPlan(s *stock, scope Scope, server string) *plan {
	p := &plan{stock: s, scope: scope, server: server, doomedClaims: map[model.Ref]string{}}
	p.addLoadBalancers()
	p.addVolumes()
	p.addNodes()
	if p.hasWrites() {
		p.addGitOps()
	}
	slices.SortStableFunc(p.steps, func(a, b step) int { return cmp.Compare(a.stage, b.stage) })
	return p
}

func (p *plan) hasWrites() bool {
	return len(p.doomedClaims) > 0 || slices.ContainsFunc(p.steps, func(s step) bool { return s.action != await })
}

func (p *plan) add(s step) { p.steps = append(p.steps, s) }

func (p *plan) kept(o object) bool { return p.scope.Keep.object(o.kind, o.ref()) }

func (p *plan) stay(o object, why string) { p.stays = append(p.stays, entryOf(o.ref(), why)) }

const namedInKeep = "named in keep"

// current returns the first stage that has steps, and those.
func (p *plan) current() (stage, []step) {
	if len(p.steps) == 0 {
		return finished, nil
	}
	first := p.steps[0].stage
	return first, slices.DeleteFunc(slices.Clone(p.steps), func(s step) bool { return s.stage != first })
}

// wouldLeak returns the steps that hold up a teardown which may not write.
func (p *plan) wouldLeak() []step {
	return slices.DeleteFunc(slices.Clone(p.steps), func(s step) bool { return !s.costly && s.action != await })
}
