package controlplane

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"

	"terraform-provider-preflight/internal/lab/sandbox"
)

// ErrNotReusable is Reset's error for a plane that must be closed.
var ErrNotReusable = errors.New("the control plane cannot be reused")

// resettable are the kinds, as etcd's keys name them, that the API server
// forgets as soon as etcd does, or whose end Reset can wait for. Others may
// linger: it caches a namespace's quotas and limit ranges for 30 s.
var resettable = []string{
	"certificatesigningrequests", "clusterrolebindings", "clusterroles", "configmaps",
	"controllerrevisions", "daemonsets", "deployments", "endpointslices", "events", "ingress", "ingressclasses",
	"ipaddresses", "jobs", "leases", "minions",
	"mutatingwebhookconfigurations", "namespaces", "networkpolicies", "persistentvolumeclaims", "persistentvolumes", "poddisruptionbudgets",
	"pods", "replicasets", "rolebindings", "roles", "secrets", "serviceaccounts", "services", "statefulsets", "storageclasses",
	"validatingwebhookconfigurations",
}

// isResettable also holds for CRDs, APIServices and custom resources, whose keys begin with their group.
func isResettable(key string) bool {
	kind, _, _ := strings.Cut(strings.TrimPrefix(key, registry), "/")
	return slices.Contains(resettable, kind) || strings.Contains(kind, ".")
}

// lateKeys are objects that the API server may make after it reports ready. The
// baseline must hold them, or Reset would take them for a lab's.
var lateKeys = []string{
	"namespaces/default", "namespaces/kube-node-lease", "namespaces/kube-public",
	"services/specs/default/kubernetes", "services/endpoints/default/kubernetes", "endpointslices/default/kubernetes",
	"configmaps/kube-system/extension-apiserver-authentication",
	"configmaps/kube-system/kube-apiserver-legacy-service-account-token-tracking",
}

// isHeartbeat reports whether the API server keeps rewriting the key to show that it is alive.
func isHeartbeat(key string) bool {
	return strings.HasPrefix(key, registry+"masterleases/") || strings.HasPrefix(key, registry+"leases/kube-system/apiserver-")
}

// StartShared is Start for a plane that may be Reset, or has been.
func (p *Plane) StartShared(ctx context.Context) error {
	if p.baseline == nil {
		if err := p.startServers(ctx); err != nil {
			return err
		}
		if err := sandbox.Poll(ctx, func() error { return p.recordBaseline(ctx) }); err != nil {
			return err
		}
	}
	return p.startControllers()
}

func (p *Plane) recordBaseline(ctx context.Context) error {
	objects, err := p.readRegistry(ctx)
	if err != nil {
		return err
	}
	for _, key := range lateKeys {
		if objects[registry+key] == nil {
			return fmt.Errorf("the API server has not made %s", key)
		}
	}
	if p.baselineGroups, err = p.servedGroups(); err != nil {
		return err
	}
	p.baseline = objects
	return nil
}

// servedGroups returns the API groups that discovery lists, in both of its forms.
func (p *Plane) servedGroups() (names []string, err error) {
	aggregated := discovery.NewDiscoveryClient(p.Client.Discovery().RESTClient())
	for _, client := range []discovery.DiscoveryInterface{aggregated, aggregated.WithLegacy()} {
		groups, err := client.ServerGroups()
		if err != nil {
			return nil, err
		}
		for _, group := range groups.Groups {
			names = append(names, group.Name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// checkGroups fails while the API server still lists the group of a CRD or an APIService that has gone.
func (p *Plane) checkGroups() error {
	groups, err := p.servedGroups()
	if err == nil && !slices.Equal(groups, p.baselineGroups) {
		err = fmt.Errorf("the API server serves the groups %v, and began with %v", groups, p.baselineGroups)
	}
	return err
}

// Reset keeps only etcd and the API server, with the objects that they had
// before the controllers first started, no webhook handler and no request on
// record. It writes to etcd itself, so finalizers and admission have no say.
// The plane's other clients must have stopped.
func (p *Plane) Reset(ctx context.Context) error {
	if p.baseline == nil || !p.apiServer.Running() {
		return fmt.Errorf("%w: it has been stopped", ErrNotReusable)
	}
	p.scheduler.Kill()
	p.controllers.Kill()
	p.mux.Store(http.NewServeMux())
	// A write that was in flight may land during a round, so the last round must find nothing to do.
	for {
		keys, err := p.changedKeys(ctx)
		if err != nil {
			return err
		}
		if len(keys) == 0 {
			break
		}
		if err := p.restore(ctx, keys); err != nil {
			return err
		}
		if err := sandbox.Poll(ctx, p.checkGroups); err != nil {
			return err
		}
	}
	if err := sandbox.Poll(ctx, func() error { return p.checkCacheHasNoPods(ctx) }); err != nil {
		return err
	}
	p.resetAt = time.Now()
	return p.connectControllers(p.URL)
}

// changedKeys returns the keys that were added, changed or deleted since the baseline.
func (p *Plane) changedKeys(ctx context.Context) ([]string, error) {
	objects, err := p.readRegistry(ctx)
	if err != nil {
		return nil, err
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(objects)), maps.Keys(p.baseline))
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool {
		return isHeartbeat(key) || bytes.Equal(objects[key], p.baseline[key])
	}), nil
}

func (p *Plane) restore(ctx context.Context, keys []string) error {
	for _, key := range keys {
		if !isResettable(key) {
			return fmt.Errorf("%w: %s has changed", ErrNotReusable, key)
		}
		if err := p.writeKey(ctx, key, p.baseline[key]); err != nil {
			return err
		}
	}
	return nil
}

// checkCacheHasNoPods looks where an informer's first list does. The next node
// agent would run a pod that it found there.
func (p *Plane) checkCacheHasNoPods(ctx context.Context) error {
	pods, err := p.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err == nil && len(pods.Items) > 0 {
		err = fmt.Errorf("the API server's cache still has %d pods", len(pods.Items))
	}
	return err
}
