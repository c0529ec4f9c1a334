package bench

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

// BenchmarkManyGraphs gives the time for each graph of one span to be captured, and for its profiler to be closed,
// among so many. bare-ns is the same capture with two kernels in place of the span's marks, which is the driver's share. It uses a GPU if there is one.
func BenchmarkManyGraphs(b *testing.B) {
	for _, n := range []int{3_000, 30_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			var bare, capturing, closing []time.Duration
			for b.Loop() {
				gpuOrSim(b).Within(func(r *fixture.Fixture) {
					s, start := r.Stream(), time.Now()
					for range n {
						r.Graph(s, func() { r.Work(s, 0); r.Work(s, 0) })
					}
					bare = append(bare, time.Since(start))
				})
				gpuOrSim(b).Within(func(r *fixture.Fixture) {
					s, p := r.Stream(), profile.New(profile.InGraphs(), profile.Prefill(r.Context, 1))
					runtime.GC()
					start := time.Now()
					for range n {
						r.Graph(s, func() { p.Start(context.Background(), s, "k").End() })
					}
					captured := time.Now()
					check(b, p.Close())
					capturing, closing = append(capturing, captured.Sub(start)), append(closing, time.Since(captured))
				})
			}
			b.ReportMetric(median(capturing)/float64(n), "ns/op")
			b.ReportMetric(median(bare)/float64(n), "bare-ns")
			b.ReportMetric(median(closing)/float64(n), "close-ns/graph")
		})
	}
}

// BenchmarkIdleSpans gives what OnStall costs in a second in which so many spans are open, and none is near its limit.
func BenchmarkIdleSpans(b *testing.B) {
	for _, n := range []int{800, 8000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			r := gpuOrSim(b)
			s, p := r.Stream(), fixture.Keep(profile.New(profile.OnStall(time.Hour, nil)), nil)(r)
			for range n / 2 {
				defer p.StartHost(context.Background(), "request").End()
				defer p.Start(context.Background(), s, "batch").End()
			}
			time.Sleep(time.Second)
			runtime.GC()
			b.ReportAllocs()
			start, before := time.Now(), fixture.CPUTime(b)
			for b.Loop() {
				time.Sleep(time.Second)
			}
			b.ReportMetric(100*float64(fixture.CPUTime(b)-before)/float64(time.Since(start)), "%cpu")
		})
	}
}

func gpuOrSim(b *testing.B) *fixture.Fixture {
	if _, err := driver.Load(); err != nil {
		return fixture.Sim(b)
	}
	return fixture.GPU(b)
}
