package teardown

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"terraform-provider-preflight/internal/check/catalog"
	"terraform-provider-preflight/internal/model"
)

func (p *plan) addLoadBalancers() {
	doomedGateways := sets.New[model.Ref]()
	servicesOf := map[model.Ref][]object{}
	for _, service := range p.objects[services] {
		if service.text("spec", "type") == "LoadBalancer" || hasLoadBalancerFinalizer(service) {
			gateway := p.gatewayOf(service)
			servicesOf[gateway] = append(servicesOf[gateway], service)
		}
	}
	for _, gateway := range p.objects[gateways] {
		own := servicesOf[gateway.ref()]
		if len(own) == 0 && len(gateway.GetFinalizers()) == 0 && !p.isOfAWS(gatewayClasses, gateway.text("spec", "gatewayClassName")) {
			continue
		}
		kept := p.kept(gateway) || slices.ContainsFunc(own, p.kept)
		p.addLoadBalancer(gateway, remove, kept)
		for _, service := range own {
			// The Gateway's controller would make it again.
			p.addLoadBalancer(service, await, kept)
		}
		if !kept {
			doomedGateways.Insert(gateway.ref())
		}
	}
	for _, service := range servicesOf[model.Ref{}] {
		p.addLoadBalancer(service, remove, p.kept(service))
	}
	for _, ingress := range p.objects[ingresses] {
		class := cmp.Or(ingress.GetAnnotations()["kubernetes.io/ingress.class"], ingress.text("spec", "ingressClassName"))
		// Most ingress controllers serve all their Ingresses through one Service, and put no finalizer on them.
		if len(ingress.GetFinalizers()) > 0 || class == "alb" || p.isOfAWS(ingressClasses, class) {
			p.addLoadBalancer(ingress, remove, p.kept(ingress))
		}
	}
	p.addRoutes(doomedGateways)
}

// hasLoadBalancerFinalizer finds a Service of another type that has a load balancer, or still has one.
func hasLoadBalancerFinalizer(service object) bool {
	return slices.ContainsFunc(service.GetFinalizers(), func(name string) bool { return catalog.FinalizerNamed(name).LoadBalancer })
}

// isOfAWS reports whether a class's controller makes a load balancer in AWS for each object, though it may not have got to that yet.
func (p *plan) isOfAWS(classes *kind, name string) bool {
	return slices.ContainsFunc(p.objects[classes], func(class object) bool {
		domain, _, _ := strings.Cut(cmp.Or(class.text("spec", "controller"), class.text("spec", "controllerName")), "/")
		return class.GetName() == name && (strings.HasSuffix(domain, ".k8s.aws") || domain == "eks.amazonaws.com")
	})
}

// gatewayOf returns the Gateway that a Service was made for, if that exists.
func (p *plan) gatewayOf(service object) model.Ref {
	labels := service.GetLabels()
	ref := model.Ref{
		Kind:      gateways.name,
		Namespace: cmp.Or(labels["gateway.envoyproxy.io/owning-gateway-namespace"], service.GetNamespace()),
		Name:      cmp.Or(labels["gateway.envoyproxy.io/owning-gateway-name"], labels[gatewayAPI+"/gateway-name"]),
	}
	for _, owner := range service.GetOwnerReferences() {
		if owner.Kind == gateways.name {
			ref.Name = owner.Name
		}
	}
	if !slices.ContainsFunc(p.objects[gateways], func(gateway object) bool { return gateway.ref() == ref }) {
		return model.Ref{}
	}
	return ref
}

func (p *plan) addLoadBalancer(o object, how action, kept bool) {
	stacks := []string{o.ref().Path()}
	for _, finalizer := range o.GetFinalizers() {
		if group, ok := strings.CutPrefix(finalizer, "group.ingress.k8s.aws/"); ok {
			stacks = append(stacks, group)
		}
	}
	if kept {
		p.stay(o, namedInKeep)
		p.inAWS.KeptStacks = append(p.inAWS.KeptStacks, stacks...)
		return
	}
	var addresses []string
	for _, address := range slices.Concat(o.elements("status", "loadBalancer", "ingress"), o.elements("status", "addresses")) {
		addresses = append(addresses, cmp.Or(address.text("hostname"), address.text("ip"), address.text("value")))
	}
	p.inAWS.Stacks = append(p.inAWS.Stacks, stacks...)
	p.inAWS.Hostnames = append(p.inAWS.Hostnames, addresses...)
	s := step{object: o, stage: deletingLoadBalancers, action: how, costly: true}
	if len(addresses) > 0 {
		s.note = "at " + addresses[0]
	}
	p.add(s)
}

// addRoutes adds those of the doomed Gateways. One that also serves another Gateway stays.
func (p *plan) addRoutes(doomed sets.Set[model.Ref]) {
	for _, k := range routes {
		for _, route := range p.objects[k] {
			parents := sets.New[model.Ref]()
			for _, parent := range route.elements("spec", "parentRefs") {
				namespace := cmp.Or(parent.text("namespace"), route.GetNamespace())
				parents.Insert(model.Ref{Kind: cmp.Or(parent.text("kind"), gateways.name), Namespace: namespace, Name: parent.text("name")})
			}
			servesKept := slices.ContainsFunc(p.stays, func(e Entry) bool { return parents.Has(e.ref()) })
			switch {
			case parents.Intersection(doomed).Len() == 0:
			case p.kept(route):
				p.stay(route, namedInKeep)
			case servesKept:
				p.stay(route, "also serves what is named in keep")
			default:
				p.add(step{object: route, stage: deletingRoutes})
			}
		}
	}
}
