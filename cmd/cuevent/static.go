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

	"github.com/cuevent/cuevent/internal/static"
	"github.com/cuevent/cuevent/internal/text"
)

const staticUsage = `Usage: cuevent static [-o OUT] BINARY

Rewrites a program so that it starts on Linux with or without glibc, and loads
CUDA where there is glibc. The program must import cuevent and be built with
CGO_ENABLED=0, for linux/amd64 or linux/arm64.

Without -o it replaces BINARY. Running it again changes nothing.

Flags:
`

func runStatic(args []string, stdout, stderr io.Writer) int {
	flags := flag.NewFlagSet("static", flag.ContinueOnError)
	var binary, out string
	flags.Func("o", "write the result to the file or folder `OUT`", func(v string) error {
		if out = v; v == "" { // an unset variable in a script, which must not mean "in place"
			return errors.New("it is empty")
		}
		return nil
	})
	if code, done := parseFlags(flags, staticUsage, args, stdout, stderr, &binary); done {
		return code
	}
	if err := makeStatic(binary, cmp.Or(out, binary), stderr); err != nil {
		fmt.Fprintln(stderr, "cuevent static:", text.Printable(err.Error()))
		return exitFailed
	}
	return exitOK
}

func makeStatic(in, out string, stderr io.Writer) error {
	in, errIn := expandHome(in)
	out, errOut := expandHome(out)
	if err := cmp.Or(errIn, errOut); err != nil {
		return err
	}
	info, err := os.Stat(in)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; name the program that go build wrote", in)
	}
	image, err := os.ReadFile(in)
	if err != nil {
		return err
	}
	changed, err := static.Rewrite(image)
	if err != nil {
		return fmt.Errorf("cannot rewrite %s: %w", in, err)
	}

	if folder, err := os.Stat(out); err == nil && folder.IsDir() || os.IsPathSeparator(out[len(out)-1]) {
		out = filepath.Join(out, filepath.Base(in))
	}
	switch old, err := os.Stat(out); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !old.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file, so it is not replaced", out)
	case !changed && os.SameFile(info, old):
		return nil
	default: // a link stays a link
		if out, err = filepath.EvalSymlinks(out); err != nil {
			return err
		}
	}
	if err := writeAtomically(out, image, info.Mode().Perm()); err != nil {
		return fmt.Errorf("cannot write %s: %w", out, err)
	}
	if info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0 { // rights are not for this command to grant
		fmt.Fprintf(stderr, "cuevent static: %s has no setuid or setgid bit; set that again if it needs one\n", text.Printable(out))
	}
	return nil
}
