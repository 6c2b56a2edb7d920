package facts

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// The annotations that OpenShift gives each namespace.
const (
	UIDRangeAnnotation = "openshift.io/sa.scc.uid-range"
	MCSAnnotation      = "openshift.io/sa.scc.mcs"
)

// The parts of OpenShift that give namespaces their UID ranges.
var (
	PolicyController   = model.Ref{Kind: "Container", Namespace: "openshift-kube-controller-manager", Name: "cluster-policy-controller"}
	Allocator          = model.Ref{Kind: "ServiceAccount", Namespace: "openshift-infra", Name: "namespace-security-allocation-controller"}
	RangeAllocationAPI = model.Ref{Kind: "API", Name: "rangeallocations.security.openshift.io"}
)

// missingAllocations returns the annotations that SCC admission needs and the namespace lacks.
func missingAllocations(ns *corev1.Namespace) []string {
	return slices.DeleteFunc([]string{UIDRangeAnnotation, MCSAnnotation}, func(key string) bool { return ns.Annotations[key] != "" })
}

func exemptFromSCC(ns *corev1.Namespace) bool {
	return slices.Contains([]string{"0", "1"}, ns.Labels["openshift.io/run-level"]) ||
		slices.Contains([]string{"default", "kube-system", "kube-public", "openshift", "openshift-infra", "openshift-node"}, ns.Name)
}

// AwaitedAllocations returns the annotations that a namespace in scope has yet to be given.
func AwaitedAllocations(p *check.Pass, ns *corev1.Namespace) []string {
	if ns == nil || !InScope(p, ns.Name) || exemptFromSCC(ns) || ns.DeletionTimestamp != nil {
		return nil
	}
	return missingAllocations(ns)
}

// PolicyControllerStatus returns the status of cluster-policy-controller in a pod that has that container.
func PolicyControllerStatus(pod *corev1.Pod) (corev1.ContainerStatus, bool) {
	for _, status := range pod.Status.ContainerStatuses {
		if pod.Namespace == PolicyController.Namespace && status.Name == PolicyController.Name {
			return status, true
		}
	}
	return corev1.ContainerStatus{}, false
}

// OperatorRef names a ClusterOperator.
func OperatorRef(name string) model.Ref { return model.Ref{Kind: "ClusterOperator", Name: name} }

// FailingOperators returns the ClusterOperators that are unavailable or degraded.
func FailingOperators(p *check.Pass) []*model.Resource {
	if !p.Selects(check.OpenShift) || !APIGroups(p).Value.Serves("config.openshift.io") {
		return nil
	}
	return slices.DeleteFunc(check.List(p, input.ClusterOperators, "").Items(), func(operator *model.Resource) bool {
		return operator.Condition("Available").True() && !operator.Condition("Degraded").True()
	})
}

// OperatorNamespaces returns the namespaces in which an operator and its operands run.
func OperatorNamespaces(operator *model.Resource) []string {
	namespaces := []string{"openshift-" + operator.Name, "openshift-" + operator.Name + "-operator"}
	for _, related := range operator.Status.RelatedObjects {
		if related.Resource == "namespaces" {
			namespaces = append(namespaces, related.Name)
		}
	}
	if operator.Name == "operator-lifecycle-manager-packageserver" {
		namespaces = append(namespaces, "openshift-operator-lifecycle-manager")
	}
	return model.Distinct(namespaces)
}

// MachinesWithoutNode returns the Machines that have yet to become nodes. A wait reads them only while something fails.
func MachinesWithoutNode(p *check.Pass) []*model.Machine {
	if !IsOpenShift(p) {
		return nil
	}
	if !p.Thorough && !nodesLacking(p) && len(FailingOperators(p)) == 0 {
		return nil
	}
	machines, ok := listIfServed(p, input.Machines, model.MachineNamespace)
	if !ok {
		return nil
	}
	return slices.DeleteFunc(machines.Items(), func(m *model.Machine) bool { return m.Status.NodeRef != nil || m.DeletionTimestamp != nil })
}
