package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"terraform-provider-preflight/internal/lab/cloud"
	"terraform-provider-preflight/internal/lab/controlplane"
	"terraform-provider-preflight/internal/lab/eks"
	"terraform-provider-preflight/internal/lab/network"
	"terraform-provider-preflight/internal/lab/node"
	"terraform-provider-preflight/internal/lab/sandbox"
)

// The Kubernetes versions.
const (
	V1_34 = controlplane.V1_34
	V1_20 = controlplane.V1_20
)

// Request is an entry of the audit log.
type Request = controlplane.Request

// Options describe a cluster. The zero value is a kubeadm-like Kubernetes 1.34
// with CoreDNS and no nodes.
type Options struct {
	Version controlplane.Version
	// EKS adds the EKS API, Fargate, a VPC and a role, and installs EKS's CoreDNS.
	EKS bool
	// Settings are the first ones of the EKS stand-in.
	Settings eks.Settings
	// Uncreated leaves an EKS cluster to be created by CreateCluster.
	Uncreated bool
	// Nodes is the number of Ready nodes, named node-1 and so on.
	Nodes int
	// Groups are node groups. With any, the lab has a real network: kube-proxy
	// serves every Service, and Drop can filter packets. That needs nft and
	// Kubernetes 1.34. kube-proxy takes the first node of the groups for its
	// own, so that node must stay.
	Groups []Group
	// RealNodes makes a cluster for package guest to join. No kubelet is played, so Lab.Nodes is nil.
	RealNodes bool
	// NoDNS leaves cluster DNS out; EditDNS changes it before it is installed.
	NoDNS   bool
	EditDNS func(*DNS)
	// AdmissionPlugin makes AdmitPods's refusals read as those of a plugin in
	// the API server, with no mention of a webhook.
	AdmissionPlugin bool
	// Direct hands out the API server's own address and not the Proxy's, for benchmarks.
	Direct bool
	// Pool takes the place of the one that the tests of a package share.
	Pool *Pool
}

// Lab is one cluster and its AWS account.
type Lab struct {
	// User is a cluster administrator who may do everything in AWS.
	User Identity
	// Endpoint and CA are how clients reach the Kubernetes API.
	Endpoint string
	CA       []byte

	// Client, Dynamic and Config are the lab's own access: allowed everything,
	// never recorded, and not through the Proxy.
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
	Config  *rest.Config

	Plane *controlplane.Plane
	// Proxy is in front of the API server for users; PodProxy is for pods.
	Proxy, PodProxy *controlplane.Proxy
	Nodes           *node.Agent
	// AWS is there on any cluster, so that a test can show that it gets no call.
	AWS *cloud.Endpoint

	// These are set with Options.EKS.
	EKS         *eks.Server
	ClusterName string
	VPC         cloud.VPC
	RoleARN     string // a pod execution role
	// ClusterRoleARN is a role for CreateCluster. It is set with Options.Uncreated.
	ClusterRoleARN string
	// SecurityGroups are set with Options.EKS and Options.Groups.
	SecurityGroups SecurityGroups

	options   Options
	dir       string
	secrets   secrets
	admission admission
	// controllerProxy is set with Options.AdmissionPlugin.
	controllerProxy *controlplane.Proxy
	close           func() error

	// network is set with Options.Groups, and the rest with Options.EKS too.
	network         *network.Network
	nodeSubnet      string
	instances       sync.Map // address to id
	ingress, egress *Filter

	lifecycle sync.Mutex
	halt      func() // nil while the cluster is down
}

var (
	// Starts compete for CPU, and running labs for memory.
	starting = make(chan struct{}, runtime.NumCPU())
	running  = make(chan struct{}, 8*runtime.NumCPU())
	quietly  = sync.OnceFunc(func() { klog.SetLogger(klog.Logger{}) })
)

// Patience bounds a start, and each wait of the lab's own.
const Patience = 3 * time.Minute

// Start is New for a test: it fails the test on error and closes the lab after it.
func Start(t testing.TB, o Options) *Lab {
	t.Helper()
	l, err := New(t.Context(), o)
	if err != nil {
		t.Fatalf("start lab: %v", err)
	}
	l.CloseAfter(t)
	return l
}

// CloseAfter closes the lab when the test ends.
func (l *Lab) CloseAfter(t testing.TB) {
	t.Cleanup(func() {
		if err := l.Close(); err != nil {
			t.Errorf("close lab: %v", err)
		}
	})
}

