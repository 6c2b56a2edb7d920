package dump

import (
	"bytes"
	"fmt"
	"strings"
)

// A list is an object with items, while it is being read. kubectl sorts
// members by name, so its kind may be known only after its items.
type list struct {
	apiVersion, kind string
	ended            bool
	// held is the start of a JSON array of the items that wait for the kind.
	held []byte
	// streamed is set once an item has gone to the visitor.
	streamed       bool
	firstNamespace string
}

func mayBeList(kind string) bool {
	return kind == "" || strings.HasSuffix(kind, "List")
}

// undecided says whether l may still learn the type of its items.
func (l *list) undecided() bool {
	return l != nil && !l.ended && (l.kind == "" || l.apiVersion == "")
}

// itemKind is "" unless l is a typed list.
func (l *list) itemKind() string {
	if l == nil {
		return ""
	}
	return strings.TrimSuffix(l.kind, "List")
}

func (f *file) hold(l *list, item []byte) error {
	if int64(len(l.held)+len(item)) > f.limits.objectBytes {
		return tooLarge("a list whose kind comes after its items", f.limits.objectBytes)
	}
	separator := byte(',')
	if l.held == nil {
		separator = '['
	}
	l.held = append(append(l.held, separator), item...)
	return nil
}

// endList is endObject for an object that has items.
func (f *file) endList(l *list, h header, body []byte, s scope) error {
	l.apiVersion, l.kind, l.ended = h.apiVersion, h.kind, true
	held := []byte("[]")
	if l.held != nil {
		held = append(l.held, ']')
	}
	switch {
	case !mayBeList(h.kind) && l.streamed:
		return fmt.Errorf("the items that end here belong to a %.60q, which is not a kind of list", h.kind)
	case !mayBeList(h.kind):
		return f.endObject(h, append(appendName(body, []byte(`"items"`)), held...), s)
	case h.kind == "" && !h.hasAPIVersion && l.held != nil && !l.streamed:
		return errNotObject
	}
	if l.held != nil {
		if err := f.array(newDecoder(bytes.NewBuffer(held)), scope{list: l, depth: s.depth}); err != nil {
			return err
		}
	}

	f.found++
	if kind := l.itemKind(); kind != "" && f.visitor.List != nil {
		namespace := f.namespace
		if l.streamed && l.firstNamespace != namespace {
			namespace = "" // the folder's name was not a namespace's after all
		}
		f.visitor.List(l.apiVersion, kind, namespace)
	}
	return nil
}
