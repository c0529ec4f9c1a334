package logfile

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/cuevent/cuevent/internal/text"
)

// A source is a file, as long as it was when it was first looked at. It is open only during a read, so any number can be read side by side.
type source struct {
	name string // as it was given
	path string // that of a copy, if it is a pipe
	size int64
}

// ReadAt implements [io.ReaderAt].
func (s *source) ReadAt(b []byte, offset int64) (int, error) {
	f, err := os.Open(s.path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return f.ReadAt(b, offset)
}

// A place is where a line begins.
type place struct {
	*source
	offset int64
	line   int // from 1
}

func (p place) String() string { return fmt.Sprintf("%s:%d", text.Printable(p.name), p.line) }

func (p place) fail(err error) error { return fmt.Errorf("%v: %w", p, err) }

// A lineReader reads the lines of a part of a file.
type lineReader struct {
	scanner    *bufio.Scanner
	last, next place
	whole      bool // the last had its line end
}

var errLongLine = fmt.Errorf("the line is longer than the limit of %d bytes", MaxLine)

// newLineReader reads from a place up to an offset.
func newLineReader(from place, to int64) *lineReader {
	const buffer = 64 << 10
	r := &lineReader{scanner: bufio.NewScanner(io.NewSectionReader(from.source, from.offset, to-from.offset)), next: from}
	r.scanner.Buffer(make([]byte, min(buffer, to-from.offset+1)), MaxLine+len(byteOrderMark+"\r\n"))
	r.scanner.Split(splitAfterLineEnds)
	return r
}

func splitAfterLineEnds(data []byte, atEOF bool) (advance int, token []byte, err error) {
	if end := bytes.IndexByte(data, '\n'); end >= 0 {
		return end + 1, data[:end+1], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

const byteOrderMark = "\ufeff"

// read returns the next line that is not blank, without what is around its JSON, or nil at the end. skipped counts the bytes before that.
func (r *lineReader) read() (data []byte, skipped int, err error) {
	for r.scanner.Scan() {
		raw := r.scanner.Bytes()
		r.last, r.whole = r.next, raw[len(raw)-1] == '\n'
		r.next.offset, r.next.line = r.next.offset+int64(len(raw)), r.next.line+1
		// After a power cut, a file system may leave zeros in place of the last that was written.
		// A mark at the end of a line is that of a file that has been joined on.
		data = bytes.TrimSuffix(bytes.TrimRight(raw, "\r\n\x00"), []byte(byteOrderMark))
		end := len(data)
		if data = bytes.TrimLeft(bytes.TrimPrefix(data, []byte(byteOrderMark)), " \t"); len(data) > MaxLine {
			return nil, 0, r.last.fail(errLongLine)
		} else if len(data) > 0 {
			return data, end - len(data), nil
		}
	}
	if err = r.scanner.Err(); err == bufio.ErrTooLong { //nolint:errorlint // it is never wrapped
		err = r.next.fail(errLongLine)
	}
	return nil, 0, err
}
