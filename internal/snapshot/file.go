package snapshot

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
)

const (
	fileGroup = "preflight/"
	// fileVersion changes only with a migration in Decode: every file that a
	// release wrote must open in all later ones.
	fileVersion = fileGroup + "v1"
	fileKind    = "Snapshot"
)

type file struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	*Snapshot
}

// Encode writes the snapshot file.
func (s *Snapshot) Encode(w io.Writer) error {
	if err := json.NewEncoder(w).Encode(file{fileVersion, fileKind, s}); err != nil {
		return fmt.Errorf("write the snapshot: %w", err)
	}
	return nil
}

// IsFile reports whether an object's type is that of a snapshot file, of any version.
func IsFile(apiVersion, kind string) bool {
	return kind == fileKind && strings.HasPrefix(apiVersion, fileGroup)
}

// Decode reads a snapshot file.
func Decode(apiVersion string, data []byte) (*Snapshot, error) {
	if apiVersion != fileVersion {
		return nil, fmt.Errorf("the snapshot's format is %q and this release reads %q: use the release that wrote it, or a later one", apiVersion, fileVersion)
	}
	f := file{Snapshot: &Snapshot{}}
	if err := json.Unmarshal(data, &f); err != nil {
		return nil, fmt.Errorf("read the snapshot: %w", err)
	}
	return f.Snapshot, nil
}

// UnmarshalJSON refuses null items, which no snapshot has and no check expects.
func (l *List[T]) UnmarshalJSON(data []byte) error {
	var plain struct {
		Sources map[string]Source `json:"sources"`
		Items   []*T              `json:"items"`
	}
	if err := json.Unmarshal(data, &plain); err != nil {
		return err
	}
	for i, item := range plain.Items {
		if item == nil {
			return fmt.Errorf("item %d of a list is null", i)
		}
	}
	l.Sources, l.Items = plain.Sources, plain.Items
	return nil
}
