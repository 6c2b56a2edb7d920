package model

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// ManagedByHelm selects by the label that Helm sets on each object of a release.
const ManagedByHelm = "app.kubernetes.io/managed-by=Helm"

// maxReleaseName is Helm's limit.
const maxReleaseName = 53

// Release names a Helm release.
func Release(namespace, name string) Ref {
	return Ref{Kind: "Release", Namespace: namespace, Name: name}
}

// ReleaseOf returns the release that has an object now, or the zero Ref. A hook is not part of its release, nor is an object
// that a controller made and copied the annotations to, as a Deployment does to its ReplicaSets.
func ReleaseOf(object metav1.Object) Ref {
	annotations := object.GetAnnotations()
	name := annotations["meta.helm.sh/release-name"]
	if name == "" || annotations["helm.sh/hook"] != "" || metav1.GetControllerOf(object) != nil || object.GetDeletionTimestamp() != nil {
		return Ref{}
	}
	return Release(annotations["meta.helm.sh/release-namespace"], name)
}

// ValidateReleaseName checks a name as Helm does.
func ValidateReleaseName(name string) error {
	if len(name) > maxReleaseName || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%q is not the name of a Helm release: use at most %d lower-case letters, digits, hyphens and dots",
			name, maxReleaseName)
	}
	return nil
}

// ParseRelease reads "namespace/name".
func ParseRelease(text string) (Ref, error) {
	namespace, name, ok := strings.Cut(text, "/")
	if !ok || len(validation.IsDNS1123Label(namespace)) > 0 {
		return Ref{}, fmt.Errorf("%q is not NAMESPACE/NAME", text)
	}
	return Release(namespace, name), ValidateReleaseName(name)
}
