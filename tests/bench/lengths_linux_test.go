package bench

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

// These run a loop of one launch and one wait, for kernels of each length and each way to wait. The
// time is from the launch until the wait returns, less the kernel's. Run them with -benchtime 1x.

var rowTime = flag.Duration("row", 2*time.Second, "the GPU time for one way to wait, at one length")

// A way makes a function that waits for the work on a stream.
type way struct {
	name string
	on   func(r *fixture.Fixture, s *driver.Stream) (wait func() error)
}

func withDeadline(wait func(context.Context) error) func() error {
	return func() error {
		ctx, cancel := context.WithTimeout(context.Background(), fixture.Patience)
		defer cancel()
		return wait(ctx)
	}
}

func afterRecord(e *event.Event, s *driver.Stream, wait func() error) func() error {
	return func() error {
		if err := e.Record(s); err != nil {
			return err
		}
		return wait()
	}
}

var (
	streamWait = way{"wait", func(_ *fixture.Fixture, s *driver.Stream) func() error { return withDeadline(s.Wait) }}
	eventWait  = way{"event", func(r *fixture.Fixture, s *driver.Stream) func() error {
		e := r.Event(event.NoTiming)
		return afterRecord(e, s, withDeadline(e.Wait))
	}}
	blockingSync = way{"block", func(r *fixture.Fixture, s *driver.Stream) func() error {
		e := r.Event(event.NoTiming | event.BlockingSync)
		return afterRecord(e, s, e.Synchronize)
	}}
	spinning = way{"spin", func(r *fixture.Fixture, s *driver.Stream) func() error {
		e := r.Event(event.NoTiming)
		return afterRecord(e, s, e.Synchronize)
	}}
)

// A pattern gives the length of a stream's n'th kernel.
type pattern func(random *rand.Rand, n int) time.Duration

func steady(d time.Duration) pattern {
	return func(random *rand.Rand, _ int) time.Duration { return d + time.Duration(random.IntN(20_000)) }
}

func erratic(d time.Duration) pattern {
	return func(random *rand.Rand, _ int) time.Duration { return d/2 + time.Duration(random.Int64N(int64(d))) }
}

func alternating(even, odd pattern) pattern {
	return func(random *rand.Rand, n int) time.Duration { return [2]pattern{even, odd}[n%2](random, n) }
}

var patterns = []struct {
	name string
	of   func(time.Duration) pattern
}{{"steady", steady}, {"erratic", erratic}}

func lengthName(d time.Duration) string {
	if d < time.Millisecond {
		return fmt.Sprintf("%dus", d.Microseconds())
	}
	return d.String()
}

// A loop is one way's waits on its own streams, each with a goroutine.
type loop struct {
	kernels pattern
	streams []*loopStream

	cpu, elapsed time.Duration
}

type loopStream struct {
	request func(d time.Duration) error // launches a kernel, and waits for it
	random  *rand.Rand                  // the same for every way
	late    []time.Duration
	lengths []time.Duration
}

func newLoop(r *fixture.Fixture, w way, streams int, kernels pattern) *loop {
	l := &loop{kernels: kernels}
	for range streams {
		s := r.Stream()
		wait := w.on(r, s)
		l.add(func(d time.Duration) error { return errors.Join(r.Spin(s, d), wait()) })
	}
	return l
}

func (l *loop) add(request func(time.Duration) error) {
	l.streams = append(l.streams, &loopStream{request: request, random: rand.New(rand.NewPCG(1, uint64(len(l.streams))))})
}

