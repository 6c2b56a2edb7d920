package dump

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// A piece is YAML that parses by itself: some lines of a file, not always adjacent.
type piece struct {
	text []byte
	// numbers has each line's number in the file.
	numbers []int
	// end is the number of the last line ever added.
	end int
}

func (p *piece) add(line []byte, number int) {
	p.text, p.numbers, p.end = append(p.text, line...), append(p.numbers, number), number
}

func (p *piece) join(other piece) {
	p.text, p.numbers, p.end = append(p.text, other.text...), append(p.numbers, other.numbers...), other.end
}

func (p *piece) reset() { p.text, p.numbers = p.text[:0], p.numbers[:0] }

// convert gives a piece as JSON, by kubectl's rules, and says whether it
// defines an anchor.
func (y *yamlReader) convert(p piece) (converted []byte, anchored bool, err error) {
	if !plain(p.text) {
		root, err := parseOne(p.text)
		if err != nil {
			return nil, false, y.malformed(p, err)
		}
		e := expansion{limit: y.limits.yamlBytes, anchors: map[*yamlv3.Node]int64{}}
		if e.size(root) > e.limit {
			y.failed = p.numbers[0]
			return nil, false, tooLarge("a YAML object, with its aliases expanded,", e.limit)
		}
		anchored = len(e.anchors) > 0
	}
	converted, err = yaml.YAMLToJSONStrict(p.text)
	if err != nil {
		return nil, false, y.malformed(p, err)
	}
	return converted, anchored, nil
}

var blockStart = regexp.MustCompile(`^(?:\w+:| *-)\s`)

// plain is true of text that can have neither an anchor nor anything after its
// first value, which the converter would drop in silence.
func plain(text []byte) bool {
	return blockStart.Match(text) && !bytes.ContainsAny(text, "&\u0085\u2028\u2029") &&
		bytes.Count(text, []byte("\r")) == bytes.Count(text, []byte("\r\n"))
}

func parseOne(text []byte) (*yamlv3.Node, error) {
	var root, next yamlv3.Node
	dec := yamlv3.NewDecoder(bytes.NewReader(text))
	err := dec.Decode(&root)
	if err == nil {
		err = dec.Decode(&next)
	}
	if err == nil {
		return nil, errors.New("a document does not start on a line of its own")
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return &root, nil
}

// An expansion measures a tree as if its aliases were written out. The
// parser's own guard counts nodes, and so misses many aliases of a long string.
type expansion struct {
	limit   int64
	anchors map[*yamlv3.Node]int64
}

// size saturates just above the limit.
func (e expansion) size(n *yamlv3.Node) int64 {
	if n.Kind == yamlv3.AliasNode {
		return e.anchors[n.Alias]
	}
	if n.Anchor != "" {
		e.anchors[n] = e.limit + 1 // what an alias inside its own anchor comes to
	}
	size := int64(len(n.Value)) + 1
	for _, child := range n.Content {
		size = min(size+e.size(child), e.limit+1)
	}
	if n.Anchor != "" {
		e.anchors[n] = size
	}
	return size
}

var yamlError = regexp.MustCompile(`^(?:yaml: )?(?:unmarshal errors:\s+)?(?:line (\d+): )?(.*)`)

// malformed moves a parser's error from the piece's lines to the file's.
func (y *yamlReader) malformed(p piece, err error) error {
	m := yamlError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(m[1]) // none means the first
	y.failed = p.numbers[min(max(line, 1), len(p.numbers))-1]
	switch cause := m[2]; {
	case strings.Contains(cause, "exceeded max depth"):
		return errTooDeep
	case strings.Contains(cause, "excessive aliasing"):
		return fmt.Errorf("the share of YAML aliases is %w", ErrLimit)
	case strings.Contains(cause, "unexpected end of stream"):
		return errCut
	case p.end == y.number && !bytes.HasSuffix(p.text, newline):
		return fmt.Errorf("malformed YAML, perhaps cut short: %.200s", cause)
	default:
		return fmt.Errorf("malformed YAML: %.200s", cause)
	}
}
