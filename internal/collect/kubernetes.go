package collect

import (
	"context"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"terraform-provider-preflight/internal/clientset"
	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
)

// APIServer is what an Observer reads from.
type APIServer interface {
	input.Kubernetes
	// List visits the objects, untrimmed, and returns the list's resource version.
	List(ctx context.Context, r input.ListRequest, visit func(metav1.Object)) (string, error)
	// Versions returns the resource version of each object.
	Versions(ctx context.Context, r input.ListRequest) (map[model.Ref]string, error)
	// Watch gives objects of the kind's own type, or unstructured ones.
	Watch(ctx context.Context, r input.ListRequest, version string) (watch.Interface, error)
}

// Kubernetes returns the APIServer behind a cluster's clients.
func Kubernetes(api *cluster.API) APIServer { return apiServer{api} }

type apiServer struct{ *cluster.API }

func (s apiServer) client() rest.Interface { return s.Kube.RESTClient() }

func (s apiServer) Get(ctx context.Context, path string, query url.Values) ([]byte, error) {
	request := s.client().Get().AbsPath(path).SetHeader("Accept", "application/json, */*").MaxRetries(0)
	for name := range query {
		request.Param(name, query.Get(name))
	}
	body, err := request.DoRaw(ctx)
	// DoRaw keeps the body of a failure, and does not read the Status in it.
	var status metav1.Status
	if err != nil && json.Unmarshal(body, &status) == nil && status.Status == metav1.StatusFailure {
		err = apierrors.FromObject(&status)
	}
	return body, err
}

func (s apiServer) GetMetadata(ctx context.Context, resource schema.GroupVersionResource, object model.Ref) error {
	_, err := s.Metadata.Resource(resource).Namespace(object.Namespace).Get(ctx, object.Name, metav1.GetOptions{})
	return err
}

func (s apiServer) Review(ctx context.Context, path string, review runtime.Object) error {
	versions, _, err := clientset.Scheme.ObjectKinds(review)
	if err != nil {
		return err
	}
	body, err := runtime.Encode(clientset.Codecs.LegacyCodec(versions[0].GroupVersion()), review)
	if err != nil {
		return err
	}
	return s.client().Post().AbsPath(path).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).Do(ctx).Into(review)
}

func listOptions(r input.ListRequest) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: r.Kind.LabelSelector, FieldSelector: strings.Trim(r.Kind.FieldSelector+","+r.Field, ",")}
}

func (s apiServer) request(r input.ListRequest, options metav1.ListOptions) *rest.Request {
	return s.client().Get().AbsPath(r.Path()).VersionedParams(&options, clientset.ParameterCodec)
}

// builtin reports whether the kind can be read from protobuf.
func builtin(kind *input.Kind) bool {
	object := kind.New()
	_, typed := object.(runtime.Object)
	_, hasProtobuf := object.(protobufObject)
	return typed && hasProtobuf
}

// protobufObject is what every built-in kind is.
type protobufObject interface {
	metav1.Object
	Unmarshal([]byte) error
}

func (s apiServer) List(ctx context.Context, r input.ListRequest, visit func(metav1.Object)) (string, error) {
	accept := runtime.ContentTypeJSON
	visitor := itemVisitor{json: func(item []byte) error {
		object, err := r.Kind.Decode(item)
		if err == nil {
			visit(object)
		}
		return err
	}}
	if builtin(r.Kind) {
		accept = runtime.ContentTypeProtobuf + ", " + accept
		visitor.protobuf = func(item []byte) error {
			object := r.Kind.New().(protobufObject)
			err := object.Unmarshal(item)
			if err == nil {
				visit(object)
			}
			return err
		}
	}
	return s.eachPage(ctx, r, func(ctx context.Context, request *rest.Request) (metav1.ListInterface, error) {
		return streamItems(ctx, request, accept, visitor)
	})
}

func (s apiServer) Versions(ctx context.Context, r input.ListRequest) (map[model.Ref]string, error) {
	const metadataOnly = ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, "
	// The server takes much less time over protobuf, since it need not parse each object's managed fields.
	const accept = runtime.ContentTypeProtobuf + metadataOnly + runtime.ContentTypeJSON + metadataOnly + runtime.ContentTypeJSON
	versions := map[model.Ref]string{}
	record := func(decode func([]byte, *metav1.PartialObjectMetadata) error) func([]byte) error {
		return func(item []byte) error {
			var object metav1.PartialObjectMetadata
			err := decode(item, &object)
			versions[model.RefOf("", &object)] = object.ResourceVersion
			return err
		}
	}
	visitor := itemVisitor{
		json: record(func(item []byte, object *metav1.PartialObjectMetadata) error {
			return json.Unmarshal(item, object, lenientJSON)
		}),
		protobuf: record(func(item []byte, object *metav1.PartialObjectMetadata) error { return object.Unmarshal(item) }),
	}
	_, err := s.eachPage(ctx, r, func(ctx context.Context, request *rest.Request) (metav1.ListInterface, error) {
		return streamItems(ctx, request, accept, visitor)
	})
	return versions, err
}

// pageSize is four times kubectl's. Only the server holds a whole page in memory.
const pageSize = 2000

func (s apiServer) eachPage(
	ctx context.Context, r input.ListRequest, read func(context.Context, *rest.Request) (metav1.ListInterface, error),
) (string, error) {
	options := listOptions(r)
	options.Limit = pageSize
	for {
		bounded, cancel := context.WithTimeout(ctx, pageTimeout)
		page, err := read(bounded, s.request(r, options))
		cancel()
		if err != nil {
			return "", err
		}
		options.Continue = page.GetContinue()
		if options.Continue == "" {
			return page.GetResourceVersion(), nil
		}
	}
}

func (s apiServer) Watch(ctx context.Context, r input.ListRequest, version string) (watch.Interface, error) {
	options := listOptions(r)
	options.Watch, options.AllowWatchBookmarks, options.ResourceVersion = true, true, version
	if builtin(r.Kind) {
		return s.request(r, options).Watch(ctx)
	}
	return s.Dynamic.Resource(r.Kind.Resource).Namespace(r.Namespace).Watch(ctx, options)
}