// New starts a cluster. It returns once cluster DNS's pods exist, whether or
// not they can run; see AwaitDNS.
func New(ctx context.Context, o Options) (*Lab, error) {
	if !sandbox.Inside() {
		return nil, errors.New("call lab.Main from TestMain, or lab.Enter from main")
	}
	quietly()
	o.Version = cmp.Or(o.Version, V1_34)
	if err := o.checkGroups(); err != nil {
		return nil, err
	}
	o.Pool = cmp.Or(o.Pool, sharedPool)
	// The API server of 1.20 remembers the Service addresses that it has given out, and that of real nodes has other flags.
	if o.Version == V1_20 || o.RealNodes {
		o.Pool = nil
	}
	running <- struct{}{}
	starting <- struct{}{}
	defer func() { <-starting }()
	l := &Lab{options: o}
	l.close = sync.OnceValue(l.release)
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	if err := l.start(ctx); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func (l *Lab) start(ctx context.Context) (err error) {
	if l.dir, err = os.MkdirTemp(sandbox.MemoryDir(), "lab"); err != nil {
		return err
	}
	if l.Plane, err = l.options.Pool.get(l.options.Version); err != nil {
		return err
	}
	l.Plane.RealKubelets = l.options.RealNodes
	if l.AWS, err = cloud.Listen(l.Plane.Block.Host(3)+":4566", l.secrets.add); err != nil {
		return err
	}
	l.Plane.HandleTokens(l.authenticate)
	l.CA, l.Config, l.Client, l.Dynamic = l.Plane.CA(), l.Plane.Config, l.Plane.Client, dynamic.NewForConfigOrDie(l.Plane.Config)
	l.admission.url = l.Plane.Handle("/admit", controlplane.PodAdmission(l.admission.review))
	if l.Proxy, err = l.Plane.NewProxy(l.Plane.Block.Host(2)+":443", l.rejected); err != nil {
		return err
	}
	forPods := l.Plane.Block.Service(1) + ":443"
	if l.options.routed() || l.options.RealNodes {
		forPods = l.Plane.AdvertisedAddress()
	}
	if l.PodProxy, err = l.Plane.NewProxy(forPods, nil); err != nil {
		return err
	}
	if l.options.AdmissionPlugin {
		if l.controllerProxy, err = l.Plane.ProxyControllers(); err != nil {
			return err
		}
	}
	if l.Endpoint = l.Proxy.URL; l.options.Direct {
		l.Endpoint = l.Plane.URL
	}
	if l.User, err = l.newIdentity("admin", eks.AdminGroup); err != nil {
		return err
	}

	var group errgroup.Group
	group.Go(func() error {
		if l.options.Pool != nil {
			return l.Plane.StartShared(ctx)
		}
		return l.Plane.Start(ctx)
	})
	if l.options.EKS {
		group.Go(func() error { return l.startEKS(ctx) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := l.populate(ctx); err != nil {
		return err
	}
	if l.options.EKS && !l.options.Uncreated {
		l.announceCluster()
	}
	return nil
}

// populate turns an empty control plane into the cluster that the options describe.
func (l *Lab) populate(ctx context.Context) (err error) {
	if l.options.RealNodes {
		if err := l.bind(ctx, eks.AdminGroup, "cluster-admin"); err != nil {
			return err
		}
		return l.InstallDNS(ctx, l.options.EditDNS)
	}
	if l.options.routed() {
		if l.network, err = network.New(l.Plane.Block, l.dir, l.options.groupNames()); err != nil {
			return err
		}
	}
	agent, err := node.Start(node.Config{
		Client: l.Client, Block: l.Plane.Block, Dir: l.dir, Version: l.options.Version.Release(), TLS: l.Plane.ServingTLS(),
		Issued:  l.secrets.add,
		Network: l.network,
	})
	if err != nil {
		l.network.Close()
		return err
	}
	lifetime, cancel := context.WithCancel(context.Background())
	var scheduler sync.WaitGroup
	l.Nodes, l.halt = agent, func() {
		cancel()
		scheduler.Wait()
		agent.Stop()
		l.network.Close()
	}
	if err := l.bind(ctx, eks.AdminGroup, "cluster-admin"); err != nil {
		return err
	}
	if l.options.EKS {
		scheduler.Go(func() { l.EKS.Schedule(lifetime, agent) })
		if err := l.Apply(ctx, l.fargateWebhook()); err != nil {
			return err
		}
	}
	for i := range l.options.Nodes {
		if err := agent.Add(ctx, node.Node{Name: fmt.Sprintf("node-%d", i+1)}); err != nil {
			return err
		}
	}
	if l.options.routed() {
		if err := l.startGroups(ctx); err != nil {
			return err
		}
	}
	if l.options.NoDNS {
		return l.awaitControllers(ctx)
	}
	return l.InstallDNS(ctx, l.options.EditDNS)
}

// awaitControllers returns once pods can be created in the first namespaces.
func (l *Lab) awaitControllers(ctx context.Context) error {
	if err := l.awaitServiceAccount(ctx, metav1.NamespaceSystem, "default"); err != nil {
		return err
	}
	return l.awaitServiceAccount(ctx, metav1.NamespaceDefault, "default")
}

// Close ends the lab's processes and removes its files.
func (l *Lab) Close() error { return l.close() }

func (l *Lab) release() error {
	defer func() { <-running }()
	if l.EKS != nil {
		l.EKS.Close()
	}
	l.lifecycle.Lock()
	defer l.lifecycle.Unlock()
	if l.halt != nil {
		l.halt()
	}
	for _, proxy := range []*controlplane.Proxy{l.Proxy, l.PodProxy, l.controllerProxy} {
		if proxy != nil {
			proxy.Close()
		}
	}
	var errs []error
	if l.AWS != nil {
		errs = append(errs, l.AWS.Close())
	}
	// This comes last, because the next lab may listen on the plane's addresses at once.
	if l.Plane != nil {
		errs = append(errs, l.options.Pool.put(l.Plane))
	}
	return errors.Join(append(errs, os.RemoveAll(l.dir))...)
}

// Requests returns users' requests to the Kubernetes API, oldest first.
func (l *Lab) Requests() []Request {
	requests, err := l.Plane.Requests()
	if err != nil {
		panic(fmt.Sprintf("read the lab's own audit log: %v", err))
	}
	return requests
}

// Writes returns the Requests that tried to change the cluster.
func (l *Lab) Writes() (writes []Request) {
	for _, r := range l.Requests() {
		if r.IsWrite() {
			writes = append(writes, r)
		}
	}
	return writes
}
