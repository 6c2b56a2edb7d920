package teardown

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/collect"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// object is one of a kind.
type object struct {
	*unstructured.Unstructured
	kind *kind
}

func (o object) ref() model.Ref { return model.RefOf(o.kind.name, o) }

func (o object) deleting() bool { return o.GetDeletionTimestamp() != nil }

func (o object) text(path ...string) string { return model.StringAt(o.Unstructured, path...) }

func (o object) has(path ...string) bool {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	return value != nil
}

// elements returns the members of a list of objects, to be read as objects are.
func (o object) elements(path ...string) []object {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	list, _ := value.([]any)
	var elements []object
	for _, element := range list {
		if fields, ok := element.(map[string]any); ok {
			elements = append(elements, object{Unstructured: &unstructured.Unstructured{Object: fields}})
		}
	}
	return elements
}

// stock is the cluster's objects at one moment.
type stock struct {
	objects map[*kind][]object
	// forbidden are the optional kinds that could not be listed.
	forbidden []*kind
}

// reader takes stock. It remembers which version serves each kind.
type reader struct {
	api    *cluster.API
	groups model.APIGroups

	mu       sync.Mutex
	versions map[*kind]string
}

func newReader(ctx context.Context, api *cluster.API) (*reader, error) {
	groups, err := input.ReadAPIGroups(ctx, collect.Kubernetes(api))
	if err != nil {
		return nil, fmt.Errorf("list the API groups: %w", err)
	}
	return &reader{api: api, groups: groups.Value, versions: map[*kind]string{}}, nil
}

// read adds the objects of the kinds to the stock.
func (r *reader) read(ctx context.Context, into *stock, kinds ...*kind) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, k := range kinds {
		group.Go(func() error {
			objects, err := r.list(ctx, k, "")
			r.mu.Lock()
			defer r.mu.Unlock()
			if k.optional && apierrors.IsForbidden(err) {
				into.forbidden = append(into.forbidden, k)
				return nil
			}
			into.objects[k] = objects
			return err
		})
	}
	return group.Wait()
}

// candidates returns the versions that may serve a kind, the most stable first.
func (r *reader) candidates(k *kind) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if k.group == "" {
		return []string{"v1"}
	}
	if known := r.versions[k]; known != "" {
		return []string{known}
	}
	var versions []string
	for _, groupVersion := range r.groups.ByStability(k.group) {
		versions = append(versions, groupVersion.Version)
	}
	return versions
}

// list returns none for a kind that the API server does not serve.
func (r *reader) list(ctx context.Context, k *kind, labelSelector string) ([]object, error) {
	for _, candidate := range r.candidates(k) {
		objects, err := r.listVersion(ctx, k, candidate, labelSelector)
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("list %s: %w", k.groupResource(), err)
		}
		r.mu.Lock()
		r.versions[k] = candidate
		r.mu.Unlock()
		return objects, nil
	}
	return nil, nil
}

func (r *reader) listVersion(ctx context.Context, k *kind, version, labelSelector string) ([]object, error) {
	client := r.api.Dynamic.Resource(k.groupResource().WithVersion(version))
	options := metav1.ListOptions{LabelSelector: labelSelector, Limit: 500}
	var objects []object
	for {
		page, err := client.List(ctx, options)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			objects = append(objects, object{&page.Items[i], k})
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return objects, nil
		}
	}
}

// take reads what a plan needs. It reads a kind that only a write depends on when there is such a write.
func (r *reader) take(ctx context.Context, scope Scope, forWrites bool) (*plan, error) {
	s := &stock{objects: map[*kind][]object{}}
	if err := r.read(ctx, s, baseKinds...); err != nil {
		return nil, err
	}
	if scope.Volumes && slices.Contains(s.forbidden, volumes) {
		return nil, fmt.Errorf("list %s: it is forbidden, and delete_volumes needs it", volumes.resource)
	}
	first := newPlan(s, scope, r.api.REST.Host)
	if !forWrites || !first.hasWrites() {
		return first, nil
	}
	more := slices.Clone(gitOpsKinds)
	if len(s.objects[gateways]) > 0 {
		more = append(more, routes...)
	}
	var err error
	switch {
	case len(first.doomedClaims) > 0:
		more = append(more, claims, pods, deployments, statefulSets)
	case len(s.objects[nodeClaims]) > 0:
		s.objects[pods], err = r.list(ctx, pods, karpenterLabel+"=karpenter")
	}
	if err == nil {
		err = r.read(ctx, s, more...)
	}
	return newPlan(s, scope, r.api.REST.Host), err
}
