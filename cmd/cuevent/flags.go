package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/cuevent/cuevent/internal/text"
)

// parseFlags parses a command's flags, and one argument for each of operands, in any order.
// If done, it has printed help or a complaint, and the command must return code.
func parseFlags(flags *flag.FlagSet, usage string, args []string, stdout, stderr io.Writer, operands ...*string) (code int, done bool) {
	flags.SetOutput(io.Discard)
	err := flags.Parse(args)
	for ; err == nil && len(operands) > 0; operands = operands[1:] {
		if *operands[0] = flags.Arg(0); flags.NArg() == 0 {
			err = errors.New("an argument is missing")
		} else {
			err = flags.Parse(flags.Args()[1:])
		}
	}
	if err == nil && flags.NArg() == 0 {
		return exitOK, false
	}
	var help strings.Builder
	help.WriteString(usage)
	flags.SetOutput(&help)
	flags.PrintDefaults()
	if errors.Is(err, flag.ErrHelp) {
		return emit(stdout, stderr, help.String()), true
	}
	if err == nil {
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	fmt.Fprintf(stderr, "cuevent %s: %s\n\n%s", flags.Name(), text.Value(err), &help)
	return exitUsage, true
}

// A duration is the value of a flag for a length of time, which must be above 0. Unlike the flag package's own, it
// says what is wrong with a value.
type duration time.Duration

func (d *duration) String() string { return time.Duration(*d).String() }

func (d *duration) Set(v string) error {
	v = strings.TrimSpace(v)
	parsed, err := time.ParseDuration(v)
	switch {
	case err != nil:
		return errors.New("it must be a number with a unit, such as 500ms, 30s or 2m")
	case parsed <= 0:
		return errors.New("it must be above 0")
	}
	*d = duration(parsed)
	return nil
}

// standardStream stands for standard input or output in the place of a path.
const standardStream = "-"

// checkOutputPath refuses a flag's value that is a slip, and not the place where the user wants the output. An unset
// variable in a script leaves the value empty, or makes the next flag the value.
func checkOutputPath(v string) error {
	switch {
	case v == "":
		return errors.New("it is empty")
	case v[0] == '-' && v != standardStream:
		return fmt.Errorf("it looks like a flag; if it is a path, write ./%s", v)
	}
	return nil
}
