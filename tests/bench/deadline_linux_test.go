package bench

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

// A stall gets one ready while nothing is held. Its result begins it, and returns the stream that it
// is behind and the function that ends it.
type stall func(*fixture.Fixture) (begin func() (held *driver.Stream, end func()))

func causedBy(cause fixture.Cause) stall {
	return func(r *fixture.Fixture) func() (*driver.Stream, func()) {
		return func() (*driver.Stream, func()) { return r.Stall(cause) }
	}
}

func BenchmarkDeadlineFull(b *testing.B)     { deadlines(b, causedBy(fixture.FullStream)) }
func BenchmarkDeadlineDefault(b *testing.B)  { deadlines(b, causedBy(fixture.FullDefaultStream)) }
func BenchmarkDeadlineFree(b *testing.B)     { deadlines(b, causedBy(fixture.MemFree)) }
func BenchmarkDeadlineFreeHost(b *testing.B) { deadlines(b, causedBy(fixture.MemFreeHost)) }
func BenchmarkDeadlineModule(b *testing.B)   { deadlines(b, causedBy(fixture.ModuleLoad)) }

func BenchmarkDeadlineOneProc(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	deadlines(b, causedBy(fixture.MemFree))
}

// deadlines times every kind of wait through one stall, from its deadline until it returns. The
// first deadlines have passed already, and the rest are up to 20 ms away. AfterFunc has none.
func deadlines(b *testing.B, prepare stall) {
	r := fixture.GPU(b)
	begin := prepare(r)
	s, idle, p := r.Stream(), r.Stream(), fixture.Keep(profile.New(), nil)(r)
	require.NoError(b, r.Context.Prefill(8))
	gate := r.Hold(s)
	span := p.Start(b.Context(), s, "held")
	span.End()
	e, f := r.Recorded(s), r.Fence(s)
	held, end := begin()
	var after sync.WaitGroup
	waits := []func(context.Context) error{
		held.Wait, s.Wait, idle.Wait, e.Wait, f.Wait, p.Flush,
		func(ctx context.Context) error { _, err := span.Result(ctx); return err },
		func(ctx context.Context) error { return event.WaitAll[event.Waiter](ctx, held, s, idle, e, f) },
		func(ctx context.Context) error { _, err := event.WaitAny[event.Waiter](ctx, held, s, e, f); return err },
	}
	var late []time.Duration
	for most := time.Duration(1); b.Loop(); most = 20 * time.Millisecond {
		for _, wait := range waits {
			deadline := time.Now().Add(rand.N(most))
			ctx, cancel := context.WithDeadline(b.Context(), deadline)
			if err := wait(ctx); errors.Is(err, context.DeadlineExceeded) {
				late = append(late, time.Since(deadline))
			} else {
				check(b, err)
			}
			cancel()
		}
		start := time.Now()
		after.Add(1)
		event.AfterFunc(held, func(error) { after.Done() })
		late = append(late, time.Since(start))
	}
	gate.Open()
	end()
	after.Wait()
	reportSpread(b, late)
}

func BenchmarkDeadlineCrowd(b *testing.B) { crowdDeadlines(b, waitOnStream) }

// The same crowd with nothing of ours shows how much of the lateness is the Go runtime's.
func BenchmarkDeadlineCrowdBare(b *testing.B) { crowdDeadlines(b, bareWait) }

type waitFunc func(context.Context, *driver.Stream) error

func waitOnStream(ctx context.Context, s *driver.Stream) error { return s.Wait(ctx) }

// bareWait waits only for its context.
func bareWait(ctx context.Context, _ *driver.Stream) error {
	<-ctx.Done()
	return ctx.Err()
}

// pastDeadline makes a wait that must time out, and returns how long after the deadline it did.
func pastDeadline(ctx context.Context, b *testing.B, wait waitFunc, s *driver.Stream) time.Duration {
	deadline, _ := ctx.Deadline()
	if err := wait(ctx, s); !errors.Is(err, context.DeadlineExceeded) {
		b.Error("a wait for a stalled stream gave", err)
	}
	return time.Since(deadline)
}

// crowdDeadlines has 12,000 goroutines wait for a full stream, with deadlines that are spread
// over a second.
func crowdDeadlines(b *testing.B, wait waitFunc) {
	r := fixture.GPU(b)
	held, end := r.Stall(fixture.FullStream)
	defer end()
	var late []time.Duration
	threads := status(b, "Threads")
	for b.Loop() {
		round, start := make([]time.Duration, 12_000), time.Now()
		// The contexts are made first. One whose goroutine is held up inside WithDeadline, as a crowd
		// is by the garbage collector, ends that much after its own deadline.
		contexts := make([]context.Context, len(round))
		for i := range contexts {
			contexts[i] = r.After(time.Until(start) + 500*time.Millisecond + rand.N(time.Second))
		}
		var group sync.WaitGroup
		for i, ctx := range contexts {
			group.Go(func() { round[i] = pastDeadline(ctx, b, wait, held) })
		}
		group.Wait()
		late = append(late, round...)
	}
	b.ReportMetric(status(b, "Threads")-threads, "new-threads")
	reportSpread(b, late)
}
