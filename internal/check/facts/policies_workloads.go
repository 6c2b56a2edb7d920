package facts

import (
	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/netpol"
)

// CutOffFromDNS reports whether policies on its namespace, or on cluster DNS, keep a workload's queries from an answer.
func CutOffFromDNS(p *check.Pass, w *model.Workload) bool {
	if DNSNamespace(p) == "" || len(EgressPolicies(p, w.Namespace))+len(ArrivalPolicies(p)) == 0 {
		return false
	}
	client := DNSClientOf(p, w.Ref)
	return client != nil && client.Any()
}

// CutOffAlone is CutOffFromDNS for a workload whose namespace is not reported as cut off: it was singled out, or is not in scope.
func CutOffAlone(p *check.Pass, w *model.Workload) bool {
	if !CutOffFromDNS(p, w) {
		return false
	}
	return !p.Selects(check.Network) || !InScope(p, w.Namespace) || NamespaceCutOf(p, w.Namespace).Extent == NotCut
}

// DenyWorkloadTheAPI returns the policies that keep a workload's pods from the API server, and the server's own port.
func DenyWorkloadTheAPI(p *check.Pass, w *model.Workload) (netpol.Policies, int) {
	if IsDNS(p, w) {
		return DenyDNSTheAPI(p)
	}
	if w.Template.Spec.HostNetwork || len(PoliciesIn(p, w.Namespace)) == 0 {
		return nil, 0
	}
	return DenyAPI(p, netpol.Endpoint{Pod: policyPods(p, w)[0]}, PoliciesIn(p, w.Namespace))
}
