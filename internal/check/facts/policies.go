package facts

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/netpol"
)

// PoliciesIn returns the NetworkPolicies of a namespace.
var PoliciesIn = check.Derive(func(p *check.Pass, namespace string) netpol.Policies {
	return netpol.Compile(listSharing(p, input.NetworkPolicies, namespace).Items())
})

func isolates(policies netpol.Policies, direction networkingv1.PolicyType) bool {
	return slices.ContainsFunc(policies, func(policy *netpol.Policy) bool { return policy.Isolates(direction) })
}

// PoliciesIgnored says why the network plugin enforces no NetworkPolicy, or returns "".
var PoliciesIgnored = check.DeriveOne(func(p *check.Pass) string {
	// Many plugins have a namespace of their own. Items has those that were read, if not all could be.
	sets := check.List(p, input.DaemonSets, "")
	var nodes []*corev1.Node
	if sets.OK() {
		nodes = Capacity(p).Nodes
	}
	return model.PoliciesIgnored(sets.Items(), nodes)
})

// Enforced returns the policies, unless they are seen to have no effect on a group of nodes.
func Enforced(p *check.Pass, group model.Ref, policies netpol.Policies) netpol.Policies {
	if len(policies) == 0 || group == model.FargateGroup || PoliciesIgnored(p) != "" {
		return nil
	}
	return policies
}

// OtherPolicies are policies of a kind that we cannot evaluate, such as Cilium's. The zero value is none.
type OtherPolicies struct {
	Kind string
	// Names is empty if the kind is served and could not be read.
	Names []string
}

// OtherPoliciesIn returns policies of another kind than NetworkPolicy that may apply in a namespace.
func OtherPoliciesIn(p *check.Pass, namespace string) OtherPolicies {
	var found OtherPolicies
	for _, list := range input.OtherPolicies {
		if !slices.Contains(APIGroups(p).Value, list.GroupVersion().String()) {
			continue
		}
		var objects check.Objects[model.Resource]
		if list.Namespaced {
			objects = listSharing(p, list, namespace)
		} else {
			objects = check.List(p, list, "")
		}
		if len(objects.Names()) > 0 || (!objects.OK() && found.Kind == "") {
			found = OtherPolicies{Kind: list.GroupKind().String(), Names: objects.Names()}
		}
	}
	return found
}

// denyAll returns the denying policies, or none if any of the flows may pass.
func denyAll(flows []netpol.Flow, deny func(netpol.Flow) netpol.Policies) (denying netpol.Policies) {
	for _, flow := range flows {
		denying = deny(flow)
		if len(denying) == 0 {
			return nil
		}
	}
	return denying
}

// APIPort is the port of the API server's Service.
const APIPort = 443

// DenyAPI returns the policies that keep a pod from the API server, and the server's own port.
func DenyAPI(p *check.Pass, from netpol.Endpoint, policies netpol.Policies) (netpol.Policies, int) {
	if len(policies.Isolating(networkingv1.PolicyTypeEgress, from.Pod)) == 0 {
		return nil, 0
	}
	var server netpol.Endpoint
	virtual := netpol.Endpoint{Virtual: true}
	port := 0
	service := APIService(p)
	if service != nil {
		virtual = serviceAddress(service)
		server.Addresses, port = backendAddresses(p, service)
		if len(service.Spec.Ports) > 0 {
			port = cmp.Or(port, service.Spec.Ports[0].TargetPort.IntValue())
		}
	}
	server.Pod = apiServerPod(p)
	flows := []netpol.Flow{{From: from, To: virtual, Protocol: corev1.ProtocolTCP, Port: APIPort}}
	ports := []int{port}
	if port == 0 {
		ports = []int{APIPort, 8443, 6443}
	}
	for _, port = range ports {
		flows = append(flows, netpol.Flow{From: from, To: server, Protocol: corev1.ProtocolTCP, Port: port})
	}
	return denyAll(flows, policies.DenyEgress), port
}

