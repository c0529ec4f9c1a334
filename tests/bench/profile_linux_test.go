package bench

import (
	"context"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

// recording returns a profiler with the default limits that feeds a Recorder. It
// fails the benchmark unless every span was measured and delivered.
func recording(b *testing.B, r *fixture.Fixture, opts ...profile.Option) *profile.Profiler {
	return recordingLast(b, r, 1000, opts...)
}

// recordingLast is recording with a Recorder that keeps so many records.
func recordingLast(b *testing.B, r *fixture.Fixture, records int, opts ...profile.Option) *profile.Profiler {
	rec := profile.NewRecorder(records)
	p := fixture.Keep(profile.New(append(opts, profile.To(rec))...), nil)(r)
	b.Cleanup(func() {
		require.NoError(b, p.Flush(r.Soon()))
		require.Zero(b, p.Losses())
		for _, s := range rec.Stats() {
			require.Zero(b, s.Failed)
		}
	})
	return p
}

func BenchmarkSpan(b *testing.B)            { emptySpans(b) }
func BenchmarkSpanInGraphs(b *testing.B)    { emptySpans(b, profile.InGraphs()) }
func BenchmarkSpanOnStall(b *testing.B)     { emptySpans(b, profile.OnStall(time.Second, nil)) }
func BenchmarkSpanBreadcrumbs(b *testing.B) { emptySpans(b, profile.Breadcrumbs()) }

func emptySpans(b *testing.B, opts ...profile.Option) {
	r := fixture.GPU(b)
	s, p := r.Stream(), recording(b, r, opts...)
	for b.Loop() {
		p.Start(context.Background(), s, "k").End()
	}
}

func BenchmarkNext(b *testing.B) {
	r := fixture.GPU(b)
	span := recording(b, r).Start(context.Background(), r.Stream(), "k")
	for b.Loop() {
		span = span.Next("k")
	}
	span.End()
}

func BenchmarkSpanNil(b *testing.B) {
	var p *profile.Profiler
	for b.Loop() {
		p.Start(context.Background(), nil, "k").End()
	}
}

func BenchmarkKernelsInSpans(b *testing.B) {
	r := fixture.GPU(b)
	kernelStream(b, r, recording(b, r))
}

func BenchmarkKernelsWithBreadcrumbs(b *testing.B) {
	r := fixture.GPU(b)
	kernelStream(b, r, recording(b, r, profile.Breadcrumbs()))
}

func BenchmarkKernelsBare(b *testing.B) { kernelStream(b, fixture.GPU(b), nil) }

func kernelStream(b *testing.B, r *fixture.Fixture, p *profile.Profiler) {
	s := r.Stream()
	b.ResetTimer()
	for range b.N {
		span := p.Start(context.Background(), s, "k")
		check(b, r.Spin(s, 100*time.Microsecond))
		span.End()
	}
	check(b, s.Synchronize())
	b.StopTimer()
}

// These report the peak memory of their process, so run each alone.
func BenchmarkSpans1M(b *testing.B)  { peakAfter(b, 1e6) }
func BenchmarkSpans10M(b *testing.B) { peakAfter(b, 1e7) }

func peakAfter(b *testing.B, spans int) {
	r := fixture.GPU(b)
	s, p := r.Stream(), recording(b, r)
	for b.Loop() {
		for range spans {
			p.Start(context.Background(), s, "k").End()
		}
	}
	check(b, p.Flush(r.Soon()))
	var u syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &u))
	b.ReportMetric(float64(u.Maxrss)*1024, "peak-B")
}
