package controllers

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Service is the manifest of one that gets a classic load balancer.
func Service(namespace, name string) string {
	return fmt.Sprintf("\n---\n{apiVersion: v1, kind: Service, metadata: {namespace: %s, name: %s}, "+
		"spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, ports: [{port: 80}]}}\n", namespace, name)
}

// reconcileGitOps keeps a Service of its own name for each Kustomization and Application that is not suspended. An ApplicationSet
// keeps the sync policy of the Application of its name, unless it is told to ignore that.
func (s *Set) reconcileGitOps(ctx context.Context) {
	for _, kustomization := range s.list(kustomizations) {
		if suspended, _, _ := unstructured.NestedBool(kustomization.Object, "spec", "suspend"); !suspended {
			s.keepService(ctx, kustomization)
		}
	}
	for _, application := range s.list(applications) {
		_, automated, _ := unstructured.NestedMap(application.Object, "spec", "syncPolicy", "automated")
		restores := func(set object) bool {
			ignored, _, _ := unstructured.NestedSlice(set.Object, "spec", "ignoreApplicationDifferences")
			return set.GetName() == application.GetName() && !strings.Contains(fmt.Sprint(ignored), "/spec/syncPolicy")
		}
		switch {
		case automated && text(application, "spec.destination.server") == "https://kubernetes.default.svc":
			s.keepService(ctx, application)
		case !automated && slices.ContainsFunc(s.list(applicationSets), restores):
			_ = s.patch(ctx, applications, application, `{"spec": {"syncPolicy": {"automated": {}}}}`)
		}
	}
}

func (s *Set) keepService(ctx context.Context, owner object) {
	isOwn := func(service object) bool {
		return service.GetNamespace() == owner.GetNamespace() && service.GetName() == owner.GetName()
	}
	if !slices.ContainsFunc(s.list(services), isOwn) {
		_ = s.lab.Apply(ctx, Service(owner.GetNamespace(), owner.GetName()))
	}
}
