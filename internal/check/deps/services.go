package deps

import (
	"slices"
	"strings"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// The aspects through which findings depend on Services, APIs and controllers.
const (
	// Backends are the workloads that a Service selects.
	Backends check.Aspect = "backends"
	// Controller is what acts on an object, such as the load balancer controller on an Ingress.
	Controller check.Aspect = "controller"
)

const apiGroupKind = "API group"

var serviceEdges = []check.Edge{
	{From: Backends, To: selectedWorkloads},
	{From: check.Whole, Kinds: []string{facts.WebhookRef("").Kind}, To: certificateAndBackendsOf},
	{From: check.Whole, Kinds: []string{apiGroupKind}, To: serversOfGroup},
	{From: Controller, Kinds: []string{"Ingress", "Service"}, To: loadBalancerControllerOf},
}

// OnAPIGroup returns the vertex of an API group's being served.
func OnAPIGroup(group string) []check.Dependency {
	return On(model.Ref{Kind: apiGroupKind, Name: group}, check.Whole)
}

func selectedWorkloads(p *check.Pass, service model.Ref) []check.Dependency {
	return OnEach(facts.UnsettledBackends(p, service), Serving)
}

func certificateAndBackendsOf(p *check.Pass, webhook model.Ref) []check.Dependency {
	return slices.Concat(On(webhook, Certificate), On(facts.WebhookNamed(p, webhook.Name).Service, Backends))
}

// serversOfGroup leads to the aggregated APIs and the CRDs of an API group.
func serversOfGroup(p *check.Pass, group model.Ref) []check.Dependency {
	var dependencies []check.Dependency
	add := func(kind string, names []string) {
		for _, name := range names {
			_, ownGroup, _ := strings.Cut(name, ".")
			if ownGroup == group.Name {
				dependencies = append(dependencies, On(model.Ref{Kind: kind, Name: name}, check.Whole)...)
			}
		}
	}
	if p.Selects(check.API) {
		add("APIService", check.List(p, input.APIServices, "").Names())
	}
	if p.Selects(check.API) || p.NamesObjects() {
		add("CustomResourceDefinition", check.List(p, input.CRDs, "").Names())
	}
	return dependencies
}

// loadBalancerControllerOf leads to the AWS load balancer controller, if it has failed on this object.
func loadBalancerControllerOf(p *check.Pass, object model.Ref) []check.Dependency {
	if !facts.HasLoadBalancerErrors(p, object) {
		return nil
	}
	return OnEach(facts.LoadBalancerControllers(p), Reconciliation)
}
