package dump

import (
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/input"
)

// typeOfResource takes a name as tools spell it in a path. It is empty for a kind that is not an input.
func typeOfResource(name string) metav1.TypeMeta {
	name = strings.ReplaceAll(name, "-", "")
	for _, kind := range input.Kinds() {
		if strings.EqualFold(name, kind.Resource.Resource) || strings.EqualFold(name, kind.Kind) {
			return metav1.TypeMeta{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind}
		}
	}
	return metav1.TypeMeta{}
}

// selfLink is in the metadata of objects and lists up to Kubernetes 1.19.
var selfLink = regexp.MustCompile(`^/(?:api|apis/([^/]+))/(v[^/]+)/(?:namespaces/[^/]+/)?([^/]+)`)

func typeOfLink(link string) metav1.TypeMeta {
	m := selfLink.FindStringSubmatch(link)
	if m == nil {
		return metav1.TypeMeta{}
	}
	return metav1.TypeMeta{APIVersion: strings.TrimPrefix(m[1]+"/"+m[2], "/"), Kind: typeOfResource(m[3]).Kind}
}

// A shape is what tells the kind of an object that does not state one, which
// is how client-go's typed clients return them.
type shape struct {
	Metadata struct {
		Name     string `json:"name"`
		SelfLink string `json:"selfLink"`
	} `json:"metadata"`
	Spec struct {
		podSpec  `json:",inline"`
		Template struct {
			Spec podSpec `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
	Status struct {
		NodeInfo jsontext.Value `json:"nodeInfo"`
	} `json:"status"`
}

type podSpec struct {
	Containers jsontext.Value `json:"containers"`
}

// shapeOf leaves out what is malformed, which then tells nothing.
func shapeOf(object []byte) (s shape) {
	_ = json.Unmarshal(object, &s, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return s
}

func (s shape) isWorkload() bool { return s.Spec.Template.Spec.Containers != nil }

// inferType is empty if neither the object nor its path tells.
func (e entry) inferType(s shape) metav1.TypeMeta {
	switch linked := typeOfLink(s.Metadata.SelfLink); {
	case s.Metadata.Name == "" || e.collectorRecord():
		return metav1.TypeMeta{}
	case linked.APIVersion != "":
		return linked
	case s.Spec.Containers != nil:
		return typeOfResource("pods")
	case s.Status.NodeInfo != nil:
		return typeOfResource("nodes")
	}
	return e.holds
}
