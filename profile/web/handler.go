package web

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/cuevent/cuevent/profile"
)

// Handler returns a handler that serves r's page at the path where it is
// mounted, with or without a trailing slash or [http.StripPrefix]. Below that
// path it serves, fresh each time:
//
//	trace.json     [profile.Recorder.WriteTrace]
//	gpu.pprof      the records as a pprof profile, by stack where they have one
//	table.txt      [profile.Recorder.WriteTable]
//	timeline.html  the page
//
// It answers GET and HEAD. Other names get 404, except that without an
// [http.ServeMux] pattern to go by, a name with no dot is taken to be the end of
// the prefix. If r is nil, every answer is an error that says so.
//
// A response takes memory in proportion to the records kept, so the handler
// builds one at a time, with gzip if the client accepts it. Besides that one it
// holds at most 64 MiB for clients that are still reading, or a single response
// if that is larger. When it needs room, it cuts off the client that has been
// reading longest, once that has had 5 seconds. That client gets an error when it
// reads on: the handler panics with [http.ErrAbortHandler], which the server takes
// as a request to abort the response. Until then it costs a connection and 32 KiB,
// so set [http.Server.WriteTimeout] to be rid of those too. A slow client never delays r.
func Handler(r *profile.Recorder) http.Handler {
	return &handler{recorder: r, building: make(chan struct{}, 1)}
}

type handler struct {
	recorder *profile.Recorder
	building chan struct{} // a lock that a request can stop waiting for; held while a response is built or waits for room
	sending  []*body       // oldest first; guarded by building
}

func (h *handler) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	f, found := fileFor(req)
	switch {
	case h.recorder == nil:
		http.Error(w, "web: Handler was given a nil recorder", http.StatusInternalServerError)
	case req.Method != http.MethodGet && req.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "web: only GET and HEAD are allowed", http.StatusMethodNotAllowed)
	case !found:
		names := strings.Join(slices.Sorted(maps.Keys(downloads)), ", ")
		http.Error(w, "web: no such file; there are "+names+" and "+pageName, http.StatusNotFound)
	default:
		h.serve(w, req, f)
	}
}

// fileFor returns the file that req asks for. The handler does not know where it is mounted, so
// it goes by the last element of the path.
func fileFor(req *http.Request) (f file, found bool) {
	name := req.URL.Path[strings.LastIndexByte(req.URL.Path, '/')+1:]
	if download, ok := downloads[name]; ok {
		return download, true
	}
	// ServeMux redirects a subtree's own name to the one with a slash, so any
	// name that arrives through such a pattern is below the prefix.
	subtree := strings.HasSuffix(req.Pattern, "/") || strings.HasSuffix(req.Pattern, "...}")
	endsPrefix := !subtree && (!strings.Contains(name, ".") || strings.HasSuffix(req.Pattern, "/"+name))
	return file{contentType: "text/html; charset=utf-8", write: writePage}, name == "" || name == pageName || endsPrefix
}

func (h *handler) serve(w http.ResponseWriter, req *http.Request, f file) {
	compress := !f.compressed && acceptsGzip(req)
	if compress {
		f.write = gzipped(f.write)
	}
	b, err := h.build(req.Context(), f)
	if err != nil {
		http.Error(w, "web: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	defer b.drop()
	if compress {
		w.Header().Set("Content-Encoding", "gzip")
	}
	w.Header().Add("Vary", "Accept-Encoding")
	w.Header().Set("Content-Type", f.contentType)
	w.Header().Set("Content-Length", strconv.Itoa(b.size))
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	// Any other error means that the client has gone.
	if _, err := io.Copy(w, b); errors.Is(err, errDropped) {
		panic(http.ErrAbortHandler) // middleware may have removed Content-Length, and a part must not pass for the whole
	}
}

// build waits its turn, makes f from a new snapshot, and waits for room to hold it. The caller must drop the body.
func (h *handler) build(ctx context.Context, f file) (*body, error) {
	select {
	case h.building <- struct{}{}:
		defer func() { <-h.building }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	var buffer bytes.Buffer
	if err := f.write(&buffer, takeSnapshot(h.recorder)); err != nil {
		return nil, err
	}
	content := bytes.Clone(buffer.Bytes()) // without the buffer's spare room
	if err := h.makeRoom(ctx, len(content)); err != nil {
		return nil, err
	}
	b := newBody(content)
	h.sending = append(h.sending, b)
	return b, nil
}

// acceptsGzip reports whether req lists gzip, and with a weight other than zero.
func acceptsGzip(req *http.Request) bool {
	for coding := range strings.SplitSeq(req.Header.Get("Accept-Encoding"), ",") {
		name, weight, weighted := strings.Cut(strings.ReplaceAll(coding, " ", ""), ";q=")
		if name == "gzip" {
			return !weighted || strings.Trim(weight, "0.") != ""
		}
	}
	return false
}
