package dump

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	bufferSize = 64 << 10

	gzipMagic      = "\x1f\x8b"
	tarMagicOffset = 257
	tarMagic       = "ustar"
)

var errCut = errors.New("the file is cut short")

// unpack takes off the gzip and tar layers, and reads what is inside.
func (r *reader) unpack(e entry, in io.Reader, layers int) error {
	if layers > MaxLayers {
		return e.fail(fmt.Errorf("the nesting of archives is %w of %d layers", ErrLimit, MaxLayers))
	}
	buffered := bufio.NewReader(in)
	head, err := buffered.Peek(512)
	if err != nil && !errors.Is(err, io.EOF) {
		return e.fail(err)
	}
	switch {
	case bytes.HasPrefix(head, []byte(gzipMagic)):
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return e.fail(err)
		}
		return r.unpack(e, r.meter(unzipped, &r.usage.expanded), layers+1)
	case isTar(head):
		return r.archive(e, buffered, layers+1)
	}
	decoded := transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
	text := bufio.NewReaderSize(r.meter(decoded, &r.usage.text), bufferSize)
	if e.log != nil {
		return r.logFile(e, text)
	}
	return r.file(e, text)
}

// validUTF8 replaces what a legacy code page left in the text. Doing so as the
// file is decoded would add half to the time of a read.
func validUTF8(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	return bytes.ToValidUTF8(text, []byte("\ufffd"))
}

func isTar(head []byte) bool {
	// Text may hold the magic word too, but holds no NUL.
	return len(head) > tarMagicOffset && bytes.HasPrefix(head[tarMagicOffset:], []byte(tarMagic)) && bytes.IndexByte(head, 0) >= 0
}

// archive reads a tar archive as it would the folder. Nothing is extracted,
// and links are not followed.
func (r *reader) archive(e entry, in io.Reader, layers int) error {
	found := r.found
	files := tar.NewReader(in)
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return e.fail(err)
		}
		r.usage.files++
		if err := r.checkUsage(); err != nil {
			return e.fail(err)
		}
		inner := path.Clean(header.Name)
		member, ok := r.classify(e.name+"/"+inner, inner)
		if !ok || header.Typeflag != tar.TypeReg {
			continue
		}
		if err := r.unpack(member, files, layers); err != nil {
			return err
		}
	}
	// gzip's checksum comes after the archive's end.
	if _, err := io.Copy(io.Discard, in); err != nil {
		return e.fail(err)
	}
	if r.found == found && !e.optional {
		return e.fail(errNothingInside)
	}
	return nil
}

// explainCut gives the parsers' word for a cut file a plainer one.
func explainCut(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errCut
	}
	return err
}
