package dump

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// newDecoder leaves duplicate names to whoever decodes the object: looking for
// them slows the scan. Invalid UTF-8 is replaced later.
func newDecoder(in io.Reader) *jsontext.Decoder {
	return jsontext.NewDecoder(in, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// readJSON reads a sequence of JSON values. The line is where it failed.
func (f *file) readJSON() (line int, err error) {
	dec := newDecoder(objectLimiter{f})
	for err == nil {
		if dec.PeekKind() == 0 {
			if _, err = dec.ReadToken(); errors.Is(err, io.EOF) {
				return 0, nil
			}
			break
		}
		err = f.value(dec, scope{})
	}

	unread := dec.UnreadBuffer()
	// An error of the visitor's may wrap a syntax error about other bytes.
	if syntax, ok := err.(*jsontext.SyntacticError); ok { //nolint:errorlint // see above
		unread = unread[min(max(syntax.ByteOffset-dec.InputOffset(), 0), int64(len(unread))):]
		err = explainSyntax(syntax)
	}
	if f.pending > f.limits.objectBytes {
		err = tooLarge("an object", f.limits.objectBytes)
	}
	return f.line() - bytes.Count(unread, newline), err
}

// explainSyntax gives the byte too, since compact JSON is one long line.
func explainSyntax(e *jsontext.SyntacticError) error {
	switch {
	case errors.Is(e.Err, io.ErrUnexpectedEOF):
		return fmt.Errorf("byte %d: %w", e.ByteOffset, errCut)
	case strings.Contains(e.Err.Error(), "exceeded max depth"):
		return errTooDeep
	}
	return fmt.Errorf("byte %d: malformed JSON: %w", e.ByteOffset, e.Err)
}

// An objectLimiter stops the decoder from buffering an endless value.
type objectLimiter struct{ *file }

func (l objectLimiter) Read(p []byte) (int, error) {
	if l.pending > l.limits.objectBytes {
		return 0, ErrLimit
	}
	n, err := l.text.Read(p[:min(len(p), bufferSize)])
	l.pending += int64(n)
	return n, err
}
