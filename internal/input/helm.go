package input

import (
	"context"
	"path"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/condition"
)

// HelmRequest asks for the objects of one kind that belong to any Helm release.
type HelmRequest struct {
	GroupVersion schema.GroupVersion
	Resource     APIResource
	// Namespace is empty for the whole cluster.
	Namespace string
	// Unlabelled also reads the objects that lack Helm's label.
	Unlabelled bool
	// Definition is what a custom kind declares of its status.
	Definition condition.Definition
}

// HelmObject is one object of a release, judged as a bare wait_for block would judge it.
type HelmObject struct {
	Release    model.Ref `json:"release"`
	APIVersion string    `json:"apiVersion"`
	// Ref is a model.QualifiedRef.
	Ref     model.Ref         `json:"object"`
	Verdict condition.Verdict `json:"verdict"`
	// NoStatus is set while no controller has written to it.
	NoStatus bool `json:"noStatus,omitempty"`
}

// HelmSet is the answer to a HelmRequest.
type HelmSet struct {
	// Items are sorted by namespace and name.
	Items []HelmObject `json:"items,omitempty"`
	// MissingPermission is set if the list was forbidden.
	MissingPermission string `json:"missingPermission,omitempty"`
}

// HelmObjects keeps only the name and the verdict of each object. No role can name every kind, so a forbidden list is an answer.
var HelmObjects = declare(Lookup[HelmRequest, HelmSet]{
	Info: Info{
		Key: "helm.*", Since: ThirdRelease,
		Purpose: "The objects of a Helm release. Add the custom kinds that your charts make.",
		Rules:   []rbacv1.PolicyRule{allow("networking.k8s.io", "ingresses", "list", "watch")},
	},
	name:  HelmRequest.Name,
	watch: watchHelmObjects,
	summarize: func(_ context.Context, _ HelmRequest, objects []metav1.Object) Fact[HelmSet] {
		var items []HelmObject
		for _, object := range objects {
			if kept := object.(*watchedHelmObject).kept; kept != nil {
				items = append(items, *kept)
			}
		}
		slices.SortFunc(items, func(a, b HelmObject) int { return model.CompareRefs(a.Ref, b.Ref) })
		return Known(HelmSet{Items: items})
	},
	ifForbidden: func(permission string) HelmSet { return HelmSet{MissingPermission: permission} },
})

// Name is the request's in a snapshot file.
func (r HelmRequest) Name() string {
	name := path.Join(r.GroupVersion.WithResource(r.Resource.Name).GroupResource().String(), r.Namespace)
	if r.Unlabelled {
		name += " unlabelled"
	}
	if r.Definition != (condition.Definition{}) {
		name += " as defined"
	}
	return name
}

type watchedHelmObject struct {
	metav1.ObjectMeta
	// kept is nil for an object of no release.
	kept *HelmObject
}

func watchHelmObjects(r HelmRequest) ListRequest {
	list := newList(listOf[watchedHelmObject]{apiVersion: r.GroupVersion.String(), kind: r.Resource.Kind, decode: r.decode})
	list.Resource.Resource = r.Resource.Name
	if !r.Unlabelled {
		list.LabelSelector = model.ManagedByHelm
	}
	return ListRequest{Kind: list.Kind, Namespace: r.Namespace}
}

func (r HelmRequest) decode(data []byte) (*watchedHelmObject, error) {
	var partial metav1.PartialObjectMetadata
	if err := json.Unmarshal(data, &partial); err != nil {
		return nil, err
	}
	watched := &watchedHelmObject{
		ObjectMeta: metav1.ObjectMeta{Namespace: partial.Namespace, Name: partial.Name, ResourceVersion: partial.ResourceVersion},
	}
	release := model.ReleaseOf(&partial)
	if release.Name == "" {
		return watched, nil
	}

	object := &unstructured.Unstructured{}
	if err := json.Unmarshal(data, &object.Object); err != nil {
		return nil, err
	}
	kind := r.GroupVersion.WithKind(r.Resource.Kind)
	// A list's items lack their kind.
	object.SetGroupVersionKind(kind)
	status, _ := object.Object["status"].(map[string]any)
	watched.kept = &HelmObject{
		Release:    release,
		APIVersion: r.GroupVersion.String(),
		Ref:        model.QualifiedRef(kind.GroupKind(), partial.Namespace, partial.Name),
		NoStatus:   len(status) == 0,
	}
	watched.kept.Verdict = watched.kept.Spec().Evaluate(context.Background(), r.Definition, []*unstructured.Unstructured{object})
	return watched, nil
}

// Spec is the bare wait_for block that names the object.
func (o HelmObject) Spec() condition.Spec {
	return condition.Spec{APIVersion: o.APIVersion, Kind: model.Unqualified(o.Ref).Kind, Namespace: o.Ref.Namespace, Name: o.Ref.Name}
}
