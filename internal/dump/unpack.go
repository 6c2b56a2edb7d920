package dump

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/mholt/archives"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const bufferSize = 64 << 10

var errTruncated = errors.New("the file is cut short")

// formats are those that have a signature and can be read in bounded memory.
// archives.Identify would also take some text for zlib or Brotli.
var formats = []archives.Format{
	archives.Gz{}, archives.Xz{}, archives.Bz2{}, archives.Zip{}, archives.Tar{},
	archives.Zstd{DecoderOptions: []zstd.DOption{zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128 << 20)}},
}

// unpack removes the layers of compression and archives, and reads what is
// inside. stored is the same bytes as in, if they are a file on disk.
func (r *reader) unpack(e entry, in io.Reader, stored *io.SectionReader) error {
	if e.layers > MaxLayers {
		return e.fail(fmt.Errorf("the nesting of archives is %w of %d layers", ErrLimit, MaxLayers))
	}
	buffered := bufio.NewReader(in)
	// A failed read comes again, after the bytes that tell what the file is.
	head, _ := buffered.Peek(buffered.Size())
	var format archives.Format
	if i := slices.IndexFunc(formats, func(f archives.Format) bool {
		match, _ := f.Match(context.Background(), "", bytes.NewReader(head))
		return match.ByStream
	}); i >= 0 {
		format = formats[i]
		e.layers++
	}
	switch format := format.(type) {
	case archives.Zip:
		return r.readZip(e, format, buffered, stored)
	case archives.Tar:
		return r.readArchive(e, format, buffered)
	case archives.Decompressor:
		expanded, err := format.OpenReader(buffered)
		if err != nil {
			return e.failUnseen(err)
		}
		defer expanded.Close()
		return r.unpack(e, r.count(expanded, &r.usage.expanded), nil)
	}
	decoded := transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
	text := bufio.NewReaderSize(r.count(decoded, &r.usage.text), bufferSize)
	if e.log != nil {
		return r.readLog(e, text)
	}
	r.readStart(e, text)
	return r.readFile(e, text)
}

// readZip needs the whole archive at hand, since its index is at the end.
func (r *reader) readZip(e entry, format archives.Zip, in io.Reader, stored *io.SectionReader) error {
	if stored != nil {
		r.usage.stored += stored.Size()
		return r.readArchive(e, format, stored)
	}
	data, err := io.ReadAll(io.LimitReader(in, r.limits.objectBytes+1))
	if int64(len(data)) > r.limits.objectBytes {
		err = tooLarge("a zip archive that is not a file of its own", r.limits.objectBytes)
	}
	if err != nil {
		return e.fail(err)
	}
	return r.readArchive(e, format, bytes.NewReader(data))
}

// readArchive reads an archive like a folder, in one pass: as a file system, a
// compressed tar is expanded anew for each file. Nothing is written to disk,
// and links are not followed.
func (r *reader) readArchive(e entry, format archives.Extractor, in io.Reader) error {
	found, files := r.found, r.usage.files
	_, isTar := format.(archives.Tar)
	var ended error // as it is, without the library's wording around it
	err := format.Extract(context.Background(), in, func(_ context.Context, info archives.FileInfo) error {
		ended = r.readMember(e, info, isTar)
		return ended
	})
	if err == nil && isTar {
		_, err = io.Copy(io.Discard, in) // a compression's checksum comes after the archive's end
	}
	switch {
	case ended != nil:
		return ended
	case err != nil:
		failure := e.fail(fmt.Errorf("the archive is damaged or incomplete: %w", explainEOF(err)))
		if errors.Is(err, ErrLimit) {
			failure.err = err
		}
		failure.noObjectLost = r.usage.files > files && r.found == found // it was seen to be about something else
		return failure
	case r.found == found && !e.member:
		return cmp.Or[error](r.firstDamage, e.fail(errNoObjects))
	}
	return nil
}

func (r *reader) readMember(archive entry, info archives.FileInfo, inTar bool) error {
	r.usage.files++
	if err := r.checkUsage(); err != nil {
		return archive.fail(err)
	}
	// Older PowerShell writes zip archives with backslashes.
	inner := path.Clean(strings.ReplaceAll(info.NameInArchive, `\`, "/"))
	e := newMember(archive.name+"/"+inner, inner)
	if !info.Mode().IsRegular() || info.LinkTarget != "" || slices.ContainsFunc(strings.Split(inner, "/"), toolData) || !r.wants(e) {
		return nil
	}
	content, err := info.Open()
	if err != nil {
		return r.settle(e.fail(err))
	}
	defer content.Close()
	total := &r.usage.expanded
	if inTar {
		total = new(int64) // counted with the archive
	}
	e.layers = archive.layers
	return r.settle(r.unpack(e, r.count(content, total), nil))
}

// explainEOF replaces "unexpected EOF" with a message for users.
func explainEOF(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errTruncated
	}
	return err
}
