// Package mirror keeps builds of the provider in a folder that Terraform and OpenTofu take both as a filesystem mirror and,
// served over HTTPS, as a network mirror.
package mirror

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/dirhash"
)

const (
	source  = "terraform.local/local/preflight"
	program = "terraform-provider-preflight"
)

// index and release are the two documents of the network mirror protocol.
type index struct {
	Versions map[string]struct{} `json:"versions"`
}

type release struct {
	Archives map[string]archive `json:"archives"`
}

type archive struct {
	URL    string   `json:"url"`
	Hashes []string `json:"hashes"`
}

// Add puts the program of one platform, such as linux_amd64, in a mirror. What is there stays, since lock files name it.
func Add(mirror, version, platform, binary string) error {
	dir := filepath.Join(mirror, source)
	// The file has the name that make install gives it, and is alone, so that both have one checksum.
	name := program
	if strings.HasPrefix(platform, "windows_") {
		name += ".exe"
	}
	hash, err := dirhash.Hash1([]string{name}, func(string) (io.ReadCloser, error) { return os.Open(binary) })
	if err != nil {
		return err
	}
	versions, builds := index{map[string]struct{}{}}, release{map[string]archive{}}
	indexPath, releasePath := filepath.Join(dir, "index.json"), filepath.Join(dir, version+".json")
	if err := errors.Join(readJSON(indexPath, &versions), readJSON(releasePath, &builds), os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	if earlier := builds.Archives[platform].Hashes; len(earlier) > 0 && earlier[0] != hash {
		return fmt.Errorf("%s has another build of %s for %s, which lock files may name: "+
			"add an entry with a higher version to CHANGELOG.md, or build with the same source and release of Go", dir, version, platform)
	}

	zipName := fmt.Sprintf("%s_%s_%s.zip", program, version, platform)
	if err := writeZip(filepath.Join(dir, zipName), name, binary); err != nil {
		return err
	}
	versions.Versions[version] = struct{}{}
	builds.Archives[platform] = archive{URL: zipName, Hashes: []string{hash}}
	return errors.Join(writeJSON(releasePath, builds), writeJSON(indexPath, versions))
}

// readJSON leaves the document as it is if there is no file.
func readJSON[T index | release](path string, document *T) error {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(content, document)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}

func writeJSON[T index | release](path string, document T) error {
	content, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		return err
	}
	return replace(path, func(w io.Writer) error {
		_, err := w.Write(append(content, '\n'))
		return err
	})
}

func writeZip(path, name, binary string) error {
	content, err := os.ReadFile(binary)
	if err != nil {
		return err
	}
	return replace(path, func(w io.Writer) error {
		// A fixed time keeps the zip's bytes the same too.
		header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)}
		header.SetMode(0o755)
		packed := zip.NewWriter(w)
		member, err := packed.CreateHeader(header)
		if err == nil {
			_, err = member.Write(content)
		}
		return errors.Join(err, packed.Close())
	})
}

// replace writes a file beside its place first, since the mirror may be being served.
func replace(path string, write func(io.Writer) error) error {
	file, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	if err := errors.Join(write(file), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}
