package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/cuevent/cuevent/internal/text"
)

// parseFlags parses a command's flags, and one argument for each of operands, in any order.
// If done, it has printed help or a complaint, and the command must return code.
func parseFlags(flags *flag.FlagSet, usage string, args []string, stdout, stderr io.Writer, operands ...*string) (code int, done bool) {
	return parseArguments(flags, usage, args, stdout, stderr, func(given []string) error {
		if len(given) > len(operands) {
			return fmt.Errorf("unexpected argument %q", given[len(operands)])
		} else if len(given) < len(operands) {
			return errMissingArgument
		}
		for i, operand := range operands {
			*operand = given[i]
		}
		return nil
	})
}

var errMissingArgument = errors.New("an argument is missing")

// parseArguments is parseFlags for any number of arguments, which it gives to take. An error of that is a complaint too.
func parseArguments(flags *flag.FlagSet, usage string, args []string, stdout, stderr io.Writer, take func([]string) error) (code int, done bool) {
	flags.SetOutput(io.Discard)
	var given []string
	err := flags.Parse(args)
	for err == nil && flags.NArg() > 0 {
		given = append(given, flags.Arg(0))
		err = flags.Parse(flags.Args()[1:])
	}
	if err == nil {
		err = take(given)
	}
	if err == nil {
		return exitOK, false
	}
	var help strings.Builder
	help.WriteString(usage)
	flags.SetOutput(&help)
	flags.PrintDefaults()
	if errors.Is(err, flag.ErrHelp) {
		return emit(stdout, stderr, help.String()), true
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

// parsePercentage returns the share that v stands for, which is 0.1 for "10%" and for "10". It refuses a fraction with no sign,
// since "0.1" and "1.1" may be meant as 10% too.
func parsePercentage(v string) (float64, error) {
	number, hasSign := strings.CutSuffix(strings.TrimSpace(v), "%")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	switch {
	case err != nil || math.IsNaN(n) || math.IsInf(n, 0):
		return 0, errors.New("it must be a percentage, such as 10% or 2.5%")
	case n < 0:
		return 0, errors.New("it must not be below 0")
	case !hasSign && n != math.Trunc(n):
		return 0, errors.New("it could be a share, a ratio or a percentage; write it with %, as in 10%")
	}
	return n / 100, nil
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
