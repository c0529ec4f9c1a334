package life

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExactlyOneCallerReleasesAndOnlyAfterTheLastCall(t *testing.T) {
	for round := range 500 {
		var l Life
		var inFlight, releases atomic.Int32
		release := func(last bool) {
			if last {
				assert.Zero(t, inFlight.Load())
				releases.Add(1)
			}
		}
		var group sync.WaitGroup
		for range 3 {
			group.Go(func() {
				for n := 0; n < 100 && l.Enter(); n++ {
					inFlight.Add(1)
					inFlight.Add(-1)
					release(l.Exit())
				}
			})
			group.Go(func() {
				if round%2 == 0 {
					release(l.Close())
				} else if l.CloseToDrain() {
					l.Drain()
					release(true)
				}
			})
			group.Go(func() { <-l.Done() })
		}
		group.Wait()
		require.EqualValues(t, 1, releases.Load())
	}
}

func TestASignalWakesOnlyEarlierListeners(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Signal
		first := s.Next()
		s.Fire()
		<-first
		second := s.Next()
		assert.NotEqual(t, first, second)
		assert.False(t, s.Await(first, func() bool { return false }))
		select {
		case <-second:
			t.Error("a later listener was woken")
		default:
		}
	})
}

func TestSpareCountsChangeWithACallUnlessThatIsRefused(t *testing.T) {
	var l Life
	counts, entered := l.EnterAdding(3*Spare, 4*Spare)
	assert.True(t, entered)
	assert.EqualValues(t, 3, counts/Spare)
	counts, entered = l.EnterAdding(Spare, 2*Spare)
	assert.False(t, entered)
	assert.EqualValues(t, 3, counts/Spare)

	assert.False(t, l.Close(), "a call is in flight")
	_, entered = l.EnterAdding(Spare, 0)
	assert.False(t, entered)
	counts, release := l.ExitAdding(^uint64(Spare - 1))
	assert.True(t, release, "the refused calls are not in flight")
	assert.EqualValues(t, 2, counts/Spare)

	_, added := l.AddUnless(Spare, 0)
	assert.True(t, added, "the counts outlast the closing")
	assert.EqualValues(t, 3, l.Counts()/Spare)
}

func TestSpareCountsAreNotTakenForCallsEvenIfTheyWrap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		full := func() *Life {
			l := new(Life)
			l.AddUnless(^uint64(Spare-1), 0)
			return l
		}
		assert.True(t, full().Close())
		assert.True(t, full().CloseIfIdle())

		l := full()
		require.True(t, l.Enter())
		assert.False(t, l.CloseIfIdle())
		require.True(t, l.CloseToDrain())
		go func() {
			time.Sleep(time.Second)
			counts, release := l.ExitAdding(2 * Spare)
			assert.EqualValues(t, 1, counts/Spare)
			assert.False(t, release, "that falls to the caller of Drain")
		}()
		start := time.Now()
		l.Drain()
		assert.Equal(t, time.Second, time.Since(start))
	})
}

func TestAwaitClosedEndsWithTheLifeOrTheContextAndPrefersTheLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Life
		require.True(t, l.Enter()) // a call in flight does not delay it
		start := time.Now()
		time.AfterFunc(time.Minute, func() { l.Close() })
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.ErrorIs(t, l.AwaitClosed(ctx), context.DeadlineExceeded)
		assert.NoError(t, l.AwaitClosed(t.Context()))
		assert.Equal(t, time.Minute, time.Since(start))
		for range 50 { // a select would choose at random
			require.NoError(t, l.AwaitClosed(ctx))
		}
	})
}
