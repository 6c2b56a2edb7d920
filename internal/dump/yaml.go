package dump

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/encoding/unicode"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var (
	documentMarker = regexp.MustCompile(`^(?:(?:---|\.\.\.)(?:\s+|$)|%.*)`) // or a directive
	topLevelKey    = regexp.MustCompile(`^\w+:`)
	itemsKey       = regexp.MustCompile(`^items:\s*(?:\s#.*\s*)?$`)
	itemDash       = regexp.MustCompile(`^-(?:\s|$)`)
)

// A yamlSplitter hands a List to the YAML parser one item at a time, because
// parsing takes some fifty times the text's size in memory. It also finds where
// documents end, since apimachinery's YAMLReader would buffer the whole List.
type yamlSplitter struct {
	*file
	document
	// line is the number of the last line added, or of the line with an error.
	line int
	// unread is the text that was taken from the input and, after an error, may not have been visited.
	unread []byte
}

type document struct {
	text     []byte // without the items that were already visited
	firstKey []byte
	list     *list // nil unless the document is a List

	splitting         bool // inside the items
	itemStart, indent int  // the current item's offset in text, and the column of its dash
}

// readYAML reads a sequence of YAML documents. The line is where it failed.
func (f *file) readYAML() (line int, err error) {
	y := &yamlSplitter{file: f, line: f.nextLine() - 1}
	in := bufio.NewReader(unicode.UTF8.NewDecoder().Reader(f.in))
	switch err = y.read(in); {
	case errors.Is(err, ErrLimit):
		f.kinds = nil // the rest is not seen, and may hold any
	case err != nil && f.member:
		f.scanKinds(io.MultiReader(bytes.NewReader(y.unread), in))
	}
	return y.line, err
}

var typeLine = regexp.MustCompile(`^(?:- |  )?(apiVersion|kind): ["']?([\w./-]+)`)

// scanKinds finds the types of the objects in YAML that cannot be parsed.
func (f *file) scanKinds(in io.Reader) {
	var apiVersion string
	lines := bufio.NewReader(in)
	for midLine := false; ; {
		line, more, err := lines.ReadLine()
		switch m := typeLine.FindSubmatch(line); {
		case err != nil:
			return
		case m == nil || midLine:
		case string(m[1]) == "apiVersion":
			apiVersion = string(m[2])
		default:
			f.saw(metav1.TypeMeta{APIVersion: apiVersion, Kind: string(m[2])})
			apiVersion = ""
		}
		midLine = more
	}
}

func (y *yamlSplitter) read(in *bufio.Reader) error {
	var line []byte
	for {
		part, err := in.ReadSlice('\n')
		if line = append(line, part...); int64(len(y.text)+len(line)) > y.limits.yamlBytes {
			return tooLarge("a YAML object", y.limits.yamlBytes)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case len(line) > 0:
			y.unread = y.text
			err = y.add(line)
		case errors.Is(err, io.EOF):
			y.unread = y.text
			return y.endDocument()
		}
		if err != nil {
			y.unread = append(y.unread, line...)
			return err
		}
		line = line[:0]
	}
}

// add visits the document or item that ends before line, and then buffers line.
func (y *yamlSplitter) add(line []byte) error {
	// Files joined with >> have no marker between them, but start with the same key.
	if marker := documentMarker.Find(line); marker != nil || y.firstKey != nil && bytes.HasPrefix(line, y.firstKey) {
		if err := y.endDocument(); err != nil {
			return err
		}
		line = line[len(marker):]
	}

	content := bytes.TrimLeft(line, " ")
	indent, dash := len(line)-len(content), itemDash.Match(content)
	switch content = bytes.TrimSpace(content); {
	case len(content) == 0 || content[0] == '#':
		if len(y.text) == 0 {
			line = nil
		}
	case len(y.text) == 0:
		y.firstKey, y.splitting, y.indent = bytes.Clone(topLevelKey.Find(line)), dash, indent
	case y.splitting && y.itemStart < 0:
		y.splitting, y.itemStart, y.indent = dash, len(y.text), indent
	case y.splitting && (indent == 0 || dash && indent == y.indent):
		if err := y.endItem(); err != nil {
			return err
		}
		y.splitting, y.indent = y.splitting && dash, indent
	}

	y.text = append(y.text, line...)
	y.line++
	if y.list == nil && itemsKey.Match(line) {
		return y.startItems()
	}
	return nil
}

// startItems starts splitting, unless the document so far has a kind that is not a list.
func (y *yamlSplitter) startItems() error {
	converted, hasAnchors, err := y.toJSON(y.text)
	if err != nil {
		return err
	}
	var meta metav1.TypeMeta
	if err := json.Unmarshal(converted, &meta); err != nil {
		return errNotObject
	}
	if mayBeList(meta.Kind) {
		y.list = &list{apiVersion: meta.APIVersion, kind: meta.Kind}
		y.splitting, y.itemStart = !hasAnchors, -1 // no item yet
	}
	return nil
}

func (y *yamlSplitter) endItem() error {
	converted, hasAnchors, err := y.toJSON(y.text[y.itemStart:])
	if err != nil || hasAnchors {
		y.splitting = false // later items may refer to an anchor, so the rest is parsed together
		return err
	}
	y.text = y.text[:y.itemStart]
	return y.array(decoderFor(converted), scope{list: y.list})
}

func (y *yamlSplitter) endDocument() error {
	if y.splitting && y.itemStart >= 0 {
		if err := y.endItem(); err != nil {
			return err
		}
	}
	doc := y.document
	y.document = document{}
	converted, _, err := y.toJSON(doc.text)
	switch {
	case err != nil || string(converted) == "null":
		return err
	case doc.list == nil:
		return y.value(decoderFor(converted), scope{})
	}
	if err := y.object(decoderFor(converted), scope{}, doc.list); err != nil || doc.list.kind != "" {
		return err
	}
	return errNoKind // YAML cut between two lines still parses, but kubectl writes the kind last
}
