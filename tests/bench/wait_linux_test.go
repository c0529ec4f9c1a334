package bench

import (
	"context"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

// These report their own metrics. Run them with a count, as in -benchtime 500x.

func status(b *testing.B, field string) float64 {
	n := fixture.ProcessStatus(field)
	require.Positive(b, n, "the kernel does not report %s", field)
	return float64(n)
}

func reportSpread(b *testing.B, samples []time.Duration) {
	slices.Sort(samples)
	b.ReportMetric(float64(samples[len(samples)/2]), "p50-ns")
	b.ReportMetric(float64(samples[len(samples)*99/100]), "p99-ns")
	b.ReportMetric(float64(samples[len(samples)-1]), "max-ns")
	b.ReportMetric(0, "ns/op")
}

// lateness is the time from release, which is called after hold, until wait returns.
func lateness(hold time.Duration, release, wait func()) time.Duration {
	released := make(chan time.Time, 1)
	go func() {
		time.Sleep(hold)
		// The poller may be what ran the timer, so get out of step with it.
		for until := time.Now().Add(rand.N(100 * time.Microsecond)); time.Now().Before(until); {
			continue
		}
		released <- time.Now()
		release()
	}()
	wait()
	return time.Since(<-released)
}

func heldWaits(b *testing.B, hold, vary time.Duration) {
	r := fixture.GPU(b)
	s, e := r.Stream(), r.Event(event.NoTiming)
	r.Hold(s).Open()
	var late []time.Duration
	start, cpu := time.Now(), fixture.CPUTime(b)
	for b.Loop() {
		gate := r.Hold(s)
		check(b, e.Record(s))
		late = append(late, lateness(hold+rand.N(vary+1), gate.Open, func() { check(b, e.Wait(b.Context())) }))
	}
	b.ReportMetric(100*float64(fixture.CPUTime(b)-cpu)/float64(time.Since(start)), "cpu-%")
	reportSpread(b, late)
}

func BenchmarkWait2ms(b *testing.B) { heldWaits(b, 2*time.Millisecond, 0) }

func BenchmarkWait2msOneProc(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	heldWaits(b, 2*time.Millisecond, 0)
}

// The hold varies, so that it ends at any point between two polls.
func BenchmarkWait1s(b *testing.B) { heldWaits(b, time.Second, 10*time.Millisecond) }

func BenchmarkCancel(b *testing.B) {
	r := fixture.GPU(b)
	s := r.Stream()
	r.Hold(s)
	e := r.Recorded(s)
	var late []time.Duration
	for b.Loop() {
		ctx, cancel := context.WithCancel(b.Context())
		late = append(late, lateness(rand.N(3*time.Millisecond), cancel, func() {
			if e.Wait(ctx) == nil {
				b.Fatal("a held event was reached")
			}
		}))
	}
	reportSpread(b, late)
}

// A crowd is a goroutine for each of many fences, on 16 held streams.
type crowd struct {
	gates []*event.Gate
	group sync.WaitGroup
}

func gather(b *testing.B, r *fixture.Fixture, streams []*driver.Stream, waiters int) *crowd {
	c := new(crowd)
	for _, s := range streams {
		c.gates = append(c.gates, r.Hold(s))
	}
	fences := make([]*event.Fence, waiters)
	for i := range fences {
		var err error
		fences[i], err = event.NewFence(streams[i%len(streams)])
		check(b, err)
	}
	var started sync.WaitGroup
	started.Add(waiters)
	for _, f := range fences {
		c.group.Go(func() {
			started.Done()
			if err := f.Wait(context.Background()); err != nil {
				b.Error(err)
			}
		})
	}
	started.Wait()
	return c
}

// release returns the time until the last goroutine has run.
func (c *crowd) release() time.Duration {
	start := time.Now()
	for _, g := range c.gates {
		g.Open()
	}
	c.group.Wait()
	return time.Since(start)
}

func sixteenStreams(r *fixture.Fixture) (streams []*driver.Stream) {
	for range 16 {
		streams = append(streams, r.Stream())
	}
	return streams
}

// It reports the worst of its rounds. The threads are the whole process's, the
// driver's own included.
func BenchmarkCrowd(b *testing.B) {
	r := fixture.GPU(b)
	streams := sixteenStreams(r)
	var cpu, awake time.Duration
	for b.Loop() {
		c := gather(b, r, streams, 10_000)
		time.Sleep(time.Second)
		before := fixture.CPUTime(b)
		time.Sleep(time.Second)
		cpu, awake = max(cpu, fixture.CPUTime(b)-before), max(awake, c.release())
	}
	b.ReportMetric(status(b, "Threads")-float64(runtime.GOMAXPROCS(0)), "extra-threads")
	b.ReportMetric(100*cpu.Seconds(), "cpu-%")
	b.ReportMetric(float64(awake), "awake-ns")
	b.ReportMetric(0, "ns/op")
}

func BenchmarkWaiters10k(b *testing.B)  { simulatedCrowd(b, 10_000) }
func BenchmarkWaiters100k(b *testing.B) { simulatedCrowd(b, 100_000) }

// simulatedCrowd times making the fences, parking and waking. Its memory is the
// heap and the stacks that the parked crowd adds.
func simulatedCrowd(b *testing.B, waiters int) {
	live := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc + m.StackInuse)
	}
	var memory float64
	for b.Loop() {
		b.StopTimer()
		r := fixture.Sim(b)
		streams, before := sixteenStreams(r), live()
		b.StartTimer()
		c := gather(b, r, streams, waiters)
		b.StopTimer()
		memory = max(memory, live()-before)
		b.StartTimer()
		c.release()
	}
	require.Positive(b, memory)
	b.ReportMetric(memory, "live-B")
}
