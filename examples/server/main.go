// Server runs a kernel for each HTTP request, with a deadline, on a fixed set of
// pinned buffers. A request that times out keeps its buffer until the GPU has
// finished with it; see server.go.
//
//	go run ./examples/server                 # then open the addresses that it prints
//	go run ./examples/server -requests 1000  # call itself, check every answer, and exit
//
// Add -sim on a machine with no GPU.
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
	"syscall"
	"time"

	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/web"
)

// patience bounds each wait for a client's headers or for a step of the shutdown.
const patience = 10 * time.Second

func main() {
	addr := flag.String("addr", "localhost:8080", "serve on this `address`")
	requests := flag.Uint("requests", 0, "send itself `N` requests on a free loopback port, check the answers and exit")
	simulate := flag.Bool("sim", false, "use the simulator in place of a GPU")
	flag.Parse()

	var g *sim.GPU
	if *simulate {
		g = sim.New()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, g, *addr, int(*requests))
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// run serves until ctx ends, or until it has sent itself so many requests, and
// then prints the GPU's time. If g is nil it uses a real GPU.
func run(ctx context.Context, out io.Writer, g *sim.GPU, addr string, requests int) (err error) {
	c, dev, err := open(g)
	if err != nil {
		return err
	}
	rec := profile.NewRecorder(10_000)
	p := profile.New(profile.To(rec))
	defer func() { err = errors.Join(err, p.Close(), dev.Close(), c.Close()) }()

	s, err := newServer(c, dev, p)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()

	mux := http.NewServeMux()
	mux.Handle("GET /sum", s)
	mux.Handle("/debug/gpu/", web.Handler(rec)) // no access control, hence localhost by default

	if requests > 0 {
		addr = "127.0.0.1:0"
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	hs := &http.Server{Handler: mux, ReadHeaderTimeout: patience}
	failed := make(chan error, 1)
	go func() { failed <- hs.Serve(listener) }()

	if url := "http://" + listener.Addr().String(); requests > 0 {
		err = load(ctx, out, url, requests)
	} else {
		log.Printf("try %s/sum?n=7&timeout=20ms and then %[1]s/debug/gpu/", url)
		select {
		case err = <-failed:
		case <-ctx.Done():
		}
	}

	// Stop the handlers first, so that the flush covers every span.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	return errors.Join(err, hs.Shutdown(ctx), p.Flush(ctx), rec.WriteTable(out))
}
