package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"net"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
)

const viewUsage = `Usage: cuevent view [-o FILE] [-port N] PATH...

Opens logs of package gpulog, which may be files or folders of them. Several
processes share one time line. It serves their page on this machine, and prints
the address, until you press Ctrl-C.

With -o it writes a file instead, which only you can read:

  .html, .htm      the page, which needs no server
  .json            the trace, for Perfetto
  .pprof, .pb.gz   the profile, for "go tool pprof"
  .txt             the table

Flags:
`

func runView(args []string, stdout, stderr io.Writer) int {
	flags := flag.NewFlagSet("view", flag.ContinueOnError)
	var out, port string
	var format viewFormat
	flags.Func("o", "write `FILE`, in the format of its extension", func(v string) (err error) {
		if out, err = v, checkOutputPath(v); err == nil {
			format, err = formatOf(v)
		}
		return err
	})
	flags.Func("port", "serve on port `N`, and not on any that is free", func(v string) error {
		port = strings.TrimPrefix(strings.TrimSpace(v), ":")
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return errors.New("it must be a number up to 65535")
		}
		return nil
	})
	var given []string
	code, done := parseArguments(flags, viewUsage, args, stdout, stderr, func(operands []string) error {
		if given = operands; len(given) == 0 {
			return errMissingArgument
		} else if out != "" && port != "" {
			return errors.New("with -o nothing is served, so -port has no use")
		}
		return nil
	})
	if done {
		return code
	}
	paths, err := findLogs(given...)
	switch {
	case err != nil:
		code = exitUsage
	case out != "":
		code, err = writeView(out, format, paths, stderr)
	default:
		code, err = serveView(port, paths, stdout, stderr)
	}
	if err != nil {
		return complain(stderr, "view", err, code)
	}
	return code
}

// serveView serves the page until it is interrupted. It takes the port first, so that a long read is not in vain.
func serveView(port string, paths []string, stdout, stderr io.Writer) (code int, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:"+port)
	if err != nil {
		return exitFailed, err
	}
	defer listener.Close()
	recorder, err := loadLogs(paths, stderr)
	if err != nil {
		return exitUsage, err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := servePage(ctx, listener, recorder, stdout); err != nil {
		return exitFailed, err
	}
	return exitOK, nil
}
