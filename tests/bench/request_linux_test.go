package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/kernels"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

// A request is a copy, eight kernels of 20 µs and a copy back. rivals/baseline.c has the same.
type request struct {
	b            *testing.B
	r            *fixture.Fixture
	host, device kernels.Buffer
}

var requestSteps = [...]string{"upload", "k1", "k2", "k3", "k4", "k5", "k6", "k7", "k8", "download"}

const lastStep = len(requestSteps) - 1

func (q *request) step(s *driver.Stream, i int) {
	switch i {
	case 0:
		check(q.b, q.r.Copy(s, q.device, q.host))
	case lastStep:
		check(q.b, q.r.Copy(s, q.host, q.device))
	default:
		check(q.b, q.r.Spin(s, 20*time.Microsecond))
	}
}

func (q *request) inThreeSpans(p *profile.Profiler, s *driver.Stream) {
	for _, steps := range [][2]int{{0, 1}, {1, lastStep}, {lastStep, lastStep + 1}} {
		span := p.Start(context.Background(), s, requestSteps[steps[0]])
		for i := steps[0]; i < steps[1]; i++ {
			q.step(s, i)
		}
		span.End()
	}
}

func (q *request) inTenSpans(p *profile.Profiler, s *driver.Stream) {
	span := p.Start(context.Background(), s, requestSteps[0])
	for i := range lastStep {
		q.step(s, i)
		span = span.Next(requestSteps[i+1])
	}
	q.step(s, lastStep)
	span.End()
}

// BenchmarkRequest serves one request at a time. The cases take turns of 200 requests, each on a
// stream of its own. A case's time is the median of its turns' means.
func BenchmarkRequest(b *testing.B) {
	for _, kib := range []int{4, 1024} {
		b.Run(fmt.Sprint(kib, "KiB"), func(b *testing.B) { requests(b, kib<<10) })
	}
}

func requests(b *testing.B, bytes int) {
	const turn = 200
	r := fixture.GPU(b)
	p, inGraphs := recording(b, r), recording(b, r, profile.InGraphs())
	host, err := r.HostBuffer(bytes / 4)
	require.NoError(b, err)
	device, err := r.DeviceBuffer(bytes / 4)
	require.NoError(b, err)
	q, capturing := &request{b, r, host, device}, r.Stream()
	bare := r.Graph(capturing, func() { q.inTenSpans(nil, capturing) })
	marked := r.Graph(capturing, func() { q.inTenSpans(inGraphs, capturing) })
	cases := map[string]func(*driver.Stream){
		"none":      func(s *driver.Stream) { q.inTenSpans(nil, s) },
		"three":     func(s *driver.Stream) { q.inThreeSpans(p, s) },
		"ten":       func(s *driver.Stream) { q.inTenSpans(p, s) },
		"graph":     func(s *driver.Stream) { check(b, bare.Launch(s)) },
		"graph-ten": func(s *driver.Stream) { check(b, marked.Launch(s)) },
		"launch-ten": func(s *driver.Stream) {
			_, err := inGraphs.Launch(context.Background(), s, marked, "request")
			check(b, err)
		},
	}
	streams, means := map[string]*driver.Stream{}, map[string][]time.Duration{}
	for name := range cases {
		streams[name] = r.Stream()
	}
	for b.Loop() {
		for name, queue := range cases {
			s, ctx, start := streams[name], r.Soon(), time.Now()
			for range turn {
				queue(s)
				check(b, s.Wait(ctx))
			}
			means[name] = append(means[name], time.Since(start)/turn)
		}
	}
	for name := range cases {
		b.ReportMetric(median(means[name]), name+"-ns")
	}
	for _, name := range []string{"three", "ten"} {
		b.ReportMetric(median(means[name])-median(means["none"]), name+"-added-ns")
	}
	b.ReportMetric(median(means["graph-ten"])/median(means["graph"]), "graph-times")
}

// BenchmarkStreams is the time for one 20 ms kernel on each of so many streams, in spans and not.
func BenchmarkStreams(b *testing.B) {
	for _, n := range []int{8, 9, 32} {
		b.Run(fmt.Sprint("on", n), func(b *testing.B) {
			r := fixture.GPU(b)
			streams := make([]*driver.Stream, n)
			for i := range streams {
				streams[i] = r.Stream()
			}
			cases := map[string]*profile.Profiler{"bare-ns": nil, "ns/op": recording(b, r, profile.Prefill(r.Context, n))}
			samples := map[string][]time.Duration{}
			for b.Loop() {
				for unit, p := range cases {
					start := time.Now()
					for _, s := range streams {
						span := p.Start(context.Background(), s, "k")
						r.Work(s, 20*time.Millisecond)
						span.End()
					}
					for _, s := range streams {
						check(b, s.Synchronize())
					}
					samples[unit] = append(samples[unit], time.Since(start))
				}
			}
			for unit := range cases {
				b.ReportMetric(median(samples[unit]), unit)
			}
		})
	}
}
