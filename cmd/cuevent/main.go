package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/cuevent/cuevent/internal/text"
)

// The exit codes of every command.
const (
	exitOK     = 0
	exitFailed = 1
	exitUsage  = 2
)

type command struct {
	name, summary string
	run           func(args []string, stdout, stderr io.Writer) int
}

var commands = []command{
	{"demo", "time a pipeline, a graph and a library's kernels, on the GPU or the simulator", runDemo},
	{"diff", "list the spans and kernels whose time changed between two logs", runDiff},
	{"doctor", "check that CUDA is usable here, or say why not and what to do", runDoctor},
	{"static", "make a program start on any Linux, and still find CUDA", runStatic},
	{"version", "print the version", runVersion},
	{"view", "open logs in a browser, or write their page, trace or profile", runView},
}

func main() { os.Exit(run(os.Args[1:], os.Stdout, os.Stderr)) }

func run(args []string, stdout, stderr io.Writer) int {
	if len(args) == 0 {
		fmt.Fprint(stderr, overview())
		return exitUsage
	}
	name, rest := args[0], args[1:]
	switch name {
	case "help", "-h", "-help", "--help":
		if len(rest) == 0 || rest[0] == "help" {
			return emit(stdout, stderr, overview())
		}
		name, rest = rest[0], []string{"-h"}
	case "-version", "--version":
		name = "version"
	}
	i := slices.IndexFunc(commands, func(c command) bool { return c.name == name })
	if i < 0 {
		fmt.Fprintf(stderr, "cuevent: unknown command %q\n\n%s", name, overview())
		return exitUsage
	}
	return commands[i].run(rest, stdout, stderr)
}

func overview() string {
	var b strings.Builder
	b.WriteString("Usage: cuevent <command> [flags]\n\nCommands:\n")
	for _, c := range commands {
		fmt.Fprintf(&b, "  %-9s%s\n", c.name, c.summary)
	}
	b.WriteString("\nRun \"cuevent help <command>\" for a command's flags.\n" +
		"The exit code is 0 for success, 1 for failure and 2 for bad usage or a bad log.\n")
	return b.String()
}

// complain prints why a command cannot go on, and returns code.
func complain(stderr io.Writer, command string, err error, code int) int {
	fmt.Fprintf(stderr, "cuevent %s: %s\n", command, text.Value(err))
	return code
}

// emit writes a command's output, and fails if it could not.
func emit(stdout, stderr io.Writer, output string) int {
	if _, err := io.WriteString(stdout, output); err != nil {
		fmt.Fprintln(stderr, "cuevent:", text.Value(err))
		return exitFailed
	}
	return exitOK
}

func runVersion(args []string, stdout, stderr io.Writer) int {
	flags := flag.NewFlagSet("version", flag.ContinueOnError)
	if code, done := parseFlags(flags, "Usage: cuevent version\n", args, stdout, stderr); done {
		return code
	}
	return emit(stdout, stderr, fmt.Sprintf("cuevent %s %s %s\n", moduleVersion(), runtime.Version(), platform))
}

const platform = runtime.GOOS + "/" + runtime.GOARCH

func moduleVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
