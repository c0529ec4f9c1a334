package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/term"

	"github.com/cuevent/cuevent/internal/logfile"
	"github.com/cuevent/cuevent/profile"
)

// findLogs returns the files and folders that the user means by args, each of which exists. It expands what the shell has not: a pattern
// in quotes is how one argument names several files.
func findLogs(args ...string) (paths []string, err error) {
	for _, path := range args {
		switch path {
		case "":
			return nil, errors.New("the path of a log is empty")
		case standardStream:
			path = os.Stdin.Name()
		}
		if path, err = expandHome(path); err != nil {
			return nil, err
		}
		found := []string{path}
		if _, err := os.Stat(path); err != nil {
			if found, _ = filepath.Glob(path); len(found) == 0 || errors.Is(err, fs.ErrPermission) {
				return nil, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
			}
		}
		paths = append(paths, found...)
	}
	return paths, nil
}

// loadLogs reads logs into a Recorder, and shows its progress on stderr.
func loadLogs(paths []string, stderr io.Writer) (*profile.Recorder, error) {
	progress := newProgressLine(stderr, "Reading")
	defer progress.erase()
	return logfile.Load(paths, progress.show)
}

// scanLogs is [logfile.Scan], with its progress on stderr under a title.
func scanLogs(paths []string, stderr io.Writer, title string, add logfile.ScanFunc) (logfile.Lacks, error) {
	progress := newProgressLine(stderr, title)
	defer progress.erase()
	return logfile.Scan(paths, progress.show, add)
}

// A progressLine shows how far a read has got, once that has taken long enough for someone to wonder.
type progressLine struct {
	terminal io.Writer // or nil, and then it shows nothing
	title    string
	next     time.Time // before which the line is not drawn
	width    int       // of what has been drawn
}

const (
	progressDelay  = 500 * time.Millisecond
	progressPeriod = 100 * time.Millisecond
)

func newProgressLine(w io.Writer, title string) *progressLine {
	p := &progressLine{title: title, next: time.Now().Add(progressDelay)}
	if isTerminal(w) {
		p.terminal = w
	}
	return p
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

func (p *progressLine) show(done, total int64) {
	if now := time.Now(); p.terminal != nil && !now.Before(p.next) {
		p.next = now.Add(progressPeriod)
		p.width, _ = fmt.Fprintf(p.terminal, "\r%s: %3d%% of %d MiB", p.title, 100*done/max(total, 1), (total+1<<19)>>20)
	}
}

// erase writes spaces over the line, which any terminal understands.
func (p *progressLine) erase() {
	if p.width > 0 {
		fmt.Fprintf(p.terminal, "\r%*s\r", p.width, "")
	}
}
