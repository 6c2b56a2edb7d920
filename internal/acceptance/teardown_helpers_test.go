package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/controllers"
)

const (
	allowLab      = "PREFLIGHT_ALLOW_TEARDOWN=lab"
	deleteVolumes = "PREFLIGHT_DELETE_VOLUMES=lab"

	publicIngress = `
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {namespace: default, name: shop},
 spec: {ingressClassName: public, defaultBackend: {service: {name: shop, port: {number: 80}}}}}
`
	// everyLoadBalancer has four, and an Ingress and a Service that have none.
	everyLoadBalancer = publicIngress + `
---
{apiVersion: v1, kind: Service, metadata: {namespace: default, name: classic}, spec: {type: LoadBalancer, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: default, name: network},
 spec: {type: LoadBalancer, loadBalancerClass: service.k8s.aws/nlb, ports: [{port: 80}]}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {namespace: default, name: edge}, spec: {gatewayClassName: alb}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {namespace: default, name: api}, spec: {parentRefs: [{name: edge}]}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {namespace: default, name: plain},
 spec: {ingressClassName: nginx, defaultBackend: {service: {name: plain, port: {number: 80}}}}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: default, name: plain}, spec: {ports: [{port: 80}]}}
`
)

// doomed is a cluster with its controllers, and a module that is to tear it down.
type doomed struct {
	module
	lab *lab.Lab
	set *controllers.Set
}

func teardownBlock(l *lab.Lab, arguments string) string {
	name := `name = "lab"`
	if l.EKS != nil {
		name = `cluster_name = "lab"`
	}
	return fmt.Sprintf("resource \"preflight_teardown\" \"this\" {\n%s\n%s\n}\n", name, arguments)
}

// newDoomed runs the named controllers on a node that is not Karpenter's. Nothing is applied yet.
func newDoomed(t *testing.T, onEKS bool, arguments string, running ...string) doomed {
	t.Helper()
	l := lab.Start(t, lab.Options{EKS: onEKS, NoDNS: true, Nodes: 1})
	d := doomed{module: newModule(t, l.User.Provider()+teardownBlock(l, arguments)), lab: l}
	d.startControllers(controllers.Options{})
	for _, name := range running {
		must(t, d.set.Deploy(t.Context(), name, map[string]string{"kubernetes.io/hostname": "node-1"}))
	}
	return d
}

func (d *doomed) startControllers(options controllers.Options) {
	d.t.Helper()
	var err error
	d.set, err = controllers.Start(d.t.Context(), d.lab, options)
	must(d.t, err)
	d.t.Cleanup(d.set.Close)
}

// add applies manifests, and waits until this many objects of the cluster have their load balancer or volume.
func (d doomed) add(manifests string, provisioned int) {
	d.t.Helper()
	must(d.t, d.lab.Apply(d.t.Context(), manifests))
	must(d.t, lab.Await(d.t.Context(), func() error {
		if got := d.set.Provisioned(); got != provisioned {
			return fmt.Errorf("%d objects are provisioned, not %d", got, provisioned)
		}
		return nil
	}))
}

// with returns the module with more variables, for some commands only.
func (d doomed) with(env ...string) module {
	copied := *d.Workdir
	copied.Env = slices.Concat(d.Env, env)
	return module{&copied, d.t}
}

func (d doomed) holdsNothing() {
	d.t.Helper()
	if left, _ := d.set.InAWS(); len(left) > 0 {
		d.t.Errorf("AWS still has %v", left)
	}
}

func (d doomed) wroteNothing() {
	d.t.Helper()
	if writes := d.lab.Writes(); len(writes) > 0 {
		d.t.Errorf("the teardown wrote: %v", writes)
	}
}

// wrote returns each write as "verb resource/name", in order.
func (d doomed) wrote() (writes []string) {
	for _, w := range d.lab.Writes() {
		writes = append(writes, fmt.Sprintf("%s %s/%s", w.Verb, w.Resource, w.Name))
	}
	return writes
}

func (d doomed) scale(name string, replicas int32) {
	d.t.Helper()
	deployments := d.lab.Client.AppsV1().Deployments(metav1.NamespaceSystem)
	scale, err := deployments.GetScale(d.t.Context(), name, metav1.GetOptions{})
	must(d.t, err)
	scale.ResourceVersion, scale.Spec.Replicas = "", replicas
	_, err = deployments.UpdateScale(d.t.Context(), name, scale, metav1.UpdateOptions{})
	must(d.t, err)
	must(d.t, d.lab.AwaitRollout(d.t.Context(), metav1.NamespaceSystem, name))
}

func (d doomed) protectIngress(on bool) {
	d.t.Helper()
	annotation := fmt.Sprintf("annotations: {alb.ingress.kubernetes.io/load-balancer-attributes: deletion_protection.enabled=%t}", on)
	must(d.t, d.lab.Apply(d.t.Context(), strings.Replace(publicIngress, "name: shop}", "name: shop, "+annotation+"}", 1)))
}
