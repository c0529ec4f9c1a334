package stress

import (
	"errors"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/life"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

// A profiler that serves several tests has a signal for Flush. If one bubble leaves
// a channel there, the runtime kills the process when the next one uses it.
func TestASignalKeepsNothingOfABubble(t *testing.T) {
	var s life.Signal
	for range 2 {
		synctest.Test(t, func(t *testing.T) {
			s.Fire()
			looks := 0
			assert.True(t, s.Await(nil, func() bool {
				looks++
				return looks == 2 // just as Await begins to listen
			}))
		})
	}
}

// A bubble panics if it ends with a goroutine asleep. Whole milliseconds make a program end just as a background step is due.
func TestABubbleThatHasClosedEverythingLeavesNoGoroutineAsleep(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		length := func() time.Duration { return time.Duration(random.IntN(150)) * 2 * time.Millisecond }
		assert.NotPanics(t, func() {
			synctest.Test(t, func(t *testing.T) {
				r := fixture.Sim(t)
				p, _ := r.Profiler(profile.InGraphs(), profile.Breadcrumbs(), profile.OnStall(length()+time.Millisecond, func([]profile.Record) {}))
				s := r.Stream()
				span := func() { r.Layers(p, s, 1, func(int) { r.Work(s, length()) }) }
				steps := []func(){
					span,
					func() { require.NoError(t, r.Graph(s, span).Launch(s)) },
					func() { _ = s.Wait(r.After(length())) },
					func() { _ = p.Flush(r.After(length())) },
					func() { r.Fence(s).Done() },
					func() { _ = r.Recorded(s).Wait(r.After(length())) },
					func() { event.AfterFunc(s, func(error) {}) },
					func() { p.InFlight() },
					func() { time.Sleep(length()) },
				}
				for range 1 + random.IntN(6) {
					steps[random.IntN(len(steps))]()
				}
				require.NoError(t, errors.Join(s.Synchronize(), p.Close()))
			})
		}, "seed %d", seed)
	}
}
