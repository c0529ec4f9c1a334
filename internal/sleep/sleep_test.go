package sleep

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func eachWay(t *testing.T, f func(t *testing.T, s *Sleeper, sleep func(time.Duration))) {
	t.Run("exactly", func(t *testing.T) {
		s := New()
		f(t, s, func(d time.Duration) {
			timersUntilTrusted.Store(0)
			s.Sleep(d, false)
		})
	})
	t.Run("roughly", func(t *testing.T) {
		s := New()
		f(t, s, s.SleepRoughly)
	})
}

func TestNoSleepEndsEarlyByItself(t *testing.T) {
	eachWay(t, func(t *testing.T, _ *Sleeper, sleep func(time.Duration)) {
		for _, d := range []time.Duration{releaseFrom / 2, releaseFrom, 3 * releaseFrom} {
			var longest time.Duration
			for range 5 { // a signal may interrupt one
				start := time.Now()
				sleep(d)
				longest = max(longest, time.Since(start))
			}
			assert.GreaterOrEqual(t, longest, d)
		}
	})
}

func TestWakeEndsTheCurrentOrTheNextSleepAndNoOther(t *testing.T) {
	eachWay(t, func(t *testing.T, s *Sleeper, sleep func(time.Duration)) {
		for i := range 100 {
			time.AfterFunc(time.Duration(i)*5*time.Microsecond, s.Wake)
			sleep(time.Hour)
		}
		start := time.Now()
		s.SleepRoughly(time.Millisecond)
		assert.GreaterOrEqual(t, time.Since(start), time.Millisecond)
	})
}

func TestAnExactSleepHoldsUpNeitherTheOnlyProcessorNorACollection(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	s := New()
	for i := range 20 {
		timersUntilTrusted.Store(0)
		var collected atomic.Bool
		go func() {
			runtime.GC()
			collected.Store(true)
			s.Wake()
		}()
		for tries := 0; !collected.Load(); tries++ { // a collection's signal may end the sleep
			require.Less(t, tries, 1000, i)
			s.Sleep(time.Hour, false)
		}
	}
}

func TestSaturationIsNoticedAndThenForgotten(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	timersUntilTrusted.Store(0)
	s := New()
	sleepUntil := func(saturated bool) {
		for start := time.Now(); Saturated() != saturated; s.Sleep(100*time.Microsecond, false) {
			require.Less(t, time.Since(start), time.Minute)
		}
	}
	var (
		stop atomic.Bool
		busy sync.WaitGroup
	)
	for range 2 {
		busy.Go(func() {
			for !stop.Load() {
				continue
			}
		})
	}
	sleepUntil(true)
	stop.Store(true)
	busy.Wait()
	sleepUntil(false)
}

func TestABubblesClockIsRecognised(t *testing.T) {
	assert.False(t, InBubble(time.Now()))
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		assert.True(t, InBubble(start))
		New().Sleep(time.Microsecond, false)
		assert.Equal(t, time.Microsecond, time.Since(start))
	})
}
