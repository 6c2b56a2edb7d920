package facts

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// ReadyEndpoints counts a Service's ready addresses. Old servers have only Endpoints, and files may have either kind.
func ReadyEndpoints(p *check.Pass, namespace, service string) (ready input.Fact[int]) {
	if servesSlices(p) {
		ready = readyInSlices(p, namespace, service)
		if ready.State != input.NotCollected {
			return ready
		}
	}
	endpoints := check.List(p, input.Endpoints, namespace)
	if endpoints.State == input.NotCollected {
		return readyInSlices(p, namespace, service)
	}
	ready = input.Fact[int]{Source: endpoints.Source}
	found := endpoints.Get(service)
	if found != nil {
		for _, subset := range found.Subsets {
			ready.Value += len(subset.Addresses)
		}
	}
	return ready
}

func servesSlices(p *check.Pass) bool {
	groups := APIGroups(p)
	return !groups.OK() || slices.Contains(groups.Value, discoveryv1.SchemeGroupVersion.String())
}

func readyInSlices(p *check.Pass, namespace, service string) input.Fact[int] {
	list := check.List(p, input.EndpointSlices, namespace)
	ready := input.Fact[int]{Source: list.Source}
	for _, slice := range list.Indexed(model.Ref{Kind: "Service", Namespace: namespace, Name: service}) {
		for _, endpoint := range slice.Endpoints {
			if endpoint.Conditions.Ready == nil || *endpoint.Conditions.Ready {
				ready.Value++
			}
		}
	}
	return ready
}

// UnsettledBackends names the unsettled workloads that a Service selects. It reads a namespace outside the scope only
// for a Service that has no ready endpoints.
var UnsettledBackends = check.Derive(func(p *check.Pass, ref model.Ref) []model.Ref {
	if ref.Name == "" {
		return nil
	}
	service := check.List(p, input.Services, ref.Namespace).Get(ref.Name)
	if service == nil {
		return nil
	}
	selected := func(w *model.Workload) bool { return isUnsettled(w) && model.Selects(service, w) }
	if ReadyEndpoints(p, ref.Namespace, ref.Name).Value == 0 {
		return workloadsMatching(p, ref.Namespace, selected)
	}
	return slices.DeleteFunc(slices.Clone(Unsettled(p)), func(w model.Ref) bool { return !selected(WorkloadOf(p, w)) })
})

// APIService returns the Service by which pods reach the API server, or nil if it is not known.
func APIService(p *check.Pass) *corev1.Service {
	return check.Named(p, input.Services, metav1.NamespaceDefault, "kubernetes").Value
}

// IsAPIServiceAddress reports whether an address is that of the API server's Service. If the Service could not be read,
// the first address of a private range passes, since by convention that is the one.
func IsAPIServiceAddress(p *check.Pass, text string) bool {
	address, err := netip.ParseAddr(text)
	if err != nil {
		return false
	}
	service := APIService(p)
	if service != nil {
		return slices.Contains(serviceAddress(service).Addresses, address)
	}
	bytes := address.AsSlice()
	return bytes[len(bytes)-1] == 1 && (address.IsPrivate() || InPrivateRange(netip.PrefixFrom(address, address.BitLen())))
}
