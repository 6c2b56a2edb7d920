package facts

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/catalog"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// ComponentOf returns the well-known program that a workload runs. It never returns nil.
func ComponentOf(w *model.Workload) *catalog.Component {
	kind := w.Kind
	if kind == "Pod" && w.PerNode() {
		kind = catalog.StaticPod
	}
	component := catalog.ComponentNamed(kind, w.Name)
	if component.Name != "" {
		return component
	}
	// A chart may name these two after its release.
	byLabel := catalog.ComponentNamed(kind, w.Template.Labels["app.kubernetes.io/name"])
	if byLabel.Has(catalog.Karpenter) {
		return byLabel
	}
	byAccount := catalog.ComponentNamed(kind, w.Template.Spec.ServiceAccountName)
	if byAccount.Has(catalog.CloudController) {
		return byAccount
	}
	return component
}

// HasRole returns a predicate for the workloads that have one of the roles.
func HasRole(roles ...catalog.Role) func(*model.Workload) bool {
	return func(w *model.Workload) bool { return ComponentOf(w).Has(roles...) }
}

// IsInfrastructure reports whether other pods need the workload in order to be made, scheduled or connected.
func IsInfrastructure(w *model.Workload) bool {
	return ComponentOf(w).Has(catalog.Autoscaler, catalog.CloudController, catalog.NetworkOperator, catalog.NetworkPlugin,
		catalog.ServiceProxy, catalog.Scheduler, catalog.ControllerManager)
}

// IsNetworkPlugin reports whether the workload is a CNI's DaemonSet.
func IsNetworkPlugin(w *model.Workload) bool {
	return w.PerNode() && ComponentOf(w).Has(catalog.NetworkPlugin)
}

// IsNetworkAgent reports whether the workload is the CNI or kube-proxy, on which each node's network depends.
func IsNetworkAgent(w *model.Workload) bool {
	return w.PerNode() && ComponentOf(w).Has(catalog.NetworkPlugin, catalog.ServiceProxy)
}

// IsKarpenter reports whether the workload is Karpenter's controller.
func IsKarpenter(w *model.Workload) bool { return ComponentOf(w).Has(catalog.Karpenter) }

// isSidecar reports whether a container of this name fails when the container beside it does.
func isSidecar(name string) bool {
	return catalog.ComponentNamed(catalog.Container, name).Has(catalog.Sidecar)
}

// visibleInfrastructure names the visible workloads for which IsInfrastructure holds.
var visibleInfrastructure = WorkloadsWhere(IsInfrastructure)

// VisibleProviders returns the visible workloads that have one of the roles of IsInfrastructure.
func VisibleProviders(p *check.Pass, roles ...catalog.Role) []model.Ref {
	return slices.DeleteFunc(slices.Clone(visibleInfrastructure(p)), func(ref model.Ref) bool {
		return !componentOf(p, ref).Has(roles...)
	})
}

var componentOf = DeriveByWorkload(func(_ *check.Pass, w *model.Workload) *catalog.Component { return ComponentOf(w) })

// ProvidersOf names the workloads of all namespaces that have a role.
var ProvidersOf = check.Derive(func(p *check.Pass, role catalog.Role) []model.Ref { return findAnywhere(p, HasRole(role)) })

// NetworkAgents names the CNI and kube-proxy. It looks beyond the visible workloads only if those have no CNI.
var NetworkAgents = check.DeriveOne(func(p *check.Pass) []model.Ref {
	agents := VisibleProviders(p, catalog.NetworkPlugin, catalog.ServiceProxy)
	if len(VisibleProviders(p, catalog.NetworkPlugin)) > 0 {
		return agents
	}
	for _, ref := range findListed(p, input.DaemonSets, model.FromDaemonSet, IsNetworkAgent) {
		if !slices.Contains(agents, ref) {
			agents = append(agents, ref)
		}
	}
	return agents
})

// NetworkPlugins returns the CNIs among NetworkAgents.
func NetworkPlugins(p *check.Pass) []*model.Workload {
	return slices.DeleteFunc(Workloads(p, NetworkAgents(p)), func(w *model.Workload) bool { return !IsNetworkPlugin(w) })
}

// shortNetworkPlugins names the CNIs outside the scope that lack pods. They count as a part of kube-system.
func shortNetworkPlugins(p *check.Pass) []model.Ref {
	if !p.Selects(check.Workloads) || !InScope(p, metav1.NamespaceSystem) {
		return nil
	}
	nodesMatter := p.Selects(check.Nodes) || AnyUnsettled(p)
	if !nodesMatter || len(Capacity(p).Nodes) == 0 || len(VisibleProviders(p, catalog.NetworkPlugin)) > 0 {
		return nil
	}
	return findListed(p, input.DaemonSets, model.FromDaemonSet, func(w *model.Workload) bool {
		return IsNetworkPlugin(w) && w.Available < w.Desired
	})
}

// BreaksNode reports whether the workload is the CNI or kube-proxy, and fails on a node that takes pods. Such a workload
// counts as a part of kube-system, wherever it is installed.
func BreaksNode(p *check.Pass, w *model.Workload) bool {
	return (InScope(p, w.Namespace) || InScope(p, metav1.NamespaceSystem)) && len(NodesBrokenBy(p, w)) > 0
}

// NodesBrokenBy names the usable nodes on which a container of this CNI or kube-proxy fails.
func NodesBrokenBy(p *check.Pass, w *model.Workload) (names []string) {
	if !IsNetworkAgent(w) {
		return nil
	}
	for _, pod := range UnreadyPods(w) {
		if OnUsableNode(p, pod) && len(ContainerTroubles(p, w, pod)) > 0 {
			names = append(names, pod.Spec.NodeName)
		}
	}
	return model.Distinct(names)
}

// CustomNetworking reports whether the VPC CNI takes pods' addresses from ENIConfigs.
func CustomNetworking(p *check.Pass) bool {
	cni := WorkloadOf(p, model.Ref{Kind: "DaemonSet", Namespace: metav1.NamespaceSystem, Name: "aws-node"})
	if cni == nil {
		return false
	}
	_, on := model.Env(&cni.Template.Spec, model.CustomNetworkingEnv)
	return on
}
