package facts

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// PoolFaultKind is why a NodePool of Karpenter or Auto Mode starts no node.
type PoolFaultKind int

// The kinds.
const (
	NoPoolFault PoolFaultKind = iota
	ClassMissing
	ClassNotReady
	PoolNotReady
	PoolAtLimit
	ClaimNotLaunched
	ClaimNotRegistered
)

// PoolState is a NodePool, and what keeps it from starting nodes.
type PoolState struct {
	Pool  *model.NodePool
	Fault PoolFaultKind
	// Class is nil if it is not known. Limit is set for PoolAtLimit, and Claim for the faults of a NodeClaim.
	Class *model.NodeClass
	Limit corev1.ResourceName
	Claim *model.NodeClaim
	// RoleFaults are those of the class's role. A pool may have them before it shows any Fault.
	RoleFaults []JoinFault
}

// Broken reports whether the pool starts no node until something is corrected. A limit may be meant, so it does not count.
func (s PoolState) Broken() bool {
	return len(s.RoleFaults) > 0 || (s.Fault != NoPoolFault && s.Fault != PoolAtLimit)
}

// RoleExplainsFault reports whether the pool's Fault would go with its RoleFaults.
func (s PoolState) RoleExplainsFault() bool {
	if len(s.RoleFaults) == 0 {
		return false
	}
	switch s.Fault {
	case ClassNotReady:
		failed := FailedPoolConditions(s.Class.Status.Conditions)
		return !slices.ContainsFunc(failed, func(c model.Condition) bool { return !mayConcernRole(c) })
	case ClaimNotLaunched:
		// EC2 starts an instance whether or not the cluster admits its role.
		return s.RoleFaults[0].RoleInvalid()
	}
	return s.Fault == ClaimNotRegistered
}

func mayConcernRole(c model.Condition) bool {
	return c.Type == "InstanceProfileReady" || c.Type == "Ready"
}

// Ref names the pool.
func (s PoolState) Ref() model.Ref { return model.RefOf("NodePool", s.Pool) }

// FaultyObject names what is to be changed. NodeClaims come and go, so their faults are the pool's: fail_after must see one cause.
func (s PoolState) FaultyObject() model.Ref {
	if s.Fault == ClassMissing || s.Fault == ClassNotReady {
		return s.Pool.Spec.Template.Spec.NodeClassRef
	}
	return s.Ref()
}

// AnyNodePool stands for the NodePool that a cluster without any lacks.
var AnyNodePool = model.Ref{Kind: "NodePool", Name: "*"}

// AwaitsNodePool reports whether a pod of the workload could be given a new node by a NodePool.
func AwaitsNodePool(w *model.Workload) bool {
	return !IsKarpenter(w) && slices.ContainsFunc(UnreadyPods(w), AwaitsNewNode)
}

// NodePoolsAwaited reports whether a pod or min_nodes waits for a node that a NodePool could start.
var NodePoolsAwaited = check.DeriveOne(func(p *check.Pass) bool {
	return CountedNodes(p) < p.MinNodes || slices.ContainsFunc(ExaminedWorkloads(p), AwaitsNodePool)
})

// NoPoolCanStartNodes reports whether a cluster has no node, gets none from a node group, and has only pools that are broken.
func NoPoolCanStartNodes(p *check.Pass) bool {
	if !Capacity(p).Known || len(Capacity(p).Nodes) > 0 {
		return false
	}
	pools, ok := listIfServed(p, input.NodePools, "")
	if !ok || len(pools.Names()) == 0 {
		return false
	}
	// One pool that is Ready and has started nothing settles it for an idle cluster, with no read of classes and claims.
	isIdle := func(pool *model.NodePool) bool {
		return pool.Status.Conditions.Find("Ready").True() && pool.Status.Resources.Cpu().IsZero()
	}
	if slices.ContainsFunc(pools.Items(), isIdle) && !NodePoolsAwaited(p) {
		return false
	}
	works := func(pool PoolState) bool { return !pool.Broken() }
	return !slices.ContainsFunc(NodePools(p).Value, works) && CreatingNodeGroup(p) == ""
}

// NodePools returns the cluster's pools. They are not collected unless it has Karpenter or Auto Mode.
var NodePools = check.DeriveOne(func(p *check.Pass) input.Fact[[]PoolState] {
	if Provisioner(p) == "" {
		return input.Fact[[]PoolState]{}
	}
	pools, ok := listIfServed(p, input.NodePools, "")
	if !ok {
		return input.Fact[[]PoolState]{}
	}
	var states []PoolState
	for _, pool := range pools.Items() {
		state := PoolState{Pool: pool}
		for _, findFault := range []func(*check.Pass, *PoolState){findClassFault, findPoolFault, findClaimFault} {
			if state.Fault == NoPoolFault {
				findFault(p, &state)
			}
		}
		if roleIsSuspect(p, state) {
			state.RoleFaults = roleFaults(p, roleOfClass(p, pool.Spec.Template.Spec.NodeClassRef, state.Class))
		}
		states = append(states, state)
	}
	return input.Known(states)
})

