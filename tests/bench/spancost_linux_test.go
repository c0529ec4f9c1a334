package bench

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

// These compare spans with bare timing records in the same places. Run them with -benchtime 1x.

// A pipeline runs the three stages of a request, each on a stream of its own.
type pipeline struct {
	streams [3]*driver.Stream
	stages  [3]func() error
	marks   [6]*event.Event // for the bare records
}

var stageNames = [3]string{"upload", "compute", "download"}

func newPipeline(r *fixture.Fixture) *pipeline {
	p := new(pipeline)
	for i := range p.streams {
		p.streams[i], p.marks[2*i], p.marks[2*i+1] = r.Stream(), r.Event(0), r.Event(0)
	}
	return p
}

// queue returns a fence behind one request.
func (p *pipeline) queue(m marking) (*event.Fence, error) {
	for i, s := range p.streams {
		if i > 0 {
			if err := s.WaitStream(p.streams[i-1]); err != nil {
				return nil, err
			}
		}
		if err := m.queue(p, i); err != nil {
			return nil, err
		}
	}
	return event.NewFence(p.streams[2])
}

// A marking is a way to mark the start and the end of each stage.
type marking struct {
	name     string
	records  bool
	profiler *profile.Profiler // or nil
}

func (m marking) queue(p *pipeline, stage int) error {
	s := p.streams[stage]
	if !m.records {
		defer m.profiler.Start(context.Background(), s, stageNames[stage]).End()
		return p.stages[stage]()
	}
	if err := p.marks[2*stage].Record(s); err != nil {
		return err
	}
	if err := p.stages[stage](); err != nil {
		return err
	}
	return p.marks[2*stage+1].Record(s)
}

// compareMarkings gives each marking turns of a fifth of a second. In a turn, serve works until the
// given time and appends how long each request took. The CPU time includes reading a turn's last spans.
func compareMarkings(b *testing.B, r *fixture.Fixture, serve func(m marking, until time.Time, took []time.Duration) []time.Duration) {
	const turn = 200 * time.Millisecond
	spans := func(opts ...profile.Option) *profile.Profiler {
		return recordingLast(b, r, 10_000, append(opts, profile.Prefill(r.Context, 256))...)
	}
	markings := []marking{
		{name: "none"},
		{name: "records", records: true},
		{name: "spans", profiler: spans()},
		{name: "onstall", profiler: spans(profile.OnStall(time.Second, nil))},
		{name: "breadcrumbs", profiler: spans(profile.Breadcrumbs())},
		{name: "ingraphs", profiler: spans(profile.InGraphs())},
	}
	results := make([]struct {
		took         []time.Duration
		elapsed, cpu time.Duration
	}, len(markings))
	for _, m := range markings {
		serve(m, time.Now().Add(turn/4), nil)
		check(b, m.profiler.Flush(r.Soon()))
	}
	for b.Loop() {
		for range *rowTime / turn {
			for i, m := range markings {
				result, start, cpu := &results[i], time.Now(), fixture.CPUTime(b)
				result.took = serve(m, start.Add(turn), result.took)
				result.elapsed += time.Since(start)
				check(b, m.profiler.Flush(r.Soon()))
				result.cpu += fixture.CPUTime(b) - cpu
			}
		}
	}
	for i, result := range results {
		var total time.Duration
		for _, d := range result.took {
			total += d
		}
		name, count := markings[i].name, float64(len(result.took))
		b.ReportMetric(float64(total)/count, name+"-mean-ns")
		b.ReportMetric(float64(quantile(result.took, 0.99)), name+"-p99-ns")
		b.ReportMetric(count/result.elapsed.Seconds(), name+"-per-s")
		b.ReportMetric(100*float64(result.cpu)/float64(result.elapsed), name+"-cpu-%")
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkSpanCost serves one request at a time, of kernels of 10, 170 and 10 µs. A goroutine
// of its own waits for each, as in a server.
//
// A wait is polled in steps of 32 µs from its start. If every request is the same, each marking meets those steps
// at a phase of its own, which can be worth more than the marks. So the second case varies the long kernel by one step.
func BenchmarkSpanCost(b *testing.B) {
	b.Run("steady", func(b *testing.B) { spanCost(b, func() time.Duration { return 170 * time.Microsecond }) })
	b.Run("varied", func(b *testing.B) {
		random := rand.New(rand.NewPCG(1, 2))
		spanCost(b, func() time.Duration { return time.Duration(154_000 + random.IntN(32_000)) })
	})
}

func spanCost(b *testing.B, computeTime func() time.Duration) {
	const copyTime = 10 * time.Microsecond
	r := fixture.GPU(b)
	p := newPipeline(r)
	p.stages = [3]func() error{
		func() error { return r.Spin(p.streams[0], copyTime) },
		func() error { return r.Spin(p.streams[1], computeTime()) },
		func() error { return r.Spin(p.streams[2], copyTime) },
	}
	reply := make(chan error, 1)
	compareMarkings(b, r, func(m marking, until time.Time, took []time.Duration) []time.Duration {
		for start := time.Now(); start.Before(until); start = time.Now() {
			done, err := p.queue(m)
			check(b, err)
			go func() { reply <- done.Wait(context.Background()) }()
			check(b, <-reply)
			took = append(took, time.Since(start))
		}
		return took
	})
}
