package timeline

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/dump"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/snapshot"
)

// ErrNoEvents is for input that holds other objects, but neither events nor a
// list of them, and so was not saved for this.
var ErrNoEvents = errors.New("the input holds no events; save them with kubectl get events --all-namespaces -o json")

// A History is the stalls that some events show.
type History struct {
	Stalls []Stall
	// NoEvents is set if there was not one event, so that nothing is known of stalls.
	NoEvents bool
	// Unread are the files of a folder or an archive that are damaged, and were not seen to hold events.
	Unread []string
}

// FromPath finds the stalls in a file, a folder, or stdin if path is "-", in
// any form that package dump reads.
func FromPath(path string, stdin io.Reader) (History, error) {
	return readHistory(func(v dump.Visitor) error { return dump.ReadPath(path, stdin, v) })
}

// FromReader finds the stalls in one file's content. The name is for errors.
func FromReader(name string, r io.Reader) (History, error) {
	return readHistory(func(v dump.Visitor) error { return dump.Read(name, r, v) })
}

// addSnapshot adds the events inside a snapshot file, and reports whether it
// looked for any.
func addSnapshot(b *Builder, o dump.Object) (bool, error) {
	s, err := snapshot.Decode(o.APIVersion, o.JSON)
	if err != nil {
		return false, err
	}
	for _, event := range s.Objects(input.Events.Kind, "") {
		b.Add(event.(*corev1.Event))
	}
	return s.Listed(input.Events.Kind), nil
}

func readHistory(read func(dump.Visitor) error) (History, error) {
	var (
		b              Builder
		h              = History{NoEvents: true}
		events, others bool
	)
	note := func(apiVersion, kind string) bool {
		is := model.IsEvent(apiVersion, kind)
		events, others = events || is, others || !is
		return is
	}
	err := read(dump.Visitor{
		List: func(apiVersion, kind, _ string) { note(apiVersion, kind) },
		Damage: func(d dump.Damage) error {
			switch {
			case d.NoObjectLost:
			case slices.ContainsFunc(d.Kinds, func(t metav1.TypeMeta) bool {
				return t.Kind == input.Events.Kind.Kind || snapshot.IsFile(t.APIVersion, t.Kind)
			}):
				return d.Err
			default:
				h.Unread = append(h.Unread, d.File)
			}
			return nil
		},
		Object: func(o dump.Object) error {
			if snapshot.IsFile(o.APIVersion, o.Kind) {
				// A snapshot keeps only warnings, so one that has none does not show that there were no events.
				listed, err := addSnapshot(&b, o)
				events, others, h.NoEvents = events || listed, true, false
				return err
			}
			if !note(o.APIVersion, o.Kind) {
				return nil
			}
			if h.NoEvents = false; !mayBeFailure(o.JSON) {
				return nil
			}
			e, err := model.DecodeEvent(o.JSON)
			if err != nil {
				return err
			}
			if first, _, _ := model.Span(e); first.IsZero() && isFailure(e) {
				return fmt.Errorf("event %q has no time", e.Name)
			}
			b.Add(e)
			return nil
		},
	})
	switch {
	case err != nil:
		return History{}, err
	case others && !events:
		return History{}, ErrNoEvents
	}
	h.Stalls = b.Stalls()
	return h, nil
}

// mayBeFailure spares most events the cost of decoding. Its reason is in the
// text as it is, unless a letter, U+0041 to U+007A, is escaped.
func mayBeFailure(event []byte) bool {
	if bytes.Contains(event, []byte(failedCreate+`"`)) {
		return true
	}
	for {
		_, rest, ok := bytes.Cut(event, []byte(`\u00`))
		if !ok || len(rest) == 0 {
			return false
		}
		if '4' <= rest[0] && rest[0] <= '7' {
			return true
		}
		event = rest
	}
}
