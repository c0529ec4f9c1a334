package logfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cuevent/cuevent/internal/text"
)

// The limits of one read.
const (
	maxRuns     = 4096
	maxSegments = 1 << 17
)

// NamePrefix begins the name of each file that a sink writes.
const NamePrefix = "gpulog-"

// A segment is what was once a file: the lines after a header, up to the next.
type segment struct {
	header *Header
	from   place
	to     int64
	lines  int
}

// An index says where the files of each run are, however they have been joined, renamed and repeated. It takes a pass of its own, since
// a run must be read in order.
type index struct {
	runs     map[string]map[int]*segment // by Run and File
	segments int
	copies   []string // of pipes, to be removed
	notes    *notes
}

var errNotALog = errors.New("this is not a log of package gpulog, which begins with " + headerStart)

// A listed is a file that is to be read.
type listed struct {
	*source
	inFolder bool // it was not named, so it may be another program's, or be deleted at any time
}

// list returns the files among paths, and those in its folders.
func (x *index) list(paths []string) (files []listed, err error) {
	if len(paths) == 0 {
		return nil, errors.New("no file or folder was given")
	}
	for _, path := range paths {
		var found []listed
		switch info, statErr := os.Stat(path); {
		case statErr != nil:
			err = statErr
		case info.IsDir():
			found, err = listFolder(path)
		case info.Mode().IsRegular():
			found = []listed{{source: &source{path, path, info.Size()}}}
		default:
			found, err = x.copyPipe(path)
		}
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	return files, nil
}

func listFolder(dir string) (files []listed, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !strings.EqualFold(filepath.Ext(path), Extension) {
			continue
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			files = append(files, listed{&source{path, path, info.Size()}, true})
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s: the folder has no *%s file", text.Printable(dir), Extension)
	}
	return files, nil
}

// copyPipe saves what can be read only once.
func (x *index) copyPipe(path string) ([]listed, error) {
	pipe, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer pipe.Close()
	saved, err := os.CreateTemp("", "cuevent-pipe-")
	if err != nil {
		return nil, err
	}
	x.copies = append(x.copies, saved.Name())
	// A device such as /dev/zero never ends, so only a log is copied to its end.
	size, err := io.Copy(saved, io.LimitReader(pipe, MaxLine))
	if err == nil && !isForeign(&source{path, saved.Name(), size}) {
		var more int64
		more, err = io.Copy(saved, pipe)
		size += more
	}
	return []listed{{source: &source{path, saved.Name(), size}}}, errors.Join(err, saved.Close())
}

func (x *index) removeCopies() {
	for _, path := range x.copies {
		_ = os.Remove(path)
	}
}

// isForeign reports whether a file begins with something other than a header. A file that was cut in its header does not.
func isForeign(s *source) bool {
	r := newLineReader(place{source: s, line: 1}, s.size)
	data, _, err := r.read()
	if data == nil {
		return errors.Is(err, errLongLine) || err == nil && s.size >= MaxLine
	}
	if h, _, err := findHeader(data); err != nil || h != nil {
		return data[0] != '{'
	}
	return !BeginsLog(data) && !strings.HasPrefix(byteOrderMark, string(data))
}

// addAll indexes files, and calls read with the size of each part that it has been through.
func (x *index) addAll(files []listed, read func(bytes int64)) error {
	var foreign error
	logs := 0
	for _, f := range files {
		if isForeign(f.source) {
			foreign = place{source: f.source, line: 1}.fail(errNotALog)
			if !f.inFolder || strings.HasPrefix(filepath.Base(f.name), NamePrefix) {
				return foreign
			}
			x.notes.add("files that are not logs, and were skipped", text.Printable(f.name))
			continue
		}
		logs++
		if err := x.add(f.source, read); f.inFolder && errors.Is(err, fs.ErrNotExist) {
			x.notes.add(deletedMeanwhile, text.Printable(f.name))
		} else if err != nil {
			return err
		}
	}
	if logs == 0 {
		return foreign
	}
	return nil
}

func (x *index) add(s *source, read func(bytes int64)) error {
	r := newLineReader(place{source: s, line: 1}, s.size)
	var open *segment
	var cutHeader *place // that came before any whole one
	for done := int64(0); ; done = r.next.offset {
		data, skipped, err := r.read()
		read(r.next.offset - done)
		if data == nil {
			if err == nil && cutHeader != nil {
				x.notes.add(cutLines, cutHeader.String())
			}
			return cmp.Or(err, x.keep(open, r.next.offset, r.next.line))
		}
		h, at, err := findHeader(data)
		switch {
		case err != nil:
			return r.last.fail(err)
		case h != nil:
			if here := r.last; open == nil && at > 0 {
				cutHeader = &here
			}
			if err := x.keep(open, r.last.offset+int64(skipped+at), r.last.line); err != nil {
				return err
			}
			open = &segment{header: h, from: r.next}
		case open == nil && (cutHeader != nil || !endsInCutHeader(data)):
			return cmp.Or(cutHeader, &r.last).fail(errors.New("the header is damaged, or does not end with LF or CRLF"))
		case open == nil:
			here := r.last
			cutHeader = &here
		}
	}
}

// keep ends a segment, unless that is nil, at an offset in a line. Of two copies of one file it keeps the longer.
func (x *index) keep(s *segment, offset int64, line int) error {
	if s == nil {
		return nil
	}
	s.to, s.lines = offset, line-s.from.line
	files := x.runs[s.header.Run]
	if other := files[s.header.File]; other != nil {
		if cmp.Or(cmp.Compare(s.lines, other.lines), cmp.Compare(s.size(), other.size())) > 0 {
			*other = *s
		}
		return nil
	}
	if x.segments == maxSegments || files == nil && len(x.runs) == maxRuns {
		return s.from.fail(fmt.Errorf("one read takes at most %d runs, in %d files", maxRuns, maxSegments))
	}
	if files == nil {
		files = map[int]*segment{}
		x.runs[s.header.Run] = files
	}
	files[s.header.File] = s
	x.segments++
	return nil
}

func (s *segment) size() int64 { return s.to - s.from.offset }

// sorted returns the segments of each run in order, and the runs in the order in which they began.
func (x *index) sorted() (runs [][]*segment) {
	for _, files := range x.runs {
		runs = append(runs, slices.SortedFunc(maps.Values(files), func(a, b *segment) int { return cmp.Compare(a.header.File, b.header.File) }))
	}
	slices.SortFunc(runs, func(a, b []*segment) int {
		return cmp.Or(a[0].header.Started.Compare(b[0].header.Started), strings.Compare(a[0].header.Run, b[0].header.Run))
	})
	return runs
}
