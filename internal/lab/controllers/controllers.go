// Package controllers has stand-ins for the programs that make things in AWS on behalf of Kubernetes objects, and for Argo CD and Flux.
// Each acts only while a pod of its Deployment is Ready, but for the cloud controller, which is part of the control plane.
// On a lab without EKS they only keep finalizers.
package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/sandbox"
)

// The names of the controllers' Deployments, which are in kube-system.
const (
	LoadBalancers = "aws-load-balancer-controller"
	Volumes       = "ebs-csi-controller"
	Karpenter     = "karpenter"
)

type object = *unstructured.Unstructured

// kind is one that the controllers watch.
type kind struct {
	schema.GroupVersionResource
	// custom is the name of the kind if it needs a CRD, and scope that CRD's.
	custom, scope string
}

func kindOf(apiVersion, resource, custom, scope string) kind {
	return kind{schema.FromAPIVersionAndKind(apiVersion, "").GroupVersion().WithResource(resource), custom, scope}
}

var (
	services        = kindOf("v1", "services", "", "")
	claims          = kindOf("v1", "persistentvolumeclaims", "", "")
	volumes         = kindOf("v1", "persistentvolumes", "", "")
	ingresses       = kindOf("networking.k8s.io/v1", "ingresses", "", "")
	gateways        = kindOf("gateway.networking.k8s.io/v1", "gateways", "Gateway", "Namespaced")
	routes          = kindOf("gateway.networking.k8s.io/v1", "httproutes", "HTTPRoute", "Namespaced")
	nodePools       = kindOf("karpenter.sh/v1", "nodepools", "NodePool", "Cluster")
	nodeClaims      = kindOf("karpenter.sh/v1", "nodeclaims", "NodeClaim", "Cluster")
	nodeClasses     = kindOf("karpenter.k8s.aws/v1", "ec2nodeclasses", "EC2NodeClass", "Cluster")
	kustomizations  = kindOf("kustomize.toolkit.fluxcd.io/v1", "kustomizations", "Kustomization", "Namespaced")
	applications    = kindOf("argoproj.io/v1alpha1", "applications", "Application", "Namespaced")
	applicationSets = kindOf("argoproj.io/v1alpha1", "applicationsets", "ApplicationSet", "Namespaced")

	kinds = []kind{
		services, claims, volumes, ingresses, gateways, routes, nodePools, nodeClaims, nodeClasses, kustomizations, applications,
		applicationSets,
	}
)

// Options place the controllers in a network.
type Options struct {
	// VPC and Subnets default to the lab's own.
	VPC     string
	Subnets []string
	// Linger is how long AWS keeps the interface of a deleted load balancer.
	Linger time.Duration
}

// Set is the running controllers.
type Set struct {
	Options
	lab     *lab.Lab
	watched dynamicinformer.DynamicSharedInformerFactory
	pods    corelisters.PodLister
	stop    func()

	mu        sync.Mutex
	balancers map[types.UID]*balancer
	// made has what is done: the UIDs of objects that were provisioned, and a key for each event and taint.
	// inAWS names what exists in AWS.
	made     map[types.UID]bool
	inAWS    map[string]bool
	lastGone time.Time
}

// Start installs the CRDs, and runs the controllers until Close. Their Deployments are made by Deploy.
func Start(ctx context.Context, l *lab.Lab, o Options) (*Set, error) {
	if o.VPC == "" {
		o.VPC, o.Subnets = l.VPC.ID, l.VPC.PrivateSubnets
	}
	s := &Set{Options: o, lab: l, balancers: map[types.UID]*balancer{}, made: map[types.UID]bool{}, inAWS: map[string]bool{}}
	if err := s.install(ctx); err != nil {
		return nil, err
	}
	lifetime, cancel := context.WithCancel(context.Background())
	s.watched = dynamicinformer.NewDynamicSharedInformerFactory(l.Dynamic, 0)
	for _, k := range kinds {
		s.watched.ForResource(k.GroupVersionResource).Informer()
	}
	typed := informers.NewSharedInformerFactory(l.Client, 0)
	s.pods = typed.Core().V1().Pods().Lister()
	s.watched.Start(lifetime.Done())
	typed.Start(lifetime.Done())
	s.watched.WaitForCacheSync(ctx.Done())
	typed.WaitForCacheSync(ctx.Done())
	var loop sync.WaitGroup
	loop.Go(func() {
		for sandbox.Sleep(lifetime, 100*time.Millisecond) {
			s.reconcile(lifetime)
		}
	})
	s.stop = sync.OnceFunc(func() {
		cancel()
		loop.Wait()
		s.watched.Shutdown()
		typed.Shutdown()
	})
	return s, ctx.Err()
}

