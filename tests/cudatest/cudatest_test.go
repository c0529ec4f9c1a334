package cudatest_test

import (
	"flag"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/tests/cudatest"
)

// A witness notes how a test would have ended.
type witness struct {
	testing.TB
	ending string
}

func (w *witness) Fatalf(format string, args ...any) { w.end("fail: "+format, args) }
func (w *witness) Skipf(format string, args ...any)  { w.end("skip: "+format, args) }

func (w *witness) end(format string, args []any) {
	w.ending = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

// ending calls Require, and returns how it ended the test, or "".
func ending(t *testing.T) string {
	w := &witness{TB: t}
	var group sync.WaitGroup
	group.Go(func() { cudatest.Require(w) })
	group.Wait()
	return w.ending
}

func TestRequireSkipsWithTheReasonUnlessAGPUIsRequired(t *testing.T) {
	skip, fail := `^skip: needs a GPU: CUDA is unavailable: .+`, `^fail: .*CUEVENT_REQUIRE_GPU is set.*CUDA is unavailable`
	if _, err := driver.Load(); err == nil {
		skip, fail = "^$", "^$"
	}
	for setting, want := range map[string]string{"": skip, "0": skip, "1": fail, "true": fail, "yes": `^fail: .*"yes"; set it to 1 or 0`} {
		t.Setenv("CUEVENT_REQUIRE_GPU", setting+" ") // as cmd.exe leaves it
		assert.Regexp(t, want, ending(t), setting)
	}
}

func TestBenchmarkReportsDeviceTimeInTheStandardFormat(t *testing.T) {
	benchtime := flag.Lookup("test.benchtime").Value
	defer func(old string) { require.NoError(t, benchtime.Set(old)) }(benchtime.String())
	require.NoError(t, benchtime.Set("20x"))

	r := fixture.Sim(t)
	s := r.Stream()
	result := testing.Benchmark(func(b *testing.B) {
		b.SetBytes(1e6)
		cudatest.Benchmark(b, s, func() error {
			time.Sleep(time.Millisecond)
			return r.Spin(s, 10*time.Microsecond)
		})
	})
	assert.Regexp(t, `^\s*20\s+10000 ns/op\s+\d+ spread-ns/op$`, result.String())

	result = testing.Benchmark(func(b *testing.B) {
		cudatest.BenchmarkWith(b, s, func() error { return r.Spin(s, 10*time.Microsecond) },
			profile.ColdCache(), profile.Bytes(1e6), profile.Flops(5e6))
	})
	assert.Regexp(t, `^\s*20\s+10000 ns/op\s+100000.00 MB/s\s+500.0 GFLOP/s\s+\d+ spread-ns/op$`, result.String())
}

func TestASecondBenchmarkDoesNotReplaceTheFirstInSilence(t *testing.T) {
	r := fixture.Sim(t)
	s, finished := r.Stream(), 0
	result := testing.Benchmark(func(b *testing.B) {
		for range 2 {
			cudatest.Benchmark(b, s, func() error { return r.Spin(s, time.Microsecond) })
			finished++
		}
	})
	assert.Equal(t, 1, finished)
	assert.Zero(t, result.N, "the benchmark did not fail")
}
