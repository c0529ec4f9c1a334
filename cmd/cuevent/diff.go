package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/cuevent/cuevent/cmd/cuevent/internal/logdiff"
	"github.com/cuevent/cuevent/internal/text"
)

const diffUsage = `Usage: cuevent diff [flags] OLD NEW

Compares two logs of package gpulog. Lists the spans whose time changed, largest
cost first, with the kernels in them, and then those that came, went or failed.
Each of OLD and NEW is a file, a folder, or a pattern in quotes.

A change is listed only if its interval leaves out 0. Its cost is the time that
it adds to NEW's spans. The exit code is 1 only for -fail-over, and 2 for bad
input or if -fail-over has nothing to judge by.

Flags:
`

// A diffRequest has the arguments of "cuevent diff".
type diffRequest struct {
	old, new string
	options  logdiff.Options
	all      bool
	failOver *float64 // a share, or nil
}

func runDiff(args []string, stdout, stderr io.Writer) int {
	d := diffRequest{options: logdiff.Options{Noise: logdiff.DefaultNoise}}
	if code, done := parseArguments(d.flags(), diffUsage, args, stdout, stderr, d.takePaths); done {
		return code
	}
	report, err := d.compare(stderr)
	if err != nil {
		return complain(stderr, "diff", err, exitUsage)
	}
	if emit(stdout, stderr, report.Text(d.all)) != exitOK {
		return exitUsage // since 1 would say that a span is slower
	}
	if d.failOver == nil {
		return exitOK
	}
	slower, err := report.SlowerBy(*d.failOver)
	if err != nil {
		return complain(stderr, "diff", fmt.Errorf("-fail-over: %w", err), exitUsage)
	}
	if len(slower) == 0 {
		return exitOK
	}
	fmt.Fprintf(stderr, "cuevent diff: surely over %.6g%% slower:\n  %s\n", 100**d.failOver, strings.Join(slower, "\n  "))
	return exitFailed
}

func (d *diffRequest) flags() *flag.FlagSet {
	flags := flag.NewFlagSet("diff", flag.ContinueOnError)
	flags.BoolVar(&d.all, "all", false, "list every span and kernel, changed or not")
	flags.Func("by", "compare spans that have the same value of the attribute `KEY`, or whose parents do; may be repeated", func(v string) error {
		for key := range strings.SplitSeq(v, ",") {
			if key = text.Printable(strings.TrimSpace(key)); key == "" {
				return errors.New("a key is empty")
			} else if !slices.Contains(d.options.By, key) {
				d.options.By = append(d.options.By, key)
			}
		}
		return nil
	})
	flags.Func("name", "compare only the spans whose names match `REGEXP`, with their kernels; may be repeated", func(v string) error {
		name, err := regexp.Compile(v)
		if err == nil && d.options.Name != nil {
			name, err = regexp.Compile(fmt.Sprintf("(?:%s)|(?:%s)", d.options.Name, v))
		}
		d.options.Name = name
		return err
	})
	flags.Func("fail-over", "exit with 1 if a span is surely slower by more than `PERCENT`, such as 10%", func(v string) error {
		share, err := parsePercentage(v)
		d.failOver = &share
		return err
	})
	noiseUsage := fmt.Sprintf("allow for equal runs to differ by `PERCENT` throughout (default %.6g%%)", 100*logdiff.DefaultNoise)
	flags.Func("noise", noiseUsage, func(v string) (err error) {
		d.options.Noise, err = parsePercentage(v)
		return err
	})
	return flags
}

func (d *diffRequest) takePaths(given []string) error {
	switch {
	case len(given) < 2:
		return errMissingArgument
	case len(given) > 2:
		return fmt.Errorf("unexpected argument %q; for several files, name their folder or put the pattern in quotes", given[2])
	}
	d.old, d.new = given[0], given[1]
	return nil
}

func (d *diffRequest) compare(stderr io.Writer) (*logdiff.Report, error) {
	oldPaths, errOld := findLogs(d.old)
	newPaths, errNew := findLogs(d.new)
	if err := cmp.Or(errOld, errNew); err != nil {
		return nil, err
	}
	before, after := logdiff.NewLog(d.old, d.options), logdiff.NewLog(d.new, d.options)
	if err := sumUp(before, oldPaths, stderr, "Reading the old log"); err != nil {
		return nil, err
	}
	if err := sumUp(after, newPaths, stderr, "Reading the new log"); err != nil {
		return nil, err
	}
	return logdiff.Compare(before, after)
}

func sumUp(l *logdiff.Log, paths []string, stderr io.Writer, title string) error {
	lacks, err := scanLogs(paths, stderr, title, l.Add)
	if err != nil {
		return err
	}
	return l.Finish(lacks)
}
