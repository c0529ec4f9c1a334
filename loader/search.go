//go:build !nocuda && !android && ((linux && (amd64 || arm64)) || (windows && amd64))

package loader

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/cuevent/cuevent/internal/loadcause"
)

const sourceKnownFolder = "known folder"

// search is one run of Find or Open.
type search struct {
	attempts []Attempt
	found    *Library
}

// rejection is why a candidate cannot be used.
type rejection struct{ cause, reason string }

func find() (*Library, error) {
	var s search
	if path := configuredFile(os.Getenv(envLibrary)); path != "" {
		s.tryFile(envLibrary, path)
	} else {
		s.trySystem()
	}
	return s.result()
}

func open(path string) (*Library, error) {
	var s search
	if path == "" {
		s.note("", "", nil, &rejection{loadcause.NotFound, "the library's path is empty"})
	} else {
		s.tryFile("", path)
	}
	return s.result()
}

// tryFile tries the file at path, unless the search is over or has already
// tried that file.
func (s *search) tryFile(source, path string) {
	// Given a bare name, the system would run a search of its own.
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	if s.found != nil || s.tried(path) {
		return
	}
	if why := inspect(path); why != nil {
		s.note(source, path, nil, why)
		return
	}
	m, err := openModule(path)
	if err != nil {
		s.note(source, path, nil, &rejection{loadcause.Unloadable, err.Error()})
		return
	}
	lib, why := adopt(m, path)
	s.note(source, path, lib, why)
}

func (s *search) tried(path string) bool {
	return slices.ContainsFunc(s.attempts, func(a Attempt) bool { return sameFile(a.Path, path) })
}

// note records an attempt that gave either lib or why.
func (s *search) note(source, path string, lib *Library, why *rejection) {
	a := Attempt{Path: path, Source: source, Cause: loadcause.OK, Reason: "loaded"}
	if why != nil {
		a.Cause, a.Reason = why.cause, why.reason
	}
	s.attempts = append(s.attempts, a)
	s.found = lib
}

func (s *search) result() (*Library, error) {
	if s.found == nil {
		return nil, &Error{Attempts: s.attempts}
	}
	s.found.attempts.Store(&s.attempts)
	return s.found, nil
}

// sameFile reports whether the path of an earlier attempt leads to the file at
// next. A relative one, such as the system loader's bare name, is only compared.
func sameFile(earlier, next string) bool {
	if earlier == next {
		return true
	}
	a, errA := os.Stat(earlier)
	b, errB := os.Stat(next)
	return filepath.IsAbs(earlier) && errA == nil && errB == nil && os.SameFile(a, b)
}
