package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cuevent/cuevent/internal/logfile"
	"github.com/cuevent/cuevent/internal/pprofbuild"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/web"
)

// A viewFormat reads logs, with its progress on stderr, and returns the function that writes them in one format.
type viewFormat func(paths []string, stderr io.Writer) (write func(io.Writer) error, err error)

func formatOf(path string) (viewFormat, error) {
	switch path = strings.ToLower(path); {
	case strings.HasSuffix(path, ".html"), strings.HasSuffix(path, ".htm"):
		return fromRecorder(func(r *profile.Recorder, w io.Writer) error { return web.WriteHTML(w, r) }), nil
	case strings.HasSuffix(path, ".json"):
		return fromRecorder((*profile.Recorder).WriteTrace), nil
	case strings.HasSuffix(path, ".txt"):
		return fromRecorder((*profile.Recorder).WriteTable), nil
	case strings.HasSuffix(path, ".pprof"), strings.HasSuffix(path, ".pb.gz"):
		return wholeProfile, nil
	}
	return nil, errors.New("it must end in .html for the page, .json for the trace, .pprof for the profile or .txt for the table")
}

func fromRecorder(write func(*profile.Recorder, io.Writer) error) viewFormat {
	return func(paths []string, stderr io.Writer) (func(io.Writer) error, error) {
		r, err := loadLogs(paths, stderr)
		return func(w io.Writer) error { return write(r, w) }, err
	}
}

// wholeProfile does without a Recorder, which keeps only the latest spans, and does not say which sums of kernels are whose.
func wholeProfile(paths []string, stderr io.Writer) (func(io.Writer) error, error) {
	l := pprofbuild.NewLog()
	lacks, err := scanLogs(paths, stderr, "Reading", l.Add)
	for _, note := range lacks.Notes { // the other formats have these in them
		fmt.Fprintln(stderr, "cuevent view:", note)
	}
	return l.Write, err
}

// writeView writes the logs at paths to the file that out leads to. Only its user can read it, as with a log.
func writeView(out string, format viewFormat, paths []string, stderr io.Writer) (code int, err error) {
	target, err := findTarget(out, paths)
	if err != nil {
		return exitUsage, fmt.Errorf("-o %s: %w", out, err)
	}
	write, err := format(paths, stderr)
	if err != nil {
		return exitUsage, err
	}
	var content bytes.Buffer
	if err = write(&content); err == nil {
		_, err = replaceFile(target, content.Bytes(), func(*os.File) error { return nil })
	}
	if err != nil {
		return exitFailed, fmt.Errorf("cannot write %s: %w", out, err)
	}
	return exitOK, nil
}

// findTarget returns the file that a write to out would change or create. It refuses one of the logs.
func findTarget(out string, logs []string) (target string, err error) {
	if target, err = expandHome(out); err == nil {
		target, err = followLinks(target)
	}
	if err != nil {
		return "", err
	}
	switch info, err := os.Stat(target); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", errors.New("it is not a regular file")
	case isAmongLogs(info, logs):
		return "", errors.New("it is one of the logs")
	}
	return target, nil
}

// isAmongLogs reports whether a file is at one of paths, or is a log in a folder there.
func isAmongLogs(file fs.FileInfo, paths []string) bool {
	isAt := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && os.SameFile(info, file)
	}
	for _, path := range paths {
		if isAt(path) {
			return true
		}
		if !namesFolder(path) { // opening a pipe would wait for its writer
			continue
		}
		entries, _ := os.ReadDir(path) // reading the logs reports a failure
		for _, entry := range entries {
			if strings.EqualFold(filepath.Ext(entry.Name()), logfile.Extension) && isAt(inFolder(path, entry.Name())) {
				return true
			}
		}
	}
	return false
}
