package collect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/snapshot"
)

const (
	pageSize    = 500
	pageTimeout = 20 * time.Second
	// A watch is renewed after watchLife to half as long again, in case a proxy
	// has silently dropped it.
	watchLife = 10 * time.Minute
)

// feed is one list, kept current by a watch. An informer would do, except that
// it hides when its cache is stale, and the gate has to know.
type feed struct {
	api       *cluster.API
	kind      *kind
	namespace string
	options   metav1.ListOptions

	// Only the Observer's goroutine touches these once the list is read.
	objects map[snapshot.Ref]metav1.Object
	version string
	stop    context.CancelFunc
}

// change is what a watch reports: an object, or with lost the end of the watch.
type change struct {
	feed    *feed
	object  metav1.Object
	deleted bool
	lost    error
}

func (f *feed) request(options metav1.ListOptions) *rest.Request {
	return f.api.Kube.CoreV1().RESTClient().Get().AbsPath(f.kind.path(f.namespace)).VersionedParams(&options, scheme.ParameterCodec)
}

func (f *feed) list(ctx context.Context) error {
	f.objects = map[snapshot.Ref]metav1.Object{}
	return f.each(ctx, func(object metav1.Object) { f.objects[snapshot.RefOf("", object)] = f.trimmed(object) })
}

// each visits the objects a page at a time.
func (f *feed) each(ctx context.Context, visit func(metav1.Object)) error {
	options := f.options
	options.Limit = pageSize
	for {
		list, err := f.page(ctx, options, visit)
		if err != nil {
			return err
		}
		f.version, options.Continue = list.GetResourceVersion(), list.GetContinue()
		if options.Continue == "" {
			return nil
		}
	}
}

func (f *feed) page(ctx context.Context, options metav1.ListOptions, visit func(metav1.Object)) (metav1.ListInterface, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	if f.kind.builtin {
		list, err := f.request(options).Do(ctx).Get()
		if err != nil {
			return nil, err
		}
		err = meta.EachListItem(list, func(item runtime.Object) error {
			visit(item.(metav1.Object))
			return nil
		})
		if err != nil {
			return nil, err
		}
		return meta.ListAccessor(list)
	}

	result := f.request(options).SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	var list struct {
		Metadata metav1.ListMeta   `json:"metadata"`
		Items    []json.RawMessage `json:"items"`
	}
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, err
	}
	for _, item := range list.Items {
		object, err := f.kind.decode(item)
		if err != nil {
			return nil, err
		}
		visit(object)
	}
	return &list.Metadata, nil
}

// trimmed leaves whole the objects of a wait_for, whose expression may read any
// field. They never reach the snapshot.
func (f *feed) trimmed(object metav1.Object) metav1.Object {
	if _, whole := object.(*wholeObject); !whole {
		snapshot.Trim(object)
	}
	return object
}

// sorted returns the objects in the order of a snapshot file.
func (f *feed) sorted() []metav1.Object {
	objects := make([]metav1.Object, 0, len(f.objects))
	for _, ref := range slices.SortedFunc(maps.Keys(f.objects), snapshot.CompareRefs) {
		objects = append(objects, f.objects[ref])
	}
	return objects
}

func (f *feed) apply(c change) {
	if c.deleted {
		delete(f.objects, snapshot.RefOf("", c.object))
	} else {
		f.objects[snapshot.RefOf("", c.object)] = c.object
	}
}

var (
	errWatchClosed  = errors.New("the server keeps closing the watch")
	errWatchRevoked = errors.New("the server no longer allows the watch")
)

// follow sends changes until ctx ends or the watch cannot be resumed.
func (f *feed) follow(ctx context.Context, version string, changes chan<- change) {
	send := func(c change) {
		select {
		case changes <- c:
		case <-ctx.Done():
		}
	}
	for brief, resumed := 0, false; ctx.Err() == nil; resumed = true {
		started := time.Now()
		var err error
		version, err = f.watch(ctx, version, send)
		if brief++; time.Since(started) > time.Second {
			brief = 0
		}
		if err == nil && brief > 2 {
			err = errWatchClosed
		}
		if resumed && apierrors.IsForbidden(err) {
			// It was allowed before, so this may be a server that is still starting.
			err = errWatchRevoked
		}
		if err != nil {
			send(change{feed: f, lost: err})
			return
		}
	}
}

// watch runs one watch, and returns the version to resume from.
func (f *feed) watch(ctx context.Context, version string, send func(change)) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, watchLife+rand.N(watchLife/2))
	defer cancel()
	options := f.options
	options.Watch, options.AllowWatchBookmarks, options.ResourceVersion = true, true, version
	var w watch.Interface
	var err error
	if f.kind.builtin {
		w, err = f.request(options).Watch(ctx)
	} else {
		w, err = f.api.Dynamic.Resource(f.kind.GroupVersionResource).Namespace(f.namespace).Watch(ctx, options)
	}
	if err != nil {
		return version, err
	}
	defer w.Stop()
	for event := range w.ResultChan() {
		if event.Type == watch.Error {
			if ctx.Err() != nil {
				break
			}
			return version, apierrors.FromObject(event.Object)
		}
		object, err := f.convert(event.Object)
		if err != nil {
			return version, err
		}
		version = object.GetResourceVersion()
		if event.Type != watch.Bookmark {
			send(change{feed: f, object: f.trimmed(object), deleted: event.Type == watch.Deleted})
		}
	}
	return version, nil
}

func (f *feed) convert(object runtime.Object) (metav1.Object, error) {
	loose, ok := object.(*unstructured.Unstructured)
	if !ok {
		return meta.Accessor(object)
	}
	data, err := loose.MarshalJSON()
	if err != nil {
		return nil, fmt.Errorf("read a watched %s: %w", f.kind.name, err)
	}
	return f.kind.decode(data)
}
