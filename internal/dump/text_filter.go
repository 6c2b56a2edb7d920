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

const (
	sectionStart = "==== START logs for "
	// logUnavailable is what kubectl writes in place of a log that it could not get.
	logUnavailable = "Request log error: "
	// maxAside bounds a line that may be taken for an aside.
	maxAside = 2 << 10
)

var (
	newline = []byte("\n")

	// Before 1.9, a heading names no container.
	sectionHeading = regexp.MustCompile(`^==== START (logs for (?:container (\S+) of pod )?([^/\s]+)/(\S+) ====)\s*$`)
	// afterSection is a line of what follows a log in a dump.
	afterSection = regexp.MustCompile(`^(?:` + sectionStart + `|(?:    "kind": "|kind: )\w+List\b)`)

	// A message is what kubectl says beside output that is whole.
	message = regexp.MustCompile(`^(?:Warning: |[EWI]\d{4} \d\d:\d\d:|Cluster info dumped to |Flag --\S+ has been deprecated)`)
	// A prompt comes with output that was copied from a terminal, and a fence with output that was copied from an issue.
	prompt = regexp.MustCompile(strings.Join([]string{
		`(?:^|\s)(?:\S*kubectl(?:\.exe)?|oc|k)\s(?:.*\s)?(?:get|cluster-info)\s`,
		`^(?:\(\S+\) )?(?:\[?[\w.-]+@[\w.-]+[^$#%]*[$#%]|[$❯]|PS \S.*>)(?:\s|$)`,
		"^```\\w*\\s*$",
	}, "|"))
	// kubectl colours a warning on a terminal, and a shell its prompt.
	colour = regexp.MustCompile("\x1b\\[[0-9;]*m")
	// content starts a line of JSON or YAML, whatever the rest of it says.
	content = regexp.MustCompile(`^(?:[a-z]\w*:\s|\[\s*[\[\]{"])`)
)

// mayBePrompt spares most lines the pattern, which takes microseconds.
func mayBePrompt(line []byte) bool {
	return bytes.ContainsAny(line, "@$❯>`") || bytes.Contains(line, []byte("get")) || bytes.Contains(line, []byte("cluster-info"))
}

// A textFilter leaves plain JSON or YAML of what a terminal shows. It takes out
// the logs of cluster-info dump, and asides: messages, prompts and fences. It puts
// as many empty lines in their place, so that line numbers in errors stay right.
type textFilter struct {
	in    *bufio.Reader
	visit func(logSource, string)

	lines   int // returned so far
	blanks  int // still to return for what was taken out
	midLine bool
	err     error

	hasLogs, hasMessages bool
	// cut is set if the text ends in a log or its heading.
	cut bool
}

func (f *textFilter) Read(p []byte) (n int, err error) {
	if f.err == nil {
		n, f.err = f.read(p)
		f.lines += bytes.Count(p[:n], newline)
	}
	return n, f.err
}

// plain is true of the first byte of nearly every line of JSON and YAML, and of none that is taken out.
func plain(c byte) bool {
	return c == ' ' || c == '{' || c == '}' || c == '-' || c == '"' || c == '\t' || c == '\n' || c == '\r'
}

func (f *textFilter) read(p []byte) (int, error) {
	if f.blanks > 0 {
		n := copy(p, bytes.Repeat(newline, min(f.blanks, len(p))))
		f.blanks -= n
		return n, nil
	}
	head, err := f.in.Peek(1)
	if len(head) == 0 {
		return 0, explainEOF(err)
	}
	if !f.midLine && !plain(head[0]) {
		if err := f.takeOut(); err != nil {
			return 0, err
		}
		if f.blanks > 0 {
			return f.read(p)
		}
	}
	// Copy up to the next line that might have to be taken out.
	text, _ := f.in.Peek(min(len(p), f.in.Buffered()))
	for end := 0; ; {
		i := bytes.IndexByte(text[end:], '\n')
		if end += i + 1; i < 0 || end == len(text) {
			break
		}
		if !plain(text[end]) {
			text = text[:end]
			break
		}
	}
	f.midLine = !bytes.HasSuffix(text, newline)
	return f.in.Discard(copy(p, text))
}

// takeOut consumes the log or the aside that starts here, if one does.
func (f *textFilter) takeOut() error {
	line, err := f.in.Peek(maxAside)
	i := bytes.IndexByte(line, '\n')
	if i >= 0 {
		line = line[:i+1]
	}
	shown := line
	if bytes.IndexByte(line, '\x1b') >= 0 {
		shown = colour.ReplaceAll(line, nil)
	}
	switch last := i < 0 && errors.Is(err, io.EOF); {
	case last && f.hasLogs && strings.HasPrefix(sectionStart, string(line)), last && bytes.HasPrefix(line, []byte(sectionStart)):
		f.cut = true
	case bytes.HasPrefix(line, []byte(sectionStart)):
		return f.readSection()
	case i < 0 && !last:
		return nil
	case message.Match(shown):
		f.hasMessages = true
	case !mayBePrompt(shown) || content.Match(line) || !prompt.Match(shown):
		return nil
	}
	f.blanks = 1
	_, err = f.in.Discard(len(line))
	return err
}

func (f *textFilter) readSection() error {
	f.hasLogs = true
	heading, _ := f.in.ReadSlice('\n')
	m := sectionHeading.FindStringSubmatch(string(heading))
	if m == nil {
		return errors.New("the heading of a log is malformed")
	}
	source := logSource{container: m[2], namespace: m[3], pod: m[4]}
	// The end marker shares a line with a log that has no final newline.
	end := []byte("==== END " + m[1])

	var t tail
	var overrun bool
	for f.blanks = 1; ; {
		line, err := f.in.ReadSlice('\n')
		_, _ = t.Write(line)
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		f.blanks++
		padding := len(line) - len(bytes.TrimRight(line, " \t\r\n"))
		if log, ok := bytes.CutSuffix(t.kept[:len(t.kept)-padding], end); ok {
			t.kept = log
			break
		}
		overrun = overrun || afterSection.Match(line)
		if errors.Is(err, io.EOF) && !overrun {
			// The dump is cut in this log, and each object before it is whole.
			t.kept, f.cut = t.kept[:bytes.LastIndexByte(t.kept, '\n')+1], true
			break
		}
		if errors.Is(err, io.EOF) {
			err = errors.New("the rest of the dump would be lost in it")
		}
		if err != nil {
			return fmt.Errorf("the log of pod %s/%s has no end: %w", source.namespace, source.pod, explainEOF(err))
		}
	}
	if !bytes.HasPrefix(t.kept, []byte(logUnavailable)) && source.container != "" {
		f.visit(source, t.String())
	}
	return nil
}
