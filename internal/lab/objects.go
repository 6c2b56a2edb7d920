package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
)

// Apply applies YAML documents on the server side, as the lab. A namespaced
// object must name its namespace. A status is applied too.
func (l *Lab) Apply(ctx context.Context, manifests string) error {
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifests), 4096)
	for {
		var object unstructured.Unstructured
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read manifests: %w", err)
		}
		if len(object.Object) == 0 {
			continue
		}
		if err := l.apply(ctx, "kubectl", &object); err != nil {
			return err
		}
	}
}

// Create is Apply for typed objects, without their status.
func (l *Lab) Create(ctx context.Context, objects ...runtime.Object) error {
	return l.applyTyped(ctx, "kubectl", objects)
}

func (l *Lab) applyTyped(ctx context.Context, manager string, objects []runtime.Object) error {
	for _, typed := range objects {
		kinds, _, err := scheme.Scheme.ObjectKinds(typed)
		if err != nil {
			return err
		}
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
		if err != nil {
			return err
		}
		delete(fields, "status")
		object := &unstructured.Unstructured{Object: fields}
		object.SetGroupVersionKind(kinds[0])
		if err := l.apply(ctx, manager, object); err != nil {
			return err
		}
	}
	return nil
}

func (l *Lab) apply(ctx context.Context, manager string, object *unstructured.Unstructured) error {
	client, options := l.resource(object), metav1.ApplyOptions{FieldManager: manager, Force: true}
	var err error
	// A kind whose CRD was just applied takes a moment to be served.
	_ = Await(ctx, func() error {
		_, err = client.Apply(ctx, object.GetName(), object, options)
		if apierrors.IsNotFound(err) && strings.Contains(err.Error(), "could not find the requested resource") {
			return err
		}
		return nil
	})
	if _, ok := object.Object["status"]; ok && err == nil {
		_, err = client.ApplyStatus(ctx, object.GetName(), object, options)
	}
	if err != nil {
		return fmt.Errorf("apply %s %s: %w", object.GetKind(), object.GetName(), err)
	}
	return nil
}

func (l *Lab) resource(object *unstructured.Unstructured) dynamic.ResourceInterface {
	resource, singular := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	if object.GetKind() == "SecurityContextConstraints" {
		resource = singular
	}
	if object.GetKind() == "Gateway" {
		resource.Resource = "gateways"
	}
	return l.Dynamic.Resource(resource).Namespace(object.GetNamespace())
}
