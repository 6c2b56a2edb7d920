package dump

import (
	"bufio"
	"io"
	"path/filepath"
	"strings"
	"time"
)

type logSource struct {
	namespace, pod, container string
	previous                  bool
}

// A tail keeps the end of what is written to it.
type tail struct{ kept []byte }

func (t *tail) Write(p []byte) (int, error) {
	// Keep more than LogTailBytes, so that String knows to drop the partial first line.
	if len(t.kept) > 4*LogTailBytes {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-2*LogTailBytes:]...)
	}
	t.kept = append(t.kept, p...)
	return len(p), nil
}

func (t *tail) String() string {
	text := strings.ReplaceAll(strings.ToValidUTF8(string(t.kept), "\ufffd"), "\r\n", "\n")
	if len(text) <= LogTailBytes {
		return text
	}
	text = text[len(text)-LogTailBytes:]
	if _, whole, _ := strings.Cut(text, "\n"); whole != "" {
		text = whole
	}
	return strings.Clone(text)
}

func (r *reader) readLog(e entry, text io.Reader) error {
	var t tail
	if _, err := io.Copy(&t, text); err != nil {
		return e.fail(err)
	}
	// must-gather leaves an empty previous.log for a container that never restarted.
	if len(t.kept) > 0 || !e.log.previous {
		r.visitLog(*e.log, t.String())
	}
	return nil
}

// readStart looks for the time at which a must-gather began, which is the first line of a file of its own.
func (r *reader) readStart(e entry, text *bufio.Reader) {
	if r.visitor.Started == nil || !mustGatherStart.MatchString(filepath.ToSlash(e.name)) {
		return
	}
	head, _ := text.Peek(64)
	if fields := strings.Fields(string(head)); len(fields) >= 3 {
		if start, err := time.Parse("2006-01-02 15:04:05 -0700", strings.Join(fields[:3], " ")); err == nil {
			r.visitor.Started(start)
		}
	}
}

func (r *reader) visitLog(s logSource, text string) {
	r.found++
	if r.visitor.Log != nil {
		r.visitor.Log(s.namespace, s.pod, s.container, s.previous, text)
	}
}
