package dump

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
)

const advice = "save it with kubectl's -o json or -o yaml"

var (
	errEmpty = errors.New("the file is empty; the command that wrote it may have failed")
	errTable = errors.New("this is kubectl's table output, which leaves out most fields; " + advice)
)

// mistakes are the files that people bring in place of objects, by how they start.
var mistakes = []struct {
	start *regexp.Regexp
	err   error
}{
	{regexp.MustCompile(`^(?:NAMESPACE|NAME|LAST SEEN|LASTSEEN)(?:\t+| +)[A-Z]{2}`), errTable},
	{regexp.MustCompile(`^Name: {2,}\S`), errors.New("this is the output of kubectl describe; use kubectl get, and " + advice)},
	{regexp.MustCompile(`^No resources found`), errors.New("this is kubectl's notice of an empty table; " + advice)},
	{
		regexp.MustCompile(`^(?:Error from server|error: |Warning: |Unable to connect|The connection to the server|[EWI]\d{4} \d\d:)`),
		errors.New("this is a message from kubectl, not an object; check that the command works, and save only its standard output"),
	},
	{regexp.MustCompile(`^PK\x03\x04`), errors.New("this is a zip archive; unpack it and give the folder")},
	{regexp.MustCompile(`\x00`), errors.New("this is binary data, or UTF-16 with no byte order mark; only gzip, tar, JSON and YAML are read")},
}

// kubernetesField tells a damaged file of objects from one about something else.
var kubernetesField = regexp.MustCompile(`"(?:apiVersion|kind|items)"|(?m:^(?:- )?(?:apiVersion|kind|items):)`)

// A file is the state of reading one text.
type file struct {
	*reader
	entry
	sections *sectionFilter
	text     *bufio.Reader
	// pending counts the bytes of JSON read since the last object ended.
	pending int64
	// scratch holds the object being read at each depth.
	scratch [MaxListDepth + 1][]byte
}

func (r *reader) file(e entry, text *bufio.Reader) error {
	f := &file{reader: r, entry: e, sections: &sectionFilter{in: text, found: r.log}}
	f.text = bufio.NewReaderSize(f.sections, bufferSize)
	found := r.found

	head := f.head()
	claimed := kubernetesField.Match(head)
	line, err := f.parse(head)
	if broken := f.sections.err; broken != nil && !errors.Is(broken, io.EOF) {
		// What the parser made of the stump is not the cause.
		return &fileError{file: e.name, line: f.sections.lines + 1, err: broken}
	}
	if r.found == found {
		if err == nil {
			line, err = 0, errEmpty
		}
		if e.optional && unrelated(err, claimed) {
			return nil
		}
	}
	if err != nil {
		return &fileError{file: e.name, line: line, err: err}
	}
	return nil
}

// unrelated says whether a file that gave nothing but err is about something
// other than Kubernetes objects.
func unrelated(err error, claimed bool) bool {
	if errors.Is(err, ErrLimit) || errors.Is(err, errTable) {
		return false
	}
	return !claimed || errors.Is(err, errNotObject)
}

// head skips empty lines and returns the start of the text without reading it.
func (f *file) head() []byte {
	for {
		head, _ := f.text.Peek(1024)
		rest := bytes.TrimLeft(head, "\r\n")
		if len(rest) == len(head) {
			return head
		}
		_, _ = f.text.Discard(len(head) - len(rest))
	}
}

// parse reads the whole text. The line is where it failed.
func (f *file) parse(head []byte) (line int, err error) {
	head = bytes.TrimLeft(head, " \t\r\n")
	if bytes.HasPrefix(head, []byte("{")) || bytes.HasPrefix(head, []byte("[")) {
		return f.readJSON()
	}
	for _, m := range mistakes {
		if m.start.Match(head) {
			return f.line(), m.err
		}
	}
	return f.readYAML()
}

// line is the number of the line that f.text gives next.
func (f *file) line() int {
	ahead, _ := f.text.Peek(f.text.Buffered())
	return f.sections.lines - bytes.Count(ahead, newline) + 1
}
