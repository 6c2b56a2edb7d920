package dump

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"

	"github.com/go-json-experiment/json"
)

// A yamlReader cuts YAML into documents, and a list into items, by indentation
// alone. A YAML parser builds a tree of some fifty times the size of its text,
// so it gets one piece at a time.
type yamlReader struct {
	*file
	document
	number int // of the current line
	failed int // the line of an error, where it is not the current one
}

type document struct {
	// rest is the document without the items that were read by themselves.
	rest piece
	// firstKey is the first line up to its colon, if it is a key of the top level.
	firstKey []byte
	begun    bool

	// splitting is set inside a sequence whose items are read one by one.
	splitting bool
	item      piece
	indent    int   // of the items' dashes
	list      *list // nil for a bare sequence
}

var (
	topLevelKey = regexp.MustCompile(`^\w+:`)
	itemsKey    = regexp.MustCompile(`^items:\s*(?:\s#.*\s*)?$`)
)

// readYAML reads a sequence of YAML documents. The line is where it failed.
func (f *file) readYAML() (line int, err error) {
	y := &yamlReader{file: f, number: f.line() - 1}
	if err = y.read(); y.failed == 0 {
		y.failed = y.number
	}
	return y.failed, err
}

func (y *yamlReader) read() error {
	var line []byte
	for {
		part, err := y.text.ReadSlice('\n')
		line = append(line, part...)
		if int64(len(line)+len(y.item.text)+len(y.rest.text)) > y.limits.yamlBytes {
			return tooLarge("a YAML object", y.limits.yamlBytes)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if len(line) > 0 {
			y.number++
			if err := y.take(validUTF8(line)); err != nil {
				return err
			}
			line = line[:0]
		}
		if errors.Is(err, io.EOF) {
			return y.endDocument()
		}
		if err != nil {
			return err
		}
	}
}

func (y *yamlReader) take(line []byte) error {
	content := bytes.TrimLeft(line, " ")
	indent := len(line) - len(content)
	if content = bytes.TrimSpace(content); len(content) == 0 || content[0] == '#' {
		if len(y.item.text) > 0 {
			y.item.add(line, y.number)
		} else if y.begun && !y.splitting {
			y.rest.add(line, y.number)
		}
		return nil
	}

	// Files joined by >> have no marker between them, but start with the same key.
	joined := y.firstKey != nil && bytes.HasPrefix(line, y.firstKey)
	marker := startsWithToken(line, "---") || startsWithToken(line, "...")
	if joined || marker {
		if err := y.endDocument(); err != nil {
			return err
		}
		if marker {
			return y.take(bytes.TrimLeft(line[len("---"):], " \t"))
		}
	}

	dash := startsWithToken(content, "-")
	if !y.begun {
		if line[0] == '%' {
			return nil // a directive
		}
		y.begun, y.splitting, y.firstKey = true, dash, bytes.Clone(topLevelKey.Find(line))
	}
	if y.splitting {
		if len(y.item.text) > 0 && indent > y.indent {
			y.item.add(line, y.number)
			return nil
		}
		first := len(y.item.text) == 0
		if err := y.endItem(); err != nil {
			return err
		}
		if y.splitting = y.splitting && dash && (first || indent == y.indent); y.splitting {
			y.indent = indent
			y.item.add(line, y.number)
			return nil
		}
	}
	y.rest.add(line, y.number)
	if y.list == nil && bytes.HasPrefix(line, []byte("items:")) && itemsKey.Match(line) {
		return y.beginItems()
	}
	return nil
}

func startsWithToken(line []byte, token string) bool {
	rest, ok := bytes.CutPrefix(line, []byte(token))
	return ok && (len(rest) == 0 || rest[0] == ' ' || rest[0] == '\t' || rest[0] == '\r' || rest[0] == '\n')
}

// beginItems decides, from what came before them, whether the items can be
// read one by one.
func (y *yamlReader) beginItems() error {
	converted, anchored, err := y.convert(y.rest)
	if err != nil {
		return err
	}
	var before struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
	}
	if err := json.Unmarshal(converted, &before); err != nil {
		return errNotObject
	}
	if mayBeList(before.Kind) {
		y.list, y.splitting = &list{apiVersion: before.APIVersion, kind: before.Kind}, !anchored
	}
	return nil
}

func (y *yamlReader) endItem() error {
	if len(y.item.text) == 0 {
		return nil
	}
	defer y.item.reset()
	converted, anchored, err := y.convert(y.item)
	if err != nil {
		return err
	}
	if anchored {
		// Later items may refer to this one, so they must be parsed with it.
		y.splitting = false
		y.rest.join(y.item)
		return nil
	}
	return y.at(y.item, y.array(newDecoder(bytes.NewBuffer(converted)), scope{list: y.list}))
}

func (y *yamlReader) endDocument() error {
	if err := y.endItem(); err != nil {
		return err
	}
	d := y.document
	y.document = document{}
	if len(d.rest.text) == 0 {
		return nil
	}
	converted, _, err := y.convert(d.rest)
	if err != nil || string(converted) == "null" {
		return err
	}
	dec := newDecoder(bytes.NewBuffer(converted))
	if d.list == nil {
		return y.at(d.rest, y.value(dec, scope{}))
	}
	err = y.object(dec, scope{}, d.list)
	if err == nil && d.list.kind == "" {
		// YAML cut between two lines still parses, but kubectl writes the kind last.
		err = errNoKind
	}
	if err != nil {
		y.failed = max(d.rest.end, d.item.end)
	}
	return err
}

// at places an error at the end of a piece.
func (y *yamlReader) at(p piece, err error) error {
	if err != nil {
		y.failed = p.end
	}
	return err
}
