package dump

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var (
	errNotObject = errors.New("this is not a Kubernetes object; " + advice)
	errNoKind    = errors.New("an object or list that ends here has no kind: the file is cut short, or was filtered")
)

// A scope is what surrounds a value.
type scope struct {
	list    *list // whose item it is, if any
	depth   int
	deleted bool
}

// A header is what an object's own members say about its nature.
type header struct {
	apiVersion, kind       string
	hasAPIVersion, hasKind bool
	// eventVersion is set by a member that only an Event has.
	eventVersion string
	// watchType, watched and metadata are raw JSON.
	watchType, watched, metadata []byte
}

// value reads an object, a list, a watch event or an array of those.
func (f *file) value(dec *jsontext.Decoder, s scope) error {
	if s.depth > MaxListDepth {
		return fmt.Errorf("the nesting of lists is %w of %d levels", ErrLimit, MaxListDepth)
	}
	switch dec.PeekKind() {
	case '{':
		return f.object(dec, s, nil)
	case '[':
		return f.array(dec, s)
	}
	raw, err := dec.ReadValue()
	switch {
	case err != nil:
		return err
	case s.list.undecided():
		return f.hold(s.list, raw)
	case s.list != nil:
		return errors.New("an item of the list is not an object")
	}
	return errNotObject
}

func (f *file) array(dec *jsontext.Decoder, s scope) error {
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	if s.depth == 0 && dec.PeekKind() == ']' {
		f.found++ // an empty answer is not an empty file
	}
	s.depth++
	for dec.PeekKind() != ']' {
		if err := f.value(dec, s); err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
	return err
}

// object reads an object member by member, so that a list's items go to the
// visitor as they come and are never in memory together. own is the list
// that the object is already known to be, if any.
func (f *file) object(dec *jsontext.Decoder, s scope, own *list) error {
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	var h header
	body := append(f.scratch[s.depth][:0], '{')
	for dec.PeekKind() != '}' {
		name, err := dec.ReadValue()
		if err != nil {
			return err
		}
		start := len(body)
		body = appendName(body, name)
		name = body[len(body)-len(name)-1 : len(body)-1]

		if string(name) == `"items"` && mayBeList(h.kind) && (dec.PeekKind() == '[' || dec.PeekKind() == 'n') {
			body = body[:start]
			own = cmp.Or(own, &list{})
			own.apiVersion, own.kind = h.apiVersion, h.kind
			if err := f.items(dec, scope{list: own, depth: s.depth}); err != nil {
				return err
			}
			continue
		}
		value, err := dec.ReadValue()
		if err != nil {
			return err
		}
		if body = append(body, value...); int64(len(body)) > f.limits.objectBytes {
			return tooLarge("an object", f.limits.objectBytes)
		}
		h.note(name, body[len(body)-len(value):])
	}
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	f.scratch[s.depth], f.pending = body, 0

	if own == nil && strings.HasSuffix(h.kind, "List") && readMetadata(h.metadata).Name == "" {
		own = &list{} // empty, from a writer that omits what is empty
	}
	if own != nil {
		return f.endList(own, h, body, s)
	}
	return f.endObject(h, body, s)
}

func (f *file) items(dec *jsontext.Decoder, s scope) error {
	if dec.PeekKind() == 'n' {
		return dec.SkipValue()
	}
	return f.array(dec, s)
}

// appendName starts a member in an object that is still open.
func appendName(body, quoted []byte) []byte {
	if len(body) > 1 {
		body = append(body, ',')
	}
	return append(append(body, quoted...), ':')
}

func appendString(body []byte, quotedName, value string) []byte {
	// The value came from valid JSON, so it can be quoted.
	body, _ = jsontext.AppendQuote(appendName(body, []byte(quotedName)), value)
	return body
}

func (h *header) note(name, value []byte) {
	switch string(name) {
	case `"apiVersion"`:
		h.apiVersion, h.hasAPIVersion = unquote(value), true
	case `"kind"`:
		h.kind, h.hasKind = unquote(value), true
	case `"involvedObject"`:
		h.eventVersion = "v1"
	case `"regarding"`:
		h.eventVersion = "events.k8s.io/v1"
	case `"type"`:
		h.watchType = value
	case `"object"`:
		h.watched = value
	case `"metadata"`:
		h.metadata = value
	}
}

// unquote gives "" for a value that is not a string.
func unquote(value []byte) string {
	var buf [64]byte
	text, err := jsontext.AppendUnquote(buf[:0], value)
	if err != nil {
		return ""
	}
	return string(text)
}

type metadata struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

// readMetadata leaves it to the visitor to refuse metadata that is malformed.
func readMetadata(raw []byte) metadata {
	var m metadata
	_ = json.Unmarshal(raw, &m)
	return m
}

// endObject settles an object's kind and hands it over. The body lacks its
// closing brace.
func (f *file) endObject(h header, body []byte, s scope) error {
	if h.kind == "" && h.watched != nil {
		switch change := unquote(h.watchType); change {
		case "ADDED", "MODIFIED", "DELETED":
			return f.value(newDecoder(bytes.NewBuffer(h.watched)), scope{depth: s.depth + 1, deleted: change == "DELETED"})
		case "BOOKMARK", "ERROR": // about the watch, not about an object
			return nil
		}
	}

	o := Object{APIVersion: h.apiVersion, Kind: h.kind, File: f.name, Deleted: s.deleted}
	if kind := s.list.itemKind(); kind != "" && (o.Kind == "" || o.Kind == kind) {
		o.APIVersion, o.Kind = cmp.Or(o.APIVersion, s.list.apiVersion), kind
	}
	// Events are the one kind that comes in numbers too large to hold.
	if h.eventVersion != "" && (o.Kind == "" || o.Kind == "Event") {
		o.APIVersion, o.Kind = cmp.Or(o.APIVersion, h.eventVersion), "Event"
	}
	switch {
	case (o.Kind == "" || o.APIVersion == "") && s.list.undecided():
		return f.hold(s.list, append(body, '}'))
	case o.Kind == "" && (s.list != nil || h.hasAPIVersion || h.metadata != nil):
		return errNoKind
	case o.Kind == "":
		return errNotObject
	case o.Kind == "Table" && strings.HasPrefix(o.APIVersion, "meta.k8s.io/"):
		return errTable
	case o.Kind == "Status" && o.APIVersion == "v1":
		return statusError(append(body, '}'))
	}

	if !h.hasAPIVersion && o.APIVersion != "" {
		body = appendString(body, `"apiVersion"`, o.APIVersion)
	}
	if !h.hasKind {
		body = appendString(body, `"kind"`, o.Kind)
	}
	o.JSON = validUTF8(append(body, '}'))
	if s.list != nil && !s.list.streamed {
		s.list.streamed, s.list.firstNamespace = true, readMetadata(h.metadata).Namespace
	}
	f.found++
	if f.visitor.Object == nil {
		return nil
	}
	if err := f.visitor.Object(o); err != nil {
		return fmt.Errorf("in the object that ends here: %w", err)
	}
	return nil
}

func statusError(body []byte) error {
	var status struct {
		Message string `json:"message"`
	}
	_ = json.Unmarshal(body, &status) // without a message it is no less a refusal
	return fmt.Errorf("the API server sent a status in place of objects: %.300q", status.Message)
}