// roleIsSuspect reports whether the role of a pool's class is worth its calls to AWS.
func roleIsSuspect(p *check.Pass, state PoolState) bool {
	if p.EKS() == nil || state.Class == nil {
		return false
	}
	switch state.Fault {
	case ClassNotReady:
		return slices.ContainsFunc(FailedPoolConditions(state.Class.Status.Conditions), mayConcernRole)
	case ClaimNotLaunched, ClaimNotRegistered:
		return true
	case NoPoolFault:
		// Karpenter calls a class ready whatever its role is. A node of the pool shows that the role works.
		ofPool := func(node *corev1.Node) bool { return node.Labels[model.NodePoolLabel] == state.Pool.Name }
		return NodePoolsAwaited(p) && !slices.ContainsFunc(Capacity(p).Nodes, ofPool)
	}
	return false
}

// PoolTakes reports whether a pool's taints and fixed labels suit a pod. Its requirements are left to Karpenter.
func PoolTakes(pool *model.NodePool, spec *corev1.PodSpec) bool {
	node := &corev1.Node{Spec: corev1.NodeSpec{Taints: pool.Spec.Template.Spec.Taints}}
	has := labels.Merge(pool.Spec.Template.Metadata.Labels, labels.Set{model.NodePoolLabel: pool.Name})
	return len(model.BlockingTaints([]*corev1.Node{node}, &corev1.Pod{Spec: *spec})) == 0 && !labels.Conflicts(has, spec.NodeSelector)
}

// FailedPoolConditions returns the conditions of a pool, class or claim that speak of a failure. Karpenter may give
// those the status Unknown. Ready only sums up the others, so it counts only if it stands alone.
func FailedPoolConditions(conditions model.Conditions) model.Conditions {
	failed := slices.DeleteFunc(slices.Clone(conditions), func(c model.Condition) bool {
		undecided := !c.False() && (c.Type == "Ready" || c.Reason == "")
		return c.True() || c.Reason == "AwaitingReconciliation" || undecided
	})
	if len(failed) > 1 {
		failed = slices.DeleteFunc(failed, func(c model.Condition) bool { return c.Type == "Ready" })
	}
	return failed
}

// classOf returns nil for a class that does not exist. It reports whether the classes of that kind were read.
func classOf(p *check.Pass, pool *model.NodePool) (*model.NodeClass, bool) {
	ref := pool.Spec.Template.Spec.NodeClassRef
	list := input.EC2NodeClasses
	if ref.Kind == input.AutoNodeClasses.Kind.Kind {
		list = input.AutoNodeClasses
	}
	if ref.Kind != list.Kind.Kind {
		return nil, false
	}
	classes, ok := listIfServed(p, list, "")
	if !ok {
		return nil, false
	}
	return classes.Get(ref.Name), true
}

// classOfPoolNamed reports whether the pool and its class were found.
func classOfPoolNamed(p *check.Pass, name string) (model.Ref, *model.NodeClass, bool) {
	pools, ok := listIfServed(p, input.NodePools, "")
	if !ok || pools.Get(name) == nil {
		return model.Ref{}, nil, false
	}
	pool := pools.Get(name)
	class, _ := classOf(p, pool)
	return pool.Spec.Template.Spec.NodeClassRef, class, class != nil
}

func findClassFault(p *check.Pass, state *PoolState) {
	class, ok := classOf(p, state.Pool)
	state.Class = class
	switch {
	case !ok:
	case class == nil:
		state.Fault = ClassMissing
	case len(FailedPoolConditions(class.Status.Conditions)) > 0:
		state.Fault = ClassNotReady
	}
}

func findPoolFault(_ *check.Pass, state *PoolState) {
	pool := state.Pool
	if pool.Status.Conditions.Find("Ready").False() {
		state.Fault = PoolNotReady
		return
	}
	for _, name := range slices.Sorted(maps.Keys(pool.Spec.Limits)) {
		limit := pool.Spec.Limits[name]
		used := pool.Status.Resources[name]
		// A limit of zero on a resource such as GPUs only keeps those instance types out.
		stopsNodes := !limit.IsZero() || name == corev1.ResourceCPU
		if stopsNodes && used.Cmp(limit) >= 0 {
			state.Fault = PoolAtLimit
			state.Limit = name
			return
		}
	}
}

func findClaimFault(p *check.Pass, state *PoolState) {
	claims, ok := listIfServed(p, input.NodeClaims, "")
	if !ok {
		return
	}
	for _, claim := range claims.Items() {
		if claim.Labels[model.NodePoolLabel] != state.Pool.Name || claim.DeletionTimestamp != nil {
			continue
		}
		launched := claim.Status.Conditions.Find("Launched")
		unregistered := launched.True() && !claim.Status.Conditions.Find("Registered").True()
		switch {
		case launched.Type != "" && len(FailedPoolConditions(model.Conditions{launched})) > 0:
			state.Fault = ClaimNotLaunched
		case unregistered && (p.Older(claim.CreationTimestamp.Time, JoinTime) || cannotJoin(p, state.Ref())):
			state.Fault = ClaimNotRegistered
		default:
			continue
		}
		state.Claim = claim
		return
	}
}
