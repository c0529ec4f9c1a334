package web_test

import (
	"context"
	"errors"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/web"
)

func ExampleHandler() {
	rec := profile.NewRecorder(10_000)
	mux := http.NewServeMux()
	mux.Handle("/debug/gpu/", web.Handler(rec))

	// A Profiler would supply the records, and an http.Server the request.
	rec.Handle(context.Background(), profile.Record{Name: "matmul", Duration: 850 * time.Microsecond})
	response := httptest.NewRecorder()
	mux.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/debug/gpu/table.txt", nil))
	os.Stdout.Write(response.Body.Bytes())
	// Output:
	//   count  failed  total   mean    p50    p95    p99    max  queue-mean  queue-p99  host-mean  host-p99  name
	//       1       0  850µs  850µs  850µs  850µs  850µs  850µs           -          -         0s        0s  matmul
}

func ExampleWriteHTML() {
	rec := profile.NewRecorder(10_000)
	// Give rec to a Profiler and run the work. Then:
	f, err := os.Create(filepath.Join(os.TempDir(), "timeline.html"))
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(web.WriteHTML(f, rec), f.Close()); err != nil {
		log.Fatal(err)
	}
}
