package bench

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpulog"
)

// BenchmarkLog serves one request at a time, in ten spans, while another goroutine adds host spans to make 100,000 records a second. It
// takes turns of half a second with a log and without. "again" is a second case without, which shows how far two equal ones differ. Each has a Recorder.
// Run it with -benchtime 30x.
func BenchmarkLog(b *testing.B) {
	const rate, turn = 100_000, 500 * time.Millisecond
	r := fixture.GPU(b)
	log := fixture.Keep(gpulog.Create(b.TempDir()))(r)
	host, err := r.HostBuffer(1024)
	require.NoError(b, err)
	device, err := r.DeviceBuffer(1024)
	require.NoError(b, err)
	q, s := &request{b, r, host, device}, r.Stream()
	cases := []*struct {
		name    string
		p       *profile.Profiler
		times   []time.Duration
		cpu     time.Duration
		records int
	}{{name: "off", p: recording(b, r)}, {name: "on", p: recording(b, r, profile.To(log))}, {name: "again", p: recording(b, r)}}
	turns := 0
	for b.Loop() {
		turns++
		for _, c := range cases {
			cpu, start := fixture.CPUTime(b), time.Now()
			var others sync.WaitGroup
			var made atomic.Int64
			added := 0
			others.Go(func() {
				for ; time.Since(start) < turn; time.Sleep(time.Millisecond) {
					for ; added+int(made.Load()) < int(rate*time.Since(start).Seconds()); added++ {
						c.p.StartHost(context.Background(), "tokenize", slog.String("model", "bert-large"), slog.Int("tokens", added)).End()
					}
				}
			})
			for ctx := r.Soon(); time.Since(start) < turn; made.Add(int64(len(requestSteps))) {
				began := time.Now()
				q.inTenSpans(c.p, s)
				check(b, s.Wait(ctx))
				c.times = append(c.times, time.Since(began))
			}
			others.Wait()
			check(b, c.p.Flush(r.Soon()))
			c.cpu, c.records = c.cpu+fixture.CPUTime(b)-cpu, c.records+added+int(made.Load())
		}
	}
	for _, c := range cases {
		slices.Sort(c.times)
		for unit, permille := range map[string]int{"-p50-ns": 500, "-p99-ns": 990, "-p99.9-ns": 999} {
			b.ReportMetric(float64(c.times[len(c.times)*permille/1000]), c.name+unit)
		}
		b.ReportMetric(float64(c.cpu)/float64(time.Duration(turns)*turn), c.name+"-cores")
	}
	b.ReportMetric(float64(cases[1].records)/(time.Duration(turns)*turn).Seconds(), "records/s")
	b.ReportMetric(0, "ns/op")
}
