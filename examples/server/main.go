// Server gathers HTTP requests into batches, and runs a graph for each batch on a
// fixed set of pinned buffers. A request can time out, but its batch keeps its
// buffers until the GPU has finished with them; see server.go.
//
//	go run ./examples/server                          # then open the addresses that it prints
//	go run ./examples/server -requests 2000 -out DIR  # call itself, check every answer, and exit
//
// Add -sim on a machine with no GPU. It then also reports any missing wait, at exit.
// Add -kernels to see the kernels inside the spans, and -log DIR to keep a log for "cuevent view" and "cuevent diff".
//
// Each request is a span that links to its batch, so the page at /debug/gpu/ can say
// why one was slow. Add &trouble=kernel or &trouble=host to a request to delay its
// batch by 5 ms, as -requests does now and then. A slow kernel shows as a long
// "increment" inside the batch, and a stalled host as the batch's host delay.
package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpukernels"
	"github.com/cuevent/cuevent/profile/gpulog"
	"github.com/cuevent/cuevent/profile/web"
)

// patience bounds each wait for a client's headers or for a step of the shutdown.
const patience = 10 * time.Second

type options struct {
	addr     string
	requests uint
	outDir   string
	logDir   string
	kernels  bool
	sim      *sim.GPU // or nil for a real GPU
}

func main() {
	var opts options
	flag.StringVar(&opts.addr, "addr", "localhost:8080", "serve on this `address`")
	flag.UintVar(&opts.requests, "requests", 0, "send itself `N` requests on a free loopback port, check the answers and exit")
	flag.StringVar(&opts.outDir, "out", "", "write timeline.html and trace.json to `DIR` at exit")
	flag.StringVar(&opts.logDir, "log", "", "keep a log of the spans in `DIR`, which outlasts a crash")
	flag.BoolVar(&opts.kernels, "kernels", false, "trace kernels, which on a GPU needs CUPTI")
	simulate := flag.Bool("sim", false, "use the simulator in place of a GPU")
	flag.Parse()
	if *simulate {
		opts.sim = sim.New()
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, profile.NewRecorder(10_000), opts)
	stop()
	if *simulate {
		err = errors.Join(err, opts.sim.Check())
	}
	if err != nil {
		log.Fatal(err)
	}
}

// run serves requests, and then reports the spans in rec.
func run(ctx context.Context, out io.Writer, rec *profile.Recorder, opts options) (err error) {
	if opts.outDir != "" {
		if err := os.MkdirAll(opts.outDir, 0o777); err != nil {
			return err
		}
	}
	c, dev, err := open(opts.sim)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close(), c.Close()) }()
	var toLog profile.Option // nil changes nothing
	if opts.logDir != "" {
		spanLog, createErr := gpulog.Create(opts.logDir)
		if createErr != nil {
			return createErr
		}
		defer func() { err = errors.Join(err, spanLog.Close()) }() // after the profiler's Close
		toLog = profile.To(spanLog)
	}
	s, err := newServer(c, dev, rec, toLog)
	if err != nil {
		return err
	}
	if opts.kernels {
		if _, err := gpukernels.Trace(s.profiler, c.Driver()); err != nil { // it stops when the profiler is closed
			return errors.Join(err, s.close())
		}
	}

	mux := http.NewServeMux()
	mux.Handle("GET /sum", s)
	mux.Handle("/debug/gpu/", web.Handler(rec)) // no access control, hence localhost by default
	err = errors.Join(serve(ctx, out, mux, opts), s.close(), rec.WriteTable(out))
	if opts.outDir == "" {
		return err
	}
	return errors.Join(err,
		writeFile(filepath.Join(opts.outDir, "timeline.html"), func(w io.Writer) error { return web.WriteHTML(w, rec) }),
		writeFile(filepath.Join(opts.outDir, "trace.json"), rec.WriteTrace),
	)
}

// serve listens until ctx ends, or until it has sent itself the requests of opts.
func serve(ctx context.Context, out io.Writer, h http.Handler, opts options) error {
	if opts.requests > 0 {
		opts.addr = "127.0.0.1:0"
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", opts.addr)
	if err != nil {
		return err
	}
	hs := &http.Server{Handler: h, ReadHeaderTimeout: patience}
	failed := make(chan error, 1)
	go func() { failed <- hs.Serve(listener) }()

	if url := "http://" + listener.Addr().String(); opts.requests > 0 {
		err = load(ctx, out, url, int(opts.requests))
	} else {
		log.Printf("try %s/sum?n=7&timeout=20ms and then %[1]s/debug/gpu/", url)
		select {
		case err = <-failed:
		case <-ctx.Done():
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	return errors.Join(err, hs.Shutdown(ctx))
}

func writeFile(path string, write func(io.Writer) error) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(f), f.Close())
}
