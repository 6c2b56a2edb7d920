package facts

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/catalog"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/coredns"
	"terraform-provider-preflight/internal/model/netpol"
)

// DNSPort is the port of the DNS Service.
const DNSPort = 53

// DNSServer is cluster DNS as policies see it.
type DNSServer struct {
	Workload model.Ref
	// Selector picks its pods.
	Selector map[string]string
	Pods     netpol.Endpoint
	// Port is the pods' own, behind the Service's DNSPort.
	Port    int
	service netpol.Endpoint
	// Cache is NodeLocal DNSCache, or nil.
	Cache               *netpol.Endpoint
	OnFargate, NeedsAPI bool
}

// DNSNamespace returns "" unless cluster DNS has a workload and a Service, without which nothing can be said of the path to it.
var DNSNamespace = check.DeriveOne(func(p *check.Pass) string {
	d := ClusterDNS(p)
	if d.Workload != nil && d.Service != nil && d.TargetPort(corev1.ProtocolUDP) != 0 {
		return d.Namespace
	}
	return ""
})

// DNSServerOf returns the zero value for a cluster that has no DNSNamespace. Ask for it only once there are policies.
var DNSServerOf = check.DeriveOne(func(p *check.Pass) DNSServer {
	if DNSNamespace(p) == "" {
		return DNSServer{}
	}
	d := ClusterDNS(p)
	s := DNSServer{
		Workload:  d.Workload.Ref,
		Selector:  d.Workload.Template.Labels,
		Port:      d.TargetPort(corev1.ProtocolUDP),
		service:   serviceAddress(d.Service),
		Cache:     nodeLocalCache(p),
		OnFargate: AllOnFargate(d.Workload),
		NeedsAPI:  d.Corefile == nil || !d.Corefile.Lacks("kubernetes"),
	}
	if model.Selects(d.Service, d.Workload) {
		s.Selector = d.Service.Spec.Selector
	}
	s.Pods.Pod = policyPods(p, d.Workload)[0]
	s.Pods.Addresses, _ = backendAddresses(p, d.Service)
	return s
})

// nodeLocalCache returns NodeLocal DNSCache, with the addresses that its Corefile binds, or nil.
func nodeLocalCache(p *check.Pass) *netpol.Endpoint {
	for _, ref := range WorkloadsIn(p, metav1.NamespaceSystem) {
		if !catalog.ComponentNamed(ref.Kind, ref.Name).Has(catalog.DNSCache) {
			continue
		}
		w := WorkloadOf(p, ref)
		if w == nil || w.Desired == 0 {
			continue
		}
		var bound []string
		for _, volume := range w.Template.Spec.Volumes {
			if volume.ConfigMap == nil {
				continue
			}
			config := check.Named(p, input.ConfigMaps, w.Namespace, volume.ConfigMap.Name).Value
			if config != nil {
				for text := range maps.Values(config.Data) {
					for _, bind := range coredns.Parse(text).Plugins("bind") {
						bound = append(bound, bind.Args...)
					}
				}
			}
		}
		cache := &netpol.Endpoint{Pod: policyPods(p, w)[0], Addresses: parseAddresses(bound...)}
		if len(cache.Addresses) < len(model.Distinct(bound)) || slices.ContainsFunc(cache.Addresses, netip.Addr.IsUnspecified) {
			// A placeholder, an interface or a wildcard may stand for any address.
			cache.Addresses = nil
		}
		return cache
	}
	return nil
}

// denyQuery returns the policies that keep a pod from sending a query on each way that there is to DNS.
func (s DNSServer) denyQuery(policies netpol.Policies, pod *netpol.Pod) netpol.Policies {
	from := netpol.Endpoint{Pod: pod}
	flows := []netpol.Flow{
		{From: from, To: s.Pods, Protocol: corev1.ProtocolUDP, Port: s.Port},
		{From: from, To: s.service, Protocol: corev1.ProtocolUDP, Port: DNSPort},
	}
	if s.Cache != nil {
		flows = append(flows, netpol.Flow{From: from, To: *s.Cache, Protocol: corev1.ProtocolUDP, Port: DNSPort})
	}
	return denyAll(flows, policies.DenyEgress)
}

// denyArrival returns the policies that keep a pod's query, and that of a cache on its behalf, out of the DNS pods.
func (s DNSServer) denyArrival(policies netpol.Policies, pod *netpol.Pod) netpol.Policies {
	flows := []netpol.Flow{{From: netpol.Endpoint{Pod: pod}, To: s.Pods, Protocol: corev1.ProtocolUDP, Port: s.Port}}
	if s.Cache != nil {
		// The cache sends from its node's address, and usually over TCP.
		for _, protocol := range []corev1.Protocol{corev1.ProtocolTCP, corev1.ProtocolUDP} {
			flows = append(flows, netpol.Flow{From: netpol.Endpoint{Pod: s.Cache.Pod}, To: s.Pods, Protocol: protocol, Port: s.Port})
		}
	}
	return denyAll(flows, policies.DenyIngress)
}

// ClosedToOthers returns the policies that let no query into the DNS pods from any other namespace, present or future.
func ClosedToOthers(p *check.Pass) netpol.Policies {
	policies := PoliciesIn(p, DNSNamespace(p))
	if isolates(policies, networkingv1.PolicyTypeIngress) {
		return DNSServerOf(p).denyArrival(policies, &netpol.Pod{})
	}
	return nil
}

// ClosedToAll reports whether the policies of ClosedToOthers keep out the queries of DNS's own namespace too.
func ClosedToAll(p *check.Pass) bool {
	server := DNSServerOf(p)
	neighbour := &netpol.Pod{Namespace: DNSNamespace(p), NamespaceLabels: server.Pods.Pod.NamespaceLabels}
	return len(server.denyArrival(PoliciesIn(p, DNSNamespace(p)), neighbour)) > 0
}

