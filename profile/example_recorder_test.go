package profile_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/cuevent/cuevent/profile"
)

// A Recorder usually gets its records from a Profiler. These are made up.
func ExampleRecorder() {
	rec := profile.NewRecorder(10_000)
	for _, r := range []profile.Record{
		{Name: "upload", Duration: 120 * time.Microsecond},
		{Name: "matmul", Duration: 850 * time.Microsecond},
		{Name: "matmul", Duration: 850 * time.Microsecond},
		{Name: "matmul", Err: errors.New("device fault")},
	} {
		rec.Handle(context.Background(), r)
	}
	if err := rec.WriteTable(os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	//   count  failed  total   mean    p50    p95    p99    max  queue-mean  queue-p99  host-mean  host-p99  name
	//       2       1  1.7ms  850µs  850µs  850µs  850µs  850µs           -          -         0s        0s  matmul
	//       1       0  120µs  120µs  120µs  120µs  120µs  120µs           -          -         0s        0s  upload
}

// Statistics cover every record, however few are kept.
func ExampleRecorder_Stats() {
	rec := profile.NewRecorder(10)
	for range 1000 {
		rec.Handle(context.Background(), profile.Record{Name: "decode", Duration: 2 * time.Millisecond})
	}
	s := rec.Stats()[0]
	fmt.Println(len(rec.Records()), "kept of", s.Count, "with p99", s.P99)
	// Output: 10 kept of 1000 with p99 2ms
}

func ExampleRecorder_WriteTrace() {
	rec := profile.NewRecorder(10_000)
	// Give rec to a Profiler and run the work. Then, for ui.perfetto.dev:
	f, err := os.Create(filepath.Join(os.TempDir(), "trace.json"))
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(rec.WriteTrace(f), f.Close()); err != nil {
		log.Fatal(err)
	}
}
