package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/web"
)

// servePage prints the address of r's page, and serves it until ctx is done. The address has a secret, since a log is private to its
// user, and anyone on the machine can connect.
func servePage(ctx context.Context, listener net.Listener, r *profile.Recorder, stdout io.Writer) error {
	prefix := "/" + strings.ToLower(rand.Text()) + "/"
	mux := http.NewServeMux()
	mux.Handle(prefix, web.Handler(r))
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `Open the whole address that "cuevent view" printed. It is new at each start.`, http.StatusNotFound)
	})
	server := &http.Server{Handler: onlyLocalhost(mux), ReadHeaderTimeout: 10 * time.Second}
	if _, err := fmt.Fprintf(stdout, "Serving the page at http://%s%s\nPress Ctrl-C to stop.\n", listener.Addr(), prefix); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// onlyLocalhost refuses a request for any other host. A web site can point its own name at this machine, and a browser would then let it read
// the answers. Any port will do, since a tunnel may have another.
func onlyLocalhost(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		host := strings.ToLower((&url.URL{Host: req.Host}).Hostname())
		if !slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, host) {
			http.Error(w, "This page is served only as localhost or 127.0.0.1.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, req)
	})
}
