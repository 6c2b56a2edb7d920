package collect

import (
	"bytes"
	"path/filepath"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/dump"
	"terraform-provider-preflight/internal/input"
)

// A placeholder is text that a bundle writes in place of a value of any type.
type placeholder struct {
	quoted []byte
	// pattern also matches each escape, so that it cannot begin inside a string.
	pattern *regexp.Regexp
}

func newPlaceholder(text string) placeholder {
	return placeholder{[]byte(`"` + text + `"`), regexp.MustCompile(`\\.|"` + regexp.QuoteMeta(text) + `"\s*[,\]}]`)}
}

func (p placeholder) toNull(object []byte) []byte {
	return p.pattern.ReplaceAllFunc(object, func(match []byte) []byte { return bytes.Replace(match, p.quoted, []byte("null"), 1) })
}

var (
	hidden = newPlaceholder(dump.RedactionMark)
	// Rancher's support-bundle-kit, as in Harvester and Longhorn, writes this for each null and each empty string.
	rancherNull = newPlaceholder("null")
	rancherPath = regexp.MustCompile(`(?:^|/)yamls/(?:cluster|namespaced)/`)
)

// decodeFromBundle reads an object in which a bundle may have replaced values.
func decodeFromBundle(kind *input.Kind, o dump.Object) (metav1.Object, error) {
	data := o.JSON
	if rancherPath.MatchString(filepath.ToSlash(o.File)) {
		data = rancherNull.toNull(data)
	}
	object, err := kind.Decode(data)
	if err != nil && bytes.Contains(data, hidden.quoted) {
		// A time, a number or bytes were hidden.
		object, err = kind.Decode(hidden.toNull(data))
		if err == nil && object.GetName() == "" {
			object.SetName(dump.RedactionMark)
		}
	}
	if err != nil {
		return nil, err
	}
	// Nodes that are named by their addresses would all become one.
	if strings.Contains(object.GetName(), dump.RedactionMark) {
		object.SetName(object.GetName() + "-" + string(object.GetUID()))
	}
	return object, nil
}