// DenyDNSTheAPI returns the policies that keep cluster DNS from an API server that it needs, and the server's own port.
func DenyDNSTheAPI(p *check.Pass) (netpol.Policies, int) {
	if DNSNamespace(p) == "" || len(PoliciesIn(p, DNSNamespace(p))) == 0 || !DNSServerOf(p).NeedsAPI {
		return nil, 0
	}
	return DenyAPI(p, DNSServerOf(p).Pods, PoliciesIn(p, DNSNamespace(p)))
}

// EgressPolicies returns a namespace's policies, if any restricts egress. It leaves out OpenShift's own namespaces, whose
// operators give DNS only to the pods that need it.
func EgressPolicies(p *check.Pass, namespace string) netpol.Policies {
	if IsOpenShift(p) && strings.HasPrefix(namespace, "openshift-") || !isolates(PoliciesIn(p, namespace), networkingv1.PolicyTypeEgress) {
		return nil
	}
	return PoliciesIn(p, namespace)
}

// ArrivalPolicies returns the policies of cluster DNS, if they admit some namespaces and not others.
var ArrivalPolicies = check.DeriveOne(func(p *check.Pass) netpol.Policies {
	if DNSNamespace(p) == "" {
		return nil
	}
	policies := PoliciesIn(p, DNSNamespace(p))
	if len(policies) == 0 {
		return nil
	}
	if len(policies.Isolating(networkingv1.PolicyTypeIngress, DNSServerOf(p).Pods.Pod)) == 0 || len(ClosedToOthers(p)) > 0 {
		return nil
	}
	return policies
})

// DNSCut is the policies that keep a pod's query from leaving the pod, and from entering the DNS pods.
type DNSCut struct{ Egress, Ingress netpol.Policies }

// Any reports whether any policy does.
func (c DNSCut) Any() bool { return len(c.Egress)+len(c.Ingress) > 0 }

func dnsCutOf(p *check.Pass, pod *netpol.Pod) DNSCut {
	server := DNSServerOf(p)
	return DNSCut{Egress: server.denyQuery(EgressPolicies(p, pod.Namespace), pod), Ingress: server.denyArrival(ArrivalPolicies(p), pod)}
}

// DNSClient is a workload that uses cluster DNS from the pod network. It is cut off only if all its pods are.
type DNSClient struct {
	DNSCut
	OnFargate bool
}

// DNSClientOf returns nil for a workload that is no such client.
var DNSClientOf = DeriveByWorkload(func(p *check.Pass, w *model.Workload) *DNSClient {
	spec := &w.Template.Spec
	otherResolver := spec.DNSPolicy == corev1.DNSDefault || spec.DNSPolicy == corev1.DNSNone
	if w.Desired == 0 || spec.HostNetwork || otherResolver || w.Ref == DNSServerOf(p).Workload {
		return nil
	}
	client := &DNSClient{OnFargate: AllOnFargate(w)}
	for _, pod := range policyPods(p, w) {
		client.DNSCut = dnsCutOf(p, pod)
		if !client.Any() {
			break
		}
	}
	return client
})

// CutExtent is how much of a namespace policies cut off from DNS.
type CutExtent int

// The extents.
const (
	// NotCut is also for a namespace in which some pods were singled out, as a sandbox's are.
	NotCut CutExtent = iota
	// FuturePodsCut is for a namespace that has no client yet.
	FuturePodsCut
	SomePodsCut
	AllPodsCut
)

// NamespaceCut is what policies do to the queries of a namespace.
type NamespaceCut struct {
	DNSCut
	Extent CutExtent
	// Workloads are those that are cut off, and OnFargate is set if all of them run there.
	Workloads []model.Ref
	OnFargate bool
	// NewPodIsCut is set if a new pod without labels, such as a probe, would be cut off.
	NewPodIsCut bool
}

// NamespaceCutOf says which of a namespace's workloads policies keep from DNS.
var NamespaceCutOf = check.Derive(func(p *check.Pass, namespace string) NamespaceCut {
	if DNSNamespace(p) == "" || len(EgressPolicies(p, namespace))+len(ArrivalPolicies(p)) == 0 {
		return NamespaceCut{}
	}
	cut := NamespaceCut{OnFargate: true}
	clients := 0
	for _, ref := range WorkloadsIn(p, namespace) {
		client := DNSClientOf(p, ref)
		if client == nil {
			continue
		}
		clients++
		if client.Any() {
			cut.Egress = append(cut.Egress, client.Egress...)
			cut.Ingress = append(cut.Ingress, client.Ingress...)
			cut.Workloads = append(cut.Workloads, ref)
			cut.OnFargate = cut.OnFargate && client.OnFargate
		}
	}
	newPod := netpol.Pod{Namespace: namespace, NamespaceLabels: NamespaceLabels(p, namespace), Labels: labels.Set{}}
	cut.NewPodIsCut = dnsCutOf(p, &newPod).Any()
	allCut := len(cut.Workloads) == clients
	switch {
	case clients == 0:
		// Policies that come with the pods may yet allow queries, and one for some labels shows that somebody has thought of DNS.
		newPod.Labels = nil
		cut.DNSCut = dnsCutOf(p, &newPod)
		cut.OnFargate = false
		if cut.Any() {
			cut.Extent = FuturePodsCut
		}
	case allCut && cut.NewPodIsCut:
		cut.Extent = AllPodsCut
	case allCut, len(cut.Workloads) > 0 && cut.NewPodIsCut:
		cut.Extent = SomePodsCut
	}
	return cut
})
