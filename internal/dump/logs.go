package dump

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

type logSource struct {
	namespace, pod, container string
	previous                  bool
}

// A tail keeps the end of what is written to it.
type tail struct{ kept []byte }

func (t *tail) Write(p []byte) (int, error) {
	// More than LogTailBytes stays, so that String sees that there was more.
	if len(t.kept) > 4*LogTailBytes {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-2*LogTailBytes:]...)
	}
	t.kept = append(t.kept, p...)
	return len(p), nil
}

func (t *tail) String() string {
	text := strings.ReplaceAll(string(validUTF8(t.kept)), "\r\n", "\n")
	if len(text) <= LogTailBytes {
		return text
	}
	text = text[len(text)-LogTailBytes:]
	if _, whole, _ := strings.Cut(text, "\n"); whole != "" {
		text = whole
	}
	return strings.Clone(text)
}

// kubeletTimestamp starts each line of a log fetched with --timestamps, as
// must-gather's are.
var kubeletTimestamp = regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+(?:Z|[+-]\d\d:\d\d) `)

func (r *reader) logFile(e entry, text io.Reader) error {
	var t tail
	if _, err := io.Copy(&t, text); err != nil {
		return e.fail(err)
	}
	var log strings.Builder
	for line := range strings.Lines(t.String()) {
		log.WriteString(line[len(kubeletTimestamp.FindString(line)):])
	}
	// must-gather leaves an empty previous.log for a container that never restarted.
	if log.Len() > 0 || !e.log.previous {
		r.log(*e.log, log.String())
	}
	return nil
}

func (r *reader) log(s logSource, text string) {
	r.found++
	if r.visitor.Log != nil {
		r.visitor.Log(s.namespace, s.pod, s.container, s.previous, text)
	}
}

const (
	sectionStart = "==== START logs for container "
	// logUnavailable is what kubectl writes in place of a log that it could not get.
	logUnavailable = "Request log error: "
)

var sectionHeading = regexp.MustCompile(`^==== START (logs for container (\S+) of pod ([^/\s]+)/(\S+) ====)\s*$`)

// A sectionFilter takes the log sections out of the output of cluster-info
// dump, which leaves plain JSON or YAML. Empty lines stand in for a section, so
// that line numbers hold.
type sectionFilter struct {
	in    *bufio.Reader
	found func(logSource, string)

	lines   int // passed on so far
	blanks  int // still to pass on for the last section
	midLine bool
	err     error
}

func (s *sectionFilter) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.read(p)
		s.lines += bytes.Count(p[:n], newline)
	}
	return n, s.err
}

var newline = []byte("\n")

func (s *sectionFilter) read(p []byte) (int, error) {
	if s.blanks == 0 {
		head, err := s.in.Peek(len(sectionStart))
		if len(head) == 0 {
			return 0, explainCut(err)
		}
		if s.midLine || string(head) != sectionStart {
			return s.pass(p)
		}
		if err := s.section(); err != nil {
			return 0, err
		}
	}
	n := min(s.blanks, len(p))
	for i := range n {
		p[i] = '\n'
	}
	s.blanks -= n
	return n, nil
}

// pass copies text up to the next line that might start a section.
func (s *sectionFilter) pass(p []byte) (int, error) {
	text, _ := s.in.Peek(min(len(p), s.in.Buffered()))
	if i := bytes.Index(text, []byte("\n=")); i >= 0 {
		text = text[:i+1]
	}
	s.midLine = !bytes.HasSuffix(text, newline)
	return s.in.Discard(copy(p, text))
}

func (s *sectionFilter) section() error {
	heading, _ := s.in.ReadSlice('\n')
	m := sectionHeading.FindStringSubmatch(string(heading))
	if m == nil {
		return errors.New("the heading of a log is cut short or malformed")
	}
	source := logSource{container: m[2], namespace: m[3], pod: m[4]}
	// The end marker shares a line with a log that has no final newline.
	end := []byte("==== END " + m[1])

	var t tail
	for s.blanks = 1; ; {
		line, err := s.in.ReadSlice('\n')
		_, _ = t.Write(line)
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		s.blanks++
		last := bytes.TrimSuffix(bytes.TrimSuffix(t.kept, newline), []byte("\r"))
		if log, ok := bytes.CutSuffix(last, end); ok {
			t.kept = log
			break
		}
		if errors.Is(err, io.EOF) {
			err = errCut
		}
		if err != nil {
			return fmt.Errorf("the log of pod %s/%s has no end: %w", source.namespace, source.pod, explainCut(err))
		}
	}
	if !bytes.HasPrefix(t.kept, []byte(logUnavailable)) {
		s.found(source, t.String())
	}
	return nil
}
