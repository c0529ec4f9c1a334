package cudatest

import (
	"sync"
	"testing"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/profile"
)

// mostSamples is the limit of profile.Samples.
const mostSamples = 1 << 20

// measured has each *testing.B whose function is running and has called BenchmarkWith.
var measured sync.Map

// Benchmark is [BenchmarkWith] and no option.
func Benchmark(b *testing.B, s *driver.Stream, enqueue func() error) {
	b.Helper()
	BenchmarkWith(b, s, enqueue)
}

// BenchmarkWith times the work that enqueue queues on s, with [profile.Measure] and b.N
// samples. It takes the place of a b.Loop, so a second call fails b. -benchtime decides how long it runs, so
// profile.Budget and profile.Noise do nothing; profile.Samples takes the place of b.N.
//
// It reports the median GPU time as ns/op, p95 minus p5 as spread-ns/op, the GPU's clock as MHz, and with
// [profile.Bytes] or [profile.Flops] also MB/s or GFLOP/s. benchstat reads them all. It cancels
// b.SetBytes, whose MB/s would be by the host's clock. It logs the summary if that has a warning.
func BenchmarkWith(b *testing.B, s *driver.Stream, enqueue func() error, opts ...profile.MeasureOption) {
	b.Helper()
	if _, again := measured.LoadOrStore(b, true); again {
		b.Fatal("cudatest: a benchmark has one result, so call Benchmark once, outside any loop; use b.Run for several")
	}
	b.Cleanup(func() {
		measured.Delete(b)
		b.SetBytes(0)
	})
	b.ResetTimer()
	opts = append([]profile.MeasureOption{profile.Samples(min(b.N, mostSamples))}, opts...)
	summary, err := profile.Measure(b.Context(), s, enqueue, opts...)
	b.StopTimer()
	if err != nil {
		b.Fatalf("cudatest: %v", err)
	}
	b.ReportMetric(float64(summary.Median), "ns/op")
	b.ReportMetric(float64(summary.Spread()), "spread-ns/op")
	for unit, value := range map[string]float64{
		"MB/s": summary.BytesPerSecond / 1e6, "GFLOP/s": summary.FlopsPerSecond / 1e9, "MHz": float64(summary.ClockMHz),
	} {
		if value > 0 {
			b.ReportMetric(value, unit)
		}
	}
	if len(summary.Warnings()) > 0 {
		b.Log("cudatest:", summary)
	}
}
