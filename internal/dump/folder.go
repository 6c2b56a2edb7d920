package dump

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
)

var errNoObjects = errors.New("no file in it holds Kubernetes objects")

func (r *reader) readFolder(top string) error {
	if err := r.walk(top, "", map[string]bool{}); err != nil || r.found > 0 {
		return err
	}
	return cmp.Or[error](r.firstDamage, &fileError{file: top, err: errNoObjects})
}

// walk reads a folder in name order. It follows links, but enters each folder
// only once, so that links cannot loop.
func (r *reader) walk(dir, inner string, visited map[string]bool) error {
	resolved, err := filepath.EvalSymlinks(dir)
	if err == nil {
		resolved, err = filepath.Abs(resolved)
	}
	if err != nil || visited[resolved] {
		return err
	}
	visited[resolved] = true

	children, err := os.ReadDir(dir)
	if err != nil && inner != "" {
		return r.settle(entry{name: dir}.fail(err))
	}
	r.usage.files += len(children)
	if err := cmp.Or(err, r.checkUsage()); err != nil {
		return &fileError{file: dir, err: err}
	}
	for _, child := range children {
		if toolData(child.Name()) {
			continue
		}
		name, inner := filepath.Join(dir, child.Name()), path.Join(inner, child.Name())
		e := newMember(name, inner)
		info, err := os.Stat(name)
		switch {
		case err != nil:
			err = r.settle(e.failUnseen(err))
		case info.IsDir():
			err = r.walk(name, inner, visited)
		case info.Mode().IsRegular() && r.wants(e):
			err = r.settle(r.open(e))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) wants(e entry) bool {
	return (e.log == nil || r.visitor.Log != nil) && !e.history
}

func (r *reader) open(e entry) error {
	f, err := os.Open(e.name)
	if err != nil && e.member {
		return e.fail(errors.Unwrap(err))
	}
	if err != nil {
		return err
	}
	defer f.Close()
	var stored *io.SectionReader
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		stored = io.NewSectionReader(f, 0, info.Size())
	}
	return r.unpack(e, r.count(f, &r.usage.stored), stored)
}

// settle gives the visitor a member's failure, and returns an error only if the whole read must end.
func (r *reader) settle(err error) error {
	var failure *fileError
	if !errors.As(err, &failure) || r.stopped != nil {
		return err
	}
	if err := r.checkUsage(); err != nil {
		return &fileError{file: failure.file, err: err}
	}
	if !failure.noObjectLost {
		r.firstDamage = cmp.Or(r.firstDamage, err)
	}
	switch {
	case r.visitor.Damage != nil:
		damage := Damage{File: failure.file, Err: failure.located(), Kinds: failure.kinds, NoObjectLost: failure.noObjectLost}
		if err := r.visitor.Damage(damage); err != nil {
			r.stopped = &fileError{file: failure.file, err: err}
		}
	case !failure.noObjectLost:
		r.stopped = err
	}
	return r.stopped
}