// apiServerPod returns the API server's static pod, which some plugins let selectors match, or nil.
func apiServerPod(p *check.Pass) *netpol.Pod {
	namespace := "openshift-kube-apiserver"
	if IsOpenShift(p) {
		return &netpol.Pod{Namespace: namespace, NamespaceLabels: NamespaceLabels(p, namespace), HostNetwork: true}
	}
	for _, ref := range WorkloadsIn(p, metav1.NamespaceSystem) {
		if ref.Kind == "Pod" && strings.HasPrefix(ref.Name, "kube-apiserver") {
			w := WorkloadOf(p, ref)
			if w != nil {
				return policyPods(p, w)[0]
			}
		}
	}
	return nil
}

// DenyWebhookCalls returns the enforced policies that keep the API server from a port of a pod.
func DenyWebhookCalls(p *check.Pass, pod *corev1.Pod, port int) netpol.Policies {
	policies := PoliciesIn(p, pod.Namespace)
	if len(policies) == 0 || model.OnFargate(pod) {
		return nil
	}
	call := netpol.Flow{
		From:     netpol.Endpoint{Pod: apiServerPod(p)},
		To:       netpol.Endpoint{Pod: policyPod(p, pod.Namespace, pod.Labels, &pod.Spec)},
		Protocol: corev1.ProtocolTCP,
		Port:     port,
	}
	return Enforced(p, model.Ref{}, policies.DenyIngress(call))
}

// policyPods returns a workload's pods as policies see them or, if it has none yet, the pod that it would make.
func policyPods(p *check.Pass, w *model.Workload) (pods []*netpol.Pod) {
	for _, pod := range w.AllPods() {
		pods = append(pods, policyPod(p, w.Namespace, pod.Labels, &pod.Spec))
	}
	if len(pods) == 0 {
		pods = append(pods, policyPod(p, w.Namespace, w.Template.Labels, &w.Template.Spec))
	}
	return pods
}

func policyPod(p *check.Pass, namespace string, set labels.Set, spec *corev1.PodSpec) *netpol.Pod {
	pod := &netpol.Pod{
		Namespace:       namespace,
		NamespaceLabels: NamespaceLabels(p, namespace),
		Labels:          knownLabels(set),
		HostNetwork:     spec.HostNetwork,
	}
	for _, c := range spec.Containers {
		pod.Ports = append(pod.Ports, c.Ports...)
	}
	return pod
}

// knownLabels is never nil, which netpol takes for labels that are not known.
func knownLabels(set map[string]string) labels.Set {
	if set == nil {
		return labels.Set{}
	}
	return set
}

// NamespaceLabels returns nil for a namespace that is not known.
func NamespaceLabels(p *check.Pass, name string) labels.Set {
	namespace := check.List(p, input.Namespaces, "").Get(name)
	if namespace != nil {
		return knownLabels(namespace.Labels)
	}
	return nil
}

// AllOnFargate reports whether a workload has pods, and all are on Fargate.
func AllOnFargate(w *model.Workload) bool {
	pods := w.AllPods()
	return len(pods) > 0 && !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !model.OnFargate(pod) })
}

func parseAddresses(texts ...string) (addresses []netip.Addr) {
	for _, text := range texts {
		address, err := netip.ParseAddr(text)
		if err == nil {
			addresses = append(addresses, address)
		}
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return slices.Compact(addresses)
}

func serviceAddress(s *corev1.Service) netpol.Endpoint {
	return netpol.Endpoint{Addresses: parseAddresses(append([]string{s.Spec.ClusterIP}, s.Spec.ClusterIPs...)...), Virtual: true}
}

// backendAddresses returns the addresses behind a Service, ready or not, and the first of their ports.
func backendAddresses(p *check.Pass, s *corev1.Service) (addresses []netip.Addr, port int) {
	var texts []string
	for _, slice := range check.List(p, input.EndpointSlices, s.Namespace).Indexed(model.RefOf("Service", s)) {
		for _, endpoint := range slice.Endpoints {
			texts = append(texts, endpoint.Addresses...)
		}
		if len(slice.Ports) > 0 && slice.Ports[0].Port != nil {
			port = int(*slice.Ports[0].Port)
		}
	}
	return parseAddresses(texts...), port
}
