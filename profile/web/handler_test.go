package web_test

import (
	"compress/gzip"
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	pprof "github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/web"
)

func recorderWith(name string, attrs ...slog.Attr) *profile.Recorder {
	r := profile.NewRecorder(10)
	r.Handle(context.Background(), profile.Record{Name: name, Attrs: attrs, Start: time.Unix(1, 0), Duration: time.Millisecond})
	return r
}

func request(h http.Handler, method, target string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(method, target, nil))
	return w
}

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var b strings.Builder
	require.NoError(t, write(&b))
	return b.String()
}

func pageOf(t *testing.T, r *profile.Recorder) string {
	t.Helper()
	return written(t, func(w io.Writer) error { return web.WriteHTML(w, r) })
}

func TestHandlerWorksHoweverItIsMounted(t *testing.T) {
	r := recorderWith("matmul")
	h, page := web.Handler(r), pageOf(t, r)
	mount := func(pattern string, h http.Handler) http.Handler {
		mux := http.NewServeMux()
		mux.Handle(pattern, h)
		return mux
	}
	type statuses map[string]int
	subtree := statuses{"/debug/gpu/": 200, "/debug/gpu/timeline.html": 200, "/debug/gpu/nope": 404, "/debug/gpu/nope.json": 404}
	for name, c := range map[string]struct {
		handler http.Handler
		want    statuses
	}{
		"subtree":           {mount("/debug/gpu/", h), subtree},
		"wildcards":         {mount("GET /{area}/gpu/{rest...}", h), subtree},
		"stripped":          {mount("/debug/gpu/", http.StripPrefix("/debug/gpu", h)), subtree},
		"stripped of slash": {mount("/debug/gpu/", http.StripPrefix("/debug/gpu/", h)), subtree},
		"root":              {mount("/", h), statuses{"/": 200, "/?x=1": 200, "/nope": 404}},
		"exact":             {mount("/debug/gpu", h), statuses{"/debug/gpu": 200}},
		"exact with a dot":  {mount("/gpu.html", h), statuses{"/gpu.html": 200}},
		"exact and empty":   {mount("/gpu", http.StripPrefix("/gpu", h)), statuses{"/gpu": 200}},
		"another router":    {h, statuses{"/": 200, "/a/gpu": 200, "/a/gpu/": 200, "/favicon.ico": 404}},
	} {
		t.Run(name, func(t *testing.T) {
			for target, status := range c.want {
				w := request(c.handler, http.MethodGet, target)
				assert.Equal(t, status, w.Code, target)
				assert.Equal(t, status == http.StatusOK, w.Body.String() == page, target)
			}
		})
	}
}

func TestHandlerServesFreshFiles(t *testing.T) {
	r := recorderWith("matmul")
	h := web.Handler(r)
	get := func(name, contentType string) string {
		w := request(h, http.MethodGet, "/debug/gpu/"+name)
		assert.Equal(t, contentType, w.Header().Get("Content-Type"))
		assert.Equal(t, "no-store", w.Header().Get("Cache-Control"))
		assert.Equal(t, "nosniff", w.Header().Get("X-Content-Type-Options"))
		return w.Body.String()
	}
	for spans := range int64(2) {
		assert.Equal(t, written(t, r.WriteTrace), get("trace.json", "application/json"))
		assert.Equal(t, written(t, r.WriteTable), get("table.txt", "text/plain; charset=utf-8"))
		assert.Equal(t, pageOf(t, r), get("timeline.html", "text/html; charset=utf-8"))
		p, err := pprof.ParseData([]byte(get("gpu.pprof", "application/octet-stream")))
		require.NoError(t, err)
		assert.Equal(t, spans+1, p.Sample[0].Value[0])
		r.Handle(t.Context(), profile.Record{Name: "matmul", Start: time.Unix(2, 0)})
	}
}

func TestHandlerExplainsBadRequests(t *testing.T) {
	h := web.Handler(recorderWith("matmul"))
	assert.Equal(t, http.StatusOK, request(h, http.MethodHead, "/").Code)

	w := request(h, http.MethodPost, "/")
	assert.Equal(t, []any{405, "GET, HEAD"}, []any{w.Code, w.Header().Get("Allow")})
	w = request(h, http.MethodGet, "/trace.xml")
	assert.Equal(t, []any{404, "web: no such file; there are gpu.pprof, table.txt, trace.json and timeline.html\n"}, []any{w.Code, w.Body.String()})
	w = request(web.Handler(nil), http.MethodGet, "/")
	assert.Equal(t, []any{500, "web: Handler was given a nil recorder\n"}, []any{w.Code, w.Body.String()})
}

func TestImportRegistersNothing(t *testing.T) {
	for _, target := range []string{"/", "/debug/gpu/", "/debug/pprof/"} {
		assert.Equal(t, http.StatusNotFound, request(http.DefaultServeMux, http.MethodGet, target).Code)
	}
}

// A hookError calls whileFormatting. A recorder takes the text of an error that has no fields to be fixed,
// and so asks for it only as it writes an output.
type hookError struct{}

var whileFormatting func()

func (hookError) Error() string {
	whileFormatting()
	return "hook"
}

// recorderThatCalls returns a recorder of one failed span, whose trace and page call f while they are being written.
func recorderThatCalls(f func(*profile.Recorder)) *profile.Recorder {
	r := profile.NewRecorder(1000)
	whileFormatting = func() {}
	r.Handle(context.Background(), profile.Record{Name: "hook", Start: time.Unix(1, 0), Err: hookError{}})
	whileFormatting = func() { f(r) }
	return r
}

func TestHandlerBuildsOneResponseAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		held := make(chan struct{})
		h := web.Handler(recorderThatCalls(func(*profile.Recorder) { <-held }))
		go request(h, http.MethodGet, "/trace.json")
		synctest.Wait()

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		w := httptest.NewRecorder()
		h.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "/table.txt", nil))
		assert.Equal(t, []any{503, "web: context deadline exceeded\n"}, []any{w.Code, w.Body.String()})

		close(held)
		assert.Equal(t, http.StatusOK, request(h, http.MethodGet, "/table.txt").Code)
	})
}

func TestHandlerCompressesForClientsThatAcceptIt(t *testing.T) {
	r := recorderWith("matmul")
	get := func(target, accepted string) *httptest.ResponseRecorder {
		w, req := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, target, nil)
		req.Header.Set("Accept-Encoding", accepted)
		web.Handler(r).ServeHTTP(w, req)
		return w
	}
	for accepted, want := range map[string]string{"gzip": "gzip", "br, gzip; q=0.5": "gzip", "gzip;q=0.0": "", "br": "", "": ""} {
		assert.Equal(t, want, get("/trace.json", accepted).Header().Get("Content-Encoding"), accepted)
	}
	assert.Empty(t, get("/gpu.pprof", "gzip").Header().Get("Content-Encoding"), "it is gzip already")

	unzipped, err := gzip.NewReader(get("/trace.json", "gzip").Body)
	require.NoError(t, err)
	trace, err := io.ReadAll(unzipped)
	require.NoError(t, err)
	assert.Equal(t, written(t, r.WriteTrace), string(trace))
}
