package dump

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A list is an object with items, while it is being read. kubectl sorts
// members by name, so its kind may be known only after its items.
type list struct {
	apiVersion, kind string
	ended            bool
	// buffered is an unclosed JSON array of the items that need the list's kind.
	buffered []byte
	// streamed is set once an item has gone to the visitor.
	streamed       bool
	firstNamespace string
}

func mayBeList(kind string) bool {
	return kind == "" || strings.HasSuffix(kind, "List")
}

// typeUnknown reports whether l's kind or apiVersion may still follow its items.
func (l *list) typeUnknown() bool {
	return l != nil && !l.ended && (l.kind == "" || l.apiVersion == "")
}

// itemKind is "" unless l is a typed list.
func (l *list) itemKind() string {
	if l == nil {
		return ""
	}
	return strings.TrimSuffix(l.kind, "List")
}

func (f *file) bufferItem(l *list, item []byte) error {
	if int64(len(l.buffered)+len(item)) > f.limits.objectBytes {
		return tooLarge("a list whose kind comes after its items", f.limits.objectBytes)
	}
	separator := byte(',')
	if l.buffered == nil {
		separator = '['
	}
	l.buffered = append(append(l.buffered, separator), item...)
	return nil
}

// endList is endObject for an object that has items.
func (f *file) endList(l *list, h header, body []byte, s scope) error {
	l.apiVersion, l.kind, l.ended = h.apiVersion, h.kind, true
	held := []byte("[]")
	if l.buffered != nil {
		held = append(l.buffered, ']')
	}
	switch {
	case !mayBeList(h.kind) && l.streamed:
		return fmt.Errorf("the items that end here belong to a %.60q, which is not a kind of list", h.kind)
	case !mayBeList(h.kind):
		return f.endObject(h, append(appendName(body, []byte(`"items"`)), held...), s)
	}
	before := f.objects
	if l.buffered != nil {
		if err := f.array(decoderFor(held), scope{list: l, depth: s.depth}); err != nil {
			return err
		}
	}

	items := metav1.TypeMeta{APIVersion: l.apiVersion, Kind: l.itemKind()}
	if l.kind == "" && !h.hasAPIVersion {
		items = cmp.Or(typeOfLink(shapeOf(append(body, '}')).Metadata.SelfLink), f.listed())
		if f.member && f.objects == before && !l.streamed && (l.buffered != nil || items.Kind == "") {
			f.foreign = true
			return nil
		}
	}
	namespace := f.namespace
	if l.streamed && l.firstNamespace != namespace {
		namespace = "" // the folder is not named after the items' namespace
	}
	f.visitList(items, namespace)
	return nil
}

// listed is the type of the list that a tool keeps at the file's path, if any.
func (f *file) listed() metav1.TypeMeta {
	if f.list {
		return f.holds
	}
	return metav1.TypeMeta{}
}

// endBareList is endList for an empty list that is not an object.
func (f *file) endBareList() {
	if f.member && !f.list {
		f.foreign = true
		return
	}
	f.visitList(f.listed(), f.namespace)
}

func (f *file) visitList(items metav1.TypeMeta, namespace string) {
	f.countObject()
	if items.Kind != "" && f.visitor.List != nil {
		f.visitor.List(items.APIVersion, items.Kind, namespace)
	}
}
