package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/cuevent/cuevent/internal/static"
	"github.com/cuevent/cuevent/internal/text"
)

const staticUsage = `Usage: cuevent static [-o OUT] BINARY

Rewrites a program so that it starts on Linux with or without glibc, and loads
CUDA where there is glibc. The program must import cuevent, be built with
CGO_ENABLED=0 for linux/amd64 or linux/arm64, and be under 2 GiB.

Without -o it replaces BINARY, and keeps its permissions, capabilities and other
attributes. Running it again changes nothing.

Flags:
`

func runStatic(args []string, stdout, stderr io.Writer) int {
	flags := flag.NewFlagSet("static", flag.ContinueOnError)
	var binary, out string
	flags.Func("o", "write the result to the file or folder `OUT`, or to standard output if that is -", func(v string) error {
		out = v
		return checkOutputPath(v)
	})
	if code, done := parseFlags(flags, staticUsage, args, stdout, stderr, &binary); done {
		return code
	}
	notes, err := makeStatic(binary, out, stdout)
	if err != nil {
		fmt.Fprintln(stderr, "cuevent static:", text.Printable(err.Error()))
		return exitFailed
	}
	for _, note := range notes {
		fmt.Fprintln(stderr, "cuevent static:", text.Printable(note))
	}
	return exitOK
}

// makeStatic rewrites the program at in, and writes it to out, or in its place if out is empty. The notes tell of
// metadata that the result does not have.
func makeStatic(in, out string, stdout io.Writer) (notes []string, err error) {
	if in == standardStream {
		return nil, errors.New("a program cannot come from standard input; name its file")
	}
	in, errIn := expandHome(in)
	out, errOut := expandHome(out)
	if err := cmp.Or(errIn, errOut); err != nil {
		return nil, err
	}
	p, err := loadStatic(in)
	if err != nil {
		return nil, err
	}
	if out == standardStream || leadsTo(out, stdout) {
		return p.writeToStream(stdout)
	}
	if out = cmp.Or(out, in); namesFolder(out) {
		if err := makeFolder(out); err != nil {
			return nil, err
		}
		out = inFolder(out, filepath.Base(in))
	}
	if notes, err = p.writeToFile(out); err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", out, err)
	}
	return notes, nil
}

// leadsTo reports whether path is another name for the stream w, as /dev/stdout is.
func leadsTo(path string, w io.Writer) bool {
	f, ok := w.(*os.File)
	if !ok {
		return false
	}
	named, errNamed := os.Stat(path)
	open, errOpen := f.Stat()
	return errNamed == nil && errOpen == nil && os.SameFile(named, open)
}

// A staticProgram is a program that has been rewritten in memory.
type staticProgram struct {
	path    string
	source  metadata // of the file at path
	image   []byte
	changed bool // false if the file was static already
}

func loadStatic(path string) (p staticProgram, err error) {
	// Opening a pipe would wait for a writer, and opening a device can act on it.
	if info, err := os.Stat(path); err != nil {
		return p, err
	} else if !info.Mode().IsRegular() {
		return p, fmt.Errorf("%s is not a regular file; name the program that go build wrote", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return p, err
	}
	defer f.Close()
	p.path = path
	if p.source, err = readMetadata(f); err != nil {
		return p, err
	}
	if p.image, err = static.Load(f, p.source.info.Size()); err == nil {
		p.changed, err = static.Rewrite(p.image)
	}
	if err != nil {
		return p, fmt.Errorf("cannot rewrite %s: %w", path, err)
	}
	return p, nil
}

func (p staticProgram) writeToStream(w io.Writer) (notes []string, err error) {
	if isTerminal(w) {
		return nil, errors.New("standard output is a terminal; redirect it, or give -o a path")
	}
	if _, err := w.Write(p.image); err != nil {
		return nil, err
	}
	return noteMissing("the output", p.source.extras(), p.path), nil
}

// writeToFile replaces or creates the file that path leads to. The program's own file keeps all its metadata. Any
// other is a copy, and gets only the permissions, since new rights are not for this command to grant.
func (p staticProgram) writeToFile(path string) (notes []string, err error) {
	if path, err = followLinks(path); err != nil {
		return nil, err
	}
	old, exists, err := metadataAt(path)
	if err != nil {
		return nil, err
	}
	inPlace := exists && os.SameFile(old.info, p.source.info)
	if inPlace && !p.changed {
		return nil, nil
	}
	written, err := replaceFile(path, p.image, func(f *os.File) error {
		if inPlace {
			return p.source.giveAll(f)
		}
		if exists {
			old.giveOwner(f)
		}
		return f.Chmod(p.source.info.Mode().Perm())
	})
	if err != nil {
		return nil, err
	}
	if !inPlace {
		notes = noteMissing(path, p.source.extrasMissingFrom(written), p.path)
	}
	if exists {
		notes = append(notes, noteReplacement(path, old, written)...)
	}
	return notes, nil
}

// metadataAt returns the metadata of a file that is about to be replaced.
func metadataAt(path string) (m metadata, exists bool, err error) {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return m, false, nil
	case err != nil:
		return m, false, err
	case !info.Mode().IsRegular():
		return m, true, errors.New("it is not a regular file; to write to a pipe or a device, use -o - and redirect that")
	}
	f, err := os.Open(path)
	if err != nil {
		return m, true, err
	}
	defer f.Close()
	m, err = readMetadata(f)
	return m, true, err
}

// noteReplacement tells of all that the file at path had and has no longer.
func noteReplacement(path string, old, written metadata) []string {
	notes := noteMissing(path, old.extrasMissingFrom(written), "the file that it replaced")
	if written.owner != old.owner {
		notes = append(notes, fmt.Sprintf("%s now belongs to %d:%d, since this user cannot give it to %d:%d",
			path, written.owner.user, written.owner.group, old.owner.user, old.owner.group))
	}
	if old.links > 1 {
		notes = append(notes, fmt.Sprintf("%s was one of %d hard links to a file, and only it has changed", path, old.links))
	}
	return notes
}

func noteMissing(file string, extras []string, of string) []string {
	if len(extras) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s does not have %s of %s", file, strings.Join(extras, " or "), of)}
}