// Close stops the controllers.
func (s *Set) Close() { s.stop() }

func (s *Set) install(ctx context.Context) error {
	manifests := classes
	for _, k := range kinds {
		if k.custom != "" {
			manifests += fmt.Sprintf(crd, k.Resource, k.Group, k.Version, k.custom, k.scope)
		}
	}
	if err := s.lab.Apply(ctx, manifests); err != nil {
		return err
	}
	return lab.Await(ctx, func() error {
		var errs []error
		for _, k := range kinds {
			_, err := s.lab.Dynamic.Resource(k.GroupVersionResource).List(ctx, metav1.ListOptions{Limit: 1})
			errs = append(errs, err)
		}
		return errors.Join(errs...)
	})
}

const crd = `
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s, annotations: {api-approved.kubernetes.io: unapproved}}
spec:
  group: %[2]s
  scope: %[5]s
  names: {plural: %[1]s, kind: %[4]s}
  versions:
    - name: %[3]s
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

// Deploy runs a controller on the nodes that have the labels, and returns once it is Ready.
func (s *Set) Deploy(ctx context.Context, name string, nodeSelector map[string]string) error {
	d := lab.Deployment(metav1.NamespaceSystem, name, func(p *corev1.PodSpec) { p.NodeSelector = nodeSelector })
	d.Spec.Template.Labels = map[string]string{"app": name, "app.kubernetes.io/name": name}
	if err := s.lab.Create(ctx, d); err != nil {
		return err
	}
	return s.lab.AwaitRollout(ctx, metav1.NamespaceSystem, name)
}

// InAWS names what the controllers have made there and not deleted, and says when the last thing went.
func (s *Set) InAWS() (names []string, lastGone time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := range s.inAWS {
		names = append(names, name)
	}
	slices.Sort(names)
	return names, s.lastGone
}

func (s *Set) noteMade(names ...string) {
	for _, name := range names {
		s.inAWS[name] = true
	}
}

func (s *Set) noteGone(name string) {
	delete(s.inAWS, name)
	s.lastGone = time.Now()
}

// reconcile leaves every failure to the next round.
func (s *Set) reconcile(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reconcileLoadBalancers(ctx)
	if s.serves(Volumes) {
		s.reconcileVolumes(ctx)
	}
	if s.serves(Karpenter) {
		s.reconcileNodes(ctx)
	}
	s.reconcileGitOps(ctx)
}

func (s *Set) serves(controller string) bool {
	pods, _ := s.pods.Pods(metav1.NamespaceSystem).List(labels.SelectorFromSet(labels.Set{"app": controller}))
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && lab.PodStatus(*pod) == "Ready" })
}

func (s *Set) list(k kind) []object {
	var objects []object
	for _, item := range s.watched.ForResource(k.GroupVersionResource).Informer().GetStore().List() {
		objects = append(objects, item.(object))
	}
	return objects
}

func text(o object, path string) string {
	value, _, _ := unstructured.NestedString(o.Object, strings.Split(path, ".")...)
	return value
}

func (s *Set) patch(ctx context.Context, k kind, o object, body string, subresources ...string) error {
	_, err := s.lab.Dynamic.Resource(k.GroupVersionResource).Namespace(o.GetNamespace()).
		Patch(ctx, o.GetName(), types.MergePatchType, []byte(body), metav1.PatchOptions{}, subresources...)
	return err
}

// finalize removes an object's finalizers, and warns as the load balancer controller does if that is refused.
func (s *Set) finalize(ctx context.Context, k kind, o object) {
	err := s.patch(ctx, k, o, `{"metadata": {"finalizers": null}}`)
	if err != nil && strings.Contains(err.Error(), "webhook") {
		s.warn(ctx, o, "FailedRemoveFinalizer", "Failed remove finalizer due to "+err.Error())
	}
}

// warn records one event for each object and reason.
func (s *Set) warn(ctx context.Context, o object, reason, message string) {
	key := types.UID(reason) + o.GetUID()
	if s.made[key] {
		return
	}
	_, err := s.lab.Client.CoreV1().Events(o.GetNamespace()).Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: o.GetName() + "."},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID(),
		},
		Type: corev1.EventTypeWarning, Reason: reason, Message: message, Count: 1, FirstTimestamp: metav1.Now(),
		LastTimestamp: metav1.Now(),
	}, metav1.CreateOptions{})
	s.made[key] = err == nil
}
