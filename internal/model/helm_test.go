package model

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestReleaseOf(t *testing.T) {
	for name, test := range map[string]struct {
		edit func(*metav1.ObjectMeta)
		want Ref
	}{
		"an object of the chart": {func(*metav1.ObjectMeta) {}, Release("shop", "web")},
		"no annotations":         {edit: func(m *metav1.ObjectMeta) { m.Annotations = nil }},
		"a hook":                 {edit: func(m *metav1.ObjectMeta) { m.Annotations["helm.sh/hook"] = "test" }},
		"one that was removed":   {edit: func(m *metav1.ObjectMeta) { m.DeletionTimestamp = &metav1.Time{} }},
		"a controller's copy": {edit: func(m *metav1.ObjectMeta) {
			m.OwnerReferences = []metav1.OwnerReference{{Controller: new(true)}}
		}},
	} {
		meta := &metav1.ObjectMeta{
			Annotations: map[string]string{"meta.helm.sh/release-name": "web", "meta.helm.sh/release-namespace": "shop"},
		}
		test.edit(meta)
		if got := ReleaseOf(meta); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestParseRelease(t *testing.T) {
	if got, err := ParseRelease("shop/web.v2"); err != nil || got != Release("shop", "web.v2") {
		t.Errorf("got %v, %v", got, err)
	}
	for _, text := range []string{"", "web", "/web", "shop/", "shop/Web", "shop/web/1", "team-*/web"} {
		if _, err := ParseRelease(text); err == nil {
			t.Errorf("%q was taken", text)
		}
	}
}