// run makes so many waits on each stream.
func (l *loop) run(b *testing.B, waits int) {
	start, cpu := time.Now(), fixture.CPUTime(b)
	var group sync.WaitGroup
	for _, s := range l.streams {
		group.Go(func() {
			for range waits {
				d, launched := l.kernels(s.random, len(s.late)), time.Now()
				err := s.request(d)
				if s.late, s.lengths = append(s.late, time.Since(launched)-d), append(s.lengths, d); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
	l.cpu, l.elapsed = l.cpu+fixture.CPUTime(b)-cpu, l.elapsed+time.Since(start)
}

// late returns the times of every step'th wait from the first one on.
func (l *loop) late(first, step int) (times []time.Duration) {
	for _, s := range l.streams {
		for i := first; i < len(s.late); i += step {
			times = append(times, s.late[i])
		}
	}
	return times
}

// report gives the lateness of each stream's waits from the first one on, and the CPU.
func (l *loop) report(b *testing.B, name string, first int) {
	reportLateness(b, name, l.late(first, 1))
	b.ReportMetric(100*float64(l.cpu)/float64(l.elapsed), name+"-cpu-%")
}

// compareWays runs the ways in turns, so that a drift of the host hits them all. Nothing is left out as
// a warm-up, so the figures include the waits from which a stream's lengths are learnt.
func compareWays(b *testing.B, streams int, mean time.Duration, kernels pattern, ways ...way) []*loop {
	const rounds, mostWaits = 4, 1000
	r := fixture.GPU(b)
	var loops []*loop
	for _, w := range ways {
		loops = append(loops, newLoop(r, w, streams, kernels))
	}
	waits := max(min(int(*rowTime/mean), mostWaits)/rounds, 1)
	for b.Loop() {
		for range rounds {
			for _, l := range loops {
				l.run(b, waits)
			}
		}
	}
	for i, l := range loops {
		l.report(b, ways[i].name, 0)
	}
	b.ReportMetric(0, "ns/op")
	return loops
}

func reportLateness(b *testing.B, name string, late []time.Duration) {
	b.ReportMetric(float64(quantile(late, 0.5)), name+"-p50-ns")
	b.ReportMetric(float64(quantile(late, 0.95)), name+"-p95-ns")
	b.ReportMetric(float64(quantile(late, 0.99)), name+"-p99-ns")
}

func eachLength(b *testing.B, streams int, lengths []time.Duration, ways ...way) {
	for _, d := range lengths {
		for _, p := range patterns {
			b.Run(lengthName(d)+"/"+p.name, func(b *testing.B) { compareWays(b, streams, d, p.of(d), ways...) })
		}
	}
}

const ms = time.Millisecond

func BenchmarkLengths(b *testing.B) {
	eachLength(b, 1, []time.Duration{50 * time.Microsecond, ms / 5, ms, 2 * ms, 5 * ms, 20 * ms, 100 * ms, time.Second}, streamWait, blockingSync, spinning)
}

func BenchmarkEventLengths(b *testing.B) {
	eachLength(b, 1, []time.Duration{ms, 5 * ms, 20 * ms}, eventWait, blockingSync)
}

func BenchmarkTwoStreams(b *testing.B) {
	eachLength(b, 2, []time.Duration{5 * ms, 20 * ms}, streamWait, blockingSync)
}

// Blocking sync is left out, since its records would make the streams take turns.
func BenchmarkSixteenStreams(b *testing.B) {
	eachLength(b, 16, []time.Duration{5 * ms, 20 * ms}, streamWait)
}

func BenchmarkBellsOff(b *testing.B) {
	b.Setenv("CUEVENT_BELLS", "off")
	eachLength(b, 1, []time.Duration{5 * ms, 20 * ms, 100 * ms}, streamWait)
}

func BenchmarkAlternating(b *testing.B) {
	for _, p := range patterns {
		b.Run(p.name, func(b *testing.B) {
			ways := []way{streamWait, blockingSync}
			for i, l := range compareWays(b, 1, 10*ms, alternating(p.of(ms), p.of(20*ms)), ways...) {
				reportLateness(b, ways[i].name+"-1ms", l.late(0, 2))
				reportLateness(b, ways[i].name+"-20ms", l.late(1, 2))
			}
		})
	}
}

// It counts the empty kernels on 40 other streams that are held up, at worst, while 20 ms kernels are waited for.
func BenchmarkBystanders(b *testing.B) {
	for _, w := range []way{streamWait, eventWait} {
		for _, streams := range []int{1, 2, 3, 4, 16} {
			b.Run(fmt.Sprint(w.name, "/", streams), func(b *testing.B) {
				r := fixture.GPU(b)
				l := newLoop(r, w, streams, steady(20*ms))
				others := make([]*driver.Stream, 40)
				for i := range others {
					others[i] = r.Stream()
				}
				held := 0
				for b.Loop() {
					for range 20 {
						waited := fixture.Go(func() error {
							l.run(b, 1)
							return nil
						})
						time.Sleep(5 * ms)
						held = max(held, countHeld(b, r, others))
						check(b, waited())
					}
				}
				b.ReportMetric(float64(held), "held")
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

func countHeld(b *testing.B, r *fixture.Fixture, streams []*driver.Stream) (held int) {
	for _, s := range streams {
		r.Work(s, 0)
	}
	time.Sleep(5 * ms)
	for _, s := range streams {
		idle, err := s.Query()
		if check(b, err); !idle {
			held++
		}
	}
	return held
}

// Each processor has four goroutines that never block.
func BenchmarkSaturated(b *testing.B) {
	const work = 5 * ms
	r := fixture.GPU(b)
	s := r.Stream()
	var (
		stop atomic.Bool
		busy sync.WaitGroup
	)
	defer busy.Wait()
	defer stop.Store(true)
	for range 4 * runtime.GOMAXPROCS(0) {
		busy.Go(func() {
			for !stop.Load() {
				continue
			}
		})
	}
	var waits, sleeps []time.Duration
	for b.Loop() {
		r.Work(s, work)
		start := time.Now()
		require.NoError(b, withDeadline(s.Wait)())
		waits = append(waits, time.Since(start)-work)
		start = time.Now()
		time.Sleep(work)
		sleeps = append(sleeps, time.Since(start)-work)
	}
	reportLateness(b, "wait", waits)
	reportLateness(b, "sleep", sleeps)
	b.ReportMetric(0, "ns/op")
}

func quantile[T time.Duration | float64](samples []T, q float64) T {
	return slices.Sorted(slices.Values(samples))[min(max(int(q*float64(len(samples))), 0), len(samples)-1)]
}
