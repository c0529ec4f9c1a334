package conformance

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

func TestFenceCoversOnlyTheWorkBeforeIt(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		s := r.Stream()
		first := r.Hold(s)
		f, blocking := r.Fence(s), r.Fence(s)
		r.Hold(s)
		done := f.Done()
		assert.ErrorIs(t, f.Wait(r.Briefly()), context.DeadlineExceeded)
		assert.ErrorIs(t, f.Err(), driver.ErrNotReady)
		first.Open()
		<-done
		assert.NoError(t, f.Err())
		assert.NoError(t, blocking.Synchronize())
		assert.False(t, r.Complete(s))
	})
}

func TestGatesOpenInAnyOrderAndReuseTheirWords(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		s := r.Stream()
		first, second := r.Hold(s), r.Hold(s)
		between := r.Fence(s)
		second.Open()
		third := r.Hold(s) // on second's word, before the stream has come to second
		after := r.Fence(s)
		assert.ErrorIs(t, between.Wait(r.Briefly()), context.DeadlineExceeded)
		first.Open()
		second.Open()
		assert.NoError(t, between.Wait(r.Soon()))
		assert.ErrorIs(t, after.Wait(r.Briefly()), context.DeadlineExceeded)
		third.Open()
		assert.NoError(t, after.Wait(r.Soon()))
	})
}

func TestAFirstGateCanBeMadeWhileAnotherLibraryHoldsAStream(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		d, err := driver.New(r.Driver.API())
		require.NoError(t, err)
		s := fixture.Keep(fixture.Keep(d.Primary(0))(r).NewStream())(r)
		theirs := r.Hold(r.Stream())
		r.Hold(s).Open()
		assert.NoError(t, s.Wait(r.Soon()))
		theirs.Open()
	})
}

func TestAfterFuncSeesTheWorksOutputEvenIfTheStreamIsClosed(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		b, err := r.HostBuffer(1)
		require.NoError(t, err)
		s := r.Stream()
		r.Work(s, 5*time.Millisecond)
		require.NoError(t, r.Mix(s, b, 1))
		seen := make(chan uint32)
		event.AfterFunc(s, func(err error) {
			assert.NoError(t, err)
			seen <- b.Words[0]
		})
		require.NoError(t, s.Close())
		assert.EqualValues(t, 1013904223, <-seen)
	})
}

func TestManyGoroutinesWaitOnManyStreams(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		var gates []*event.Gate
		var fences []*event.Fence
		for range 4 {
			s := r.Stream()
			gates = append(gates, r.Hold(s))
			for range 200 {
				fences = append(fences, r.Fence(s))
			}
		}
		assert.ErrorIs(t, event.WaitAll(r.Briefly(), fences...), context.DeadlineExceeded)
		gates[2].Open()
		i, err := event.WaitAny(r.Soon(), fences...)
		require.NoError(t, err)
		assert.Equal(t, 2, i/200)
		for _, g := range gates {
			g.Open()
		}
		assert.NoError(t, event.WaitAll(r.Soon(), fences...))
	})
}

func TestAContextMayBeClosedBeforeItsStreamHasPassedAnOpenGate(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		s := r.Stream()
		d, err := driver.New(r.Driver.API())
		require.NoError(t, err)
		c := fixture.Keep(d.Primary(0))(r)
		borrowed := fixture.Keep(c.BorrowStream(s.Raw()))(r)
		r.Work(s, 50*time.Millisecond)
		r.Hold(borrowed).Open()
		require.NoError(t, borrowed.Close())
		require.NoError(t, c.Close()) // frees the gate's word
		r.Work(s, 0)
		assert.NoError(t, s.Wait(r.Soon()))
	})
}

func TestEachWaitEndsWhileThoseForLaterWorkOnItsStreamGoOn(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		s, e := r.Stream(), make([]*event.Event, 20)
		for i := range e {
			e[i] = r.Event(event.NoTiming)
		}
		var gates []*event.Gate
		var waiters []event.Waiter
		for i := range e {
			gates = append(gates, r.Hold(s))
			require.NoError(t, e[i].Record(s))
			waiters = append(waiters, []event.Waiter{e[i], r.Fence(s)}[i%2])
		}
		results := make([]func() error, len(waiters))
		for i, w := range slices.Backward(waiters) { // the latest work is waited for first
			results[i] = fixture.Go(func() error { return w.Wait(r.Soon()) })
		}
		for i, gate := range gates {
			assert.ErrorIs(t, waiters[i].Wait(r.Briefly()), context.DeadlineExceeded)
			gate.Open()
			assert.NoError(t, results[i]())
		}
	})
}
