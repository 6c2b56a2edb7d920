package controllers

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"terraform-provider-preflight/internal/lab/cloud"
)

// balancer is a load balancer, and how far its end has come.
type balancer struct {
	cloud.LoadBalancer
	deletedAt time.Time
	released  bool
}

// source says how an object gets its load balancer.
type source struct {
	kind                kind
	finalizer, stackTag string
}

var (
	ofIngress = source{ingresses, "ingress.k8s.aws/resources", "ingress.k8s.aws/stack"}
	ofGateway = source{gateways, "gateway.k8s.aws/alb", "gateway.k8s.aws.alb/stack"}
	ofService = source{services, "service.k8s.aws/resources", "service.k8s.aws/stack"}
	// ofCloud is the cloud controller's, which makes a classic load balancer.
	ofCloud = source{services, "service.kubernetes.io/load-balancer-cleanup", "kubernetes.io/service-name"}
)

func (s *Set) reconcileLoadBalancers(ctx context.Context) {
	serves := s.serves(LoadBalancers)
	for _, service := range s.list(services) {
		switch {
		case text(service, "spec.type") != "LoadBalancer":
		case text(service, "spec.loadBalancerClass") == "":
			s.reconcileLoadBalancer(ctx, ofCloud, service)
		case serves:
			s.reconcileLoadBalancer(ctx, ofService, service)
		}
	}
	for _, ingress := range s.list(ingresses) {
		if serves && text(ingress, "spec.ingressClassName") == "public" {
			s.reconcileLoadBalancer(ctx, ofIngress, ingress)
		}
	}
	for _, gateway := range s.list(gateways) {
		if serves && (gateway.GetDeletionTimestamp() == nil || !s.hasRoutes(gateway)) {
			s.reconcileLoadBalancer(ctx, ofGateway, gateway)
		}
	}
	// A security group goes last, after its object, and only if its controller still runs.
	for _, b := range s.balancers {
		switch {
		case b.deletedAt.IsZero() || time.Since(b.deletedAt) < s.Linger:
		case !b.released && b.Release(ctx) == nil:
			b.released = true
			s.noteGone(b.Interface)
		case b.released && s.inAWS[b.SecurityGroup] && (serves || b.Classic) && b.DeleteGroup(ctx) == nil:
			s.noteGone(b.SecurityGroup)
		}
	}
}

func (s *Set) hasRoutes(gateway object) bool {
	return slices.ContainsFunc(s.list(routes), func(route object) bool {
		parents, _, _ := unstructured.NestedSlice(route.Object, "spec", "parentRefs")
		return route.GetNamespace() == gateway.GetNamespace() && strings.Contains(fmt.Sprint(parents), "name:"+gateway.GetName())
	})
}

func (s *Set) reconcileLoadBalancer(ctx context.Context, of source, o object) {
	b := s.balancers[o.GetUID()]
	protected := strings.Contains(o.GetAnnotations()["alb.ingress.kubernetes.io/load-balancer-attributes"],
		"deletion_protection.enabled=true")
	switch {
	case o.GetDeletionTimestamp() == nil && !s.made[o.GetUID()]:
		s.made[o.GetUID()] = s.provision(ctx, of, o) == nil
	case o.GetDeletionTimestamp() == nil:
	case protected:
		s.warn(ctx, o, "FailedBuildModel",
			"Failed build model due to deletion_protection is enabled, cannot delete the ingress: "+o.GetName())
	case b == nil || !b.deletedAt.IsZero():
		s.finalize(ctx, of.kind, o)
	case b.Delete(ctx) == nil:
		b.deletedAt = time.Now()
		s.noteGone(b.Name)
	}
}

func (s *Set) provision(ctx context.Context, of source, o object) error {
	if err := s.patch(ctx, of.kind, o, fmt.Sprintf(`{"metadata": {"finalizers": [%q]}}`, of.finalizer)); err != nil {
		return err
	}
	hostname := o.GetName() + ".example.com"
	if s.lab.EKS != nil {
		b := &balancer{LoadBalancer: cloud.LoadBalancer{Classic: of == ofCloud, VPC: s.VPC, Subnets: s.Subnets}}
		b.Tags = map[string]string{of.stackTag: o.GetNamespace() + "/" + o.GetName(), "elbv2.k8s.aws/cluster": s.lab.ClusterName}
		if b.Classic {
			delete(b.Tags, "elbv2.k8s.aws/cluster")
			b.Tags["kubernetes.io/cluster/"+s.lab.ClusterName] = "owned"
		}
		if err := b.Create(ctx); err != nil {
			return err
		}
		s.balancers[o.GetUID()], hostname = b, b.Hostname
		s.noteMade(b.Name, b.Interface, b.SecurityGroup)
	}
	status := fmt.Sprintf(`{"status": {"loadBalancer": {"ingress": [{"hostname": %q}]}}}`, hostname)
	if of == ofGateway {
		status = fmt.Sprintf(`{"status": {"addresses": [{"type": "Hostname", "value": %q}]}}`, hostname)
	}
	// The object may have been deleted meanwhile, and its load balancer must not be made twice.
	_ = s.patch(ctx, of.kind, o, status, "status")
	return nil
}

// Provisioned counts the objects that have had their load balancer, or their volume.
func (s *Set) Provisioned() (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, k := range []kind{services, ingresses, gateways, claims} {
		for _, o := range s.list(k) {
			if s.made[o.GetUID()] {
				count++
			}
		}
	}
	return count
}
