package life

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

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
