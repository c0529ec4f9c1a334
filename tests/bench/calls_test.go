package bench

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/pool"
)

// check costs less than require, which would show in these times.
func check(b *testing.B, err error) {
	if err != nil {
		b.Fatal(err)
	}
}

// completePair returns two timing events that have been reached.
func completePair(b *testing.B) (start, end *event.Event) {
	r := fixture.GPU(b)
	s := r.Stream()
	start, end = r.Recorded(s), r.Recorded(s)
	require.NoError(b, end.Synchronize())
	return start, end
}

func BenchmarkQuery(b *testing.B) {
	_, e := completePair(b)
	for b.Loop() {
		if complete, err := e.Query(); !complete {
			b.Fatal(err)
		}
	}
}

func BenchmarkElapsed(b *testing.B) {
	start, end := completePair(b)
	for b.Loop() {
		_, err := start.Elapsed(end)
		check(b, err)
	}
}

func BenchmarkRecordNoTiming(b *testing.B) { record(b, event.NoTiming) }
func BenchmarkRecordTiming(b *testing.B)   { record(b, 0) }

func record(b *testing.B, flags event.Flags) {
	r := fixture.GPU(b)
	s, e := r.Stream(), r.Event(flags)
	for b.Loop() {
		check(b, e.Record(s))
	}
	check(b, s.Synchronize())
}

func newPool(b *testing.B) *pool.Pool {
	r := fixture.GPU(b)
	return fixture.Keep(pool.New(r.Context))(r)
}

func BenchmarkAcquire(b *testing.B) {
	p := newPool(b)
	for b.Loop() {
		e, err := p.Acquire()
		check(b, err)
		check(b, e.Close())
	}
}

// together shares b.N calls of op among goroutines. The time is the wall time over all the calls.
func together(b *testing.B, goroutines int, op func() error) {
	b.ResetTimer()
	var group sync.WaitGroup
	for range goroutines {
		group.Go(func() {
			for range (b.N + goroutines - 1) / goroutines {
				if err := op(); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
	b.StopTimer()
}

func BenchmarkAcquire16(b *testing.B) {
	p := newPool(b)
	together(b, 16, func() error {
		e, err := p.Acquire()
		if err != nil {
			return err
		}
		return e.Close()
	})
}

func BenchmarkFence8(b *testing.B) {
	s := fixture.GPU(b).Stream()
	together(b, 8, func() error {
		f, err := event.NewFence(s)
		if err != nil {
			return err
		}
		return f.Close()
	})
}

func BenchmarkFence(b *testing.B) {
	s := fixture.GPU(b).Stream()
	for b.Loop() {
		f, err := event.NewFence(s)
		check(b, err)
		check(b, f.Close())
	}
}

// These report how many events are live after dropping fences, beside 200 that stay pending.
func BenchmarkDropped100k(b *testing.B) { dropFences(b, 1e5) }
func BenchmarkDropped10M(b *testing.B)  { dropFences(b, 1e7) }

func dropFences(b *testing.B, n int) {
	var live atomic.Int64
	r := fixture.GPU(b, func(api *driver.API) {
		inner := *api
		api.EventCreate = func(c driver.RawContext, flags uint32) (driver.RawEvent, driver.Result) {
			live.Add(1)
			return inner.EventCreate(c, flags)
		}
		api.EventDestroy = func(c driver.RawContext, e driver.RawEvent) driver.Result {
			live.Add(-1)
			return inner.EventDestroy(c, e)
		}
	})
	s, slow := r.Stream(), r.Stream()
	r.Hold(slow)
	for range 200 {
		r.Fence(slow)
	}
	for b.Loop() {
		for range n {
			_, err := event.NewFence(s)
			check(b, err)
		}
	}
	b.ReportMetric(float64(live.Load()), "events")
}

func BenchmarkFenceSeen(b *testing.B) {
	r := fixture.GPU(b)
	f := r.Fence(r.Stream())
	check(b, f.Wait(r.Soon()))
	for b.Loop() {
		if reached, err := f.Query(); !reached {
			b.Fatal(err)
		}
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	r := fixture.GPU(b)
	s, e := r.Stream(), r.Event(event.NoTiming)
	for b.Loop() {
		check(b, r.Spin(s, 0))
		check(b, e.Record(s))
		check(b, e.Wait(b.Context()))
	}
}

func BenchmarkRoundTripStream(b *testing.B) {
	r := fixture.GPU(b)
	s, ctx := r.Stream(), r.Soon()
	for b.Loop() {
		check(b, r.Spin(s, 0))
		check(b, s.Wait(ctx))
	}
}

func BenchmarkRoundTripStreamNewDeadline(b *testing.B) {
	r := fixture.GPU(b)
	s := r.Stream()
	for b.Loop() {
		check(b, r.Spin(s, 0))
		ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
		check(b, s.Wait(ctx))
		cancel()
	}
}
