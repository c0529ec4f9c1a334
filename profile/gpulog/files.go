package gpulog

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/cuevent/cuevent/internal/logfile"
)

var errDeleted = errors.New("the file that was being written has been deleted or moved")

// A fileWriter writes the files of a run. Its methods can wait for the disk, and one goroutine calls them at a time.
type fileWriter struct {
	folder folder
	// header is that of the present file, but for its Time and GPUs.
	header        logfile.Header
	appendOpening func([]byte, logfile.Header) []byte
	writeTo       func(*os.File, []byte) (int, error) // which tests replace

	file        *os.File // nil after a failure
	info        fs.FileInfo
	size, limit int64
	failure     error // of the last write

	// These count what has been written.
	spans  uint64
	losses logfile.Losses
}

func newFileWriter(dir string, maxBytes int64, appendOpening func([]byte, logfile.Header) []byte) *fileWriter {
	return &fileWriter{folder: folder{dir: dir, maxBytes: maxBytes}, header: newHeader(), appendOpening: appendOpening, writeTo: (*os.File).Write}
}

// begin makes the next file, with room for at least so many bytes, and then closes the present one. The file stays empty until
// the first write, by when the GPUs are known.
func (w *fileWriter) begin(least int64) error {
	if err := os.MkdirAll(w.folder.dir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(w.folder.dir, fileName(w.header.Started, w.header.Run, w.header.File+1))
	next, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	markInUse(next)
	w.abandon()
	w.file, w.size = next, 0
	w.header.File++
	if w.info, err = next.Stat(); err == nil {
		w.limit, err = w.folder.makeRoom(least)
	}
	if err != nil {
		w.abandon()
	}
	return err
}

// write adds a batch to the log, whole or not at all. It also reports whether it found the present file gone.
func (w *fileWriter) write(b *batch) (wasDeleted bool, err error) {
	if wasDeleted = w.file != nil && w.isDeleted(); wasDeleted {
		wasDeleted = w.size > 0 // or else nothing is lost
		w.abandon()
	}
	if w.failure = w.writeLines(b.lines); w.failure != nil {
		w.abandon()
		return wasDeleted, w.failure
	}
	w.spans, w.losses = w.spans+b.spans, cmp.Or(b.losses, w.losses)
	return wasDeleted, nil
}

// isDeleted is asked because writing to a deleted file succeeds.
func (w *fileWriter) isDeleted() bool {
	info, err := os.Stat(w.file.Name())
	if err != nil {
		return !errors.Is(err, fs.ErrPermission) // as after the process has given up its rights, which leaves the file as it is
	}
	return !os.SameFile(info, w.info)
}

func (w *fileWriter) writeLines(lines []byte) error {
	if w.file == nil || w.size == 0 || w.size+int64(len(lines)) > w.limit {
		var err error
		if lines, err = w.open(lines); err != nil {
			return err
		}
	}
	if _, err := w.writeTo(w.file, lines); err != nil {
		_ = w.file.Truncate(w.size) // its records are about to be counted as lost, so none may stay
		return err
	}
	w.size += int64(len(lines))
	return nil
}

// open sees to it that the present file is empty, and returns its opening followed by lines.
func (w *fileWriter) open(lines []byte) (_ []byte, err error) {
	h, isEmpty := w.header, w.file != nil && w.size == 0
	if h.Time, h.SpansBefore, h.LossesBefore = time.Now(), w.spans, w.losses; !isEmpty {
		h.File++
	}
	opening := w.appendOpening(nil, h)
	if w.failure != nil {
		opening = logfile.AppendLost(opening, h.Time)
	}
	switch least := int64(2*len(opening) + len(lines)); { // so that a long opening is never most of a file
	case !isEmpty:
		err = w.begin(least)
	case least > w.limit:
		w.limit, err = w.folder.makeRoom(least)
	}
	return append(opening, lines...), err
}

// abandon closes the present file, if there is one. If that is empty it removes it, and the next takes its number.
func (w *fileWriter) abandon() {
	if w.file == nil {
		return
	}
	_ = w.file.Close()
	if w.size == 0 {
		if err := os.Remove(w.file.Name()); err == nil || errors.Is(err, fs.ErrNotExist) {
			w.header.File--
		}
	}
	w.file = nil
}

// close returns an error if the last write failed.
func (w *fileWriter) close() error {
	if w.file == nil {
		return w.failure
	}
	return w.file.Close()
}
