package event_test

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

// drop makes a fence and forgets it.
func drop(r *fixture.Fixture, s *driver.Stream) {
	if _, err := event.NewFence(s); err != nil {
		assert.NoError(r.T, err)
	}
}

func TestEventsStayLevelWhileFencesAreDroppedBesideSlowOnes(t *testing.T) {
	const slowFences, rounds = 200, 20_000
	onNewStream := func(r *fixture.Fixture) {
		s, err := r.Context.NewStream()
		drop(r, s)
		assert.NoError(r.T, errors.Join(err, s.Close()))
	}
	for name, c := range map[string]struct {
		slowStreams, goroutines int
		newStreams              bool
	}{
		"one slow stream":                    {1, 1, false},
		"many slow streams":                  {slowFences, 1, false},
		"a stream for each fence":            {slowFences, 1, true},
		"a stream for each, from goroutines": {slowFences, 8, true},
	} {
		t.Run(name, func(t *testing.T) {
			var created, queries atomic.Int64
			r := fixture.Sim(t, func(api *driver.API) { // fixture.Calls would take most of the time
				inner := *api
				api.EventCreate = func(c driver.RawContext, flags uint32) (driver.RawEvent, driver.Result) {
					created.Add(1)
					return inner.EventCreate(c, flags)
				}
				api.EventQuery = func(c driver.RawContext, e driver.RawEvent) driver.Result {
					queries.Add(1)
					return inner.EventQuery(c, e)
				}
			})
			for range c.slowStreams {
				slow := r.Stream()
				r.Hold(slow)
				for range slowFences / c.slowStreams {
					drop(r, slow)
				}
			}
			var group sync.WaitGroup
			for range c.goroutines {
				s := r.Stream()
				group.Go(func() {
					for range rounds / c.goroutines {
						if c.newStreams {
							onNewStream(r)
						} else {
							drop(r, s)
						}
					}
				})
			}
			group.Wait()
			reserve := int64(c.slowStreams + 2*c.goroutines) // the most streams at once
			assert.LessOrEqual(t, created.Load(), int64(slowFences+c.slowStreams+4*c.goroutines)+reserve)
			assert.LessOrEqual(t, queries.Load(), int64(4*rounds), "and finding them is cheap")
		})
	}
}

func TestTheEventsOfAStreamThatHasGoneQuietServeOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls fixture.Calls
		r := fixture.Sim(t, calls.Count)
		for range 20 {
			s := r.Stream()
			r.Work(s, time.Second)
			for range 100 {
				drop(r, s)
			}
			time.Sleep(time.Second)
		}
		assert.LessOrEqual(t, calls.Of("EventCreate"), 102+20, "with one in reserve for each stream")
	})
}

func TestFinishedFencesAndClosedStreamsAreNotKept(t *testing.T) {
	r := fixture.Sim(t)
	held := r.Stream()
	r.Hold(held)
	drop(r, held)
	var fences []weak.Pointer[event.Fence]
	for range 1000 {
		own, err := r.Context.NewStream()
		require.NoError(t, err)
		for _, s := range []*driver.Stream{held, own} {
			f, err := event.NewFence(s)
			require.NoError(t, errors.Join(err, f.Close()))
			fences = append(fences, weak.Make(f))
		}
		require.NoError(t, own.Close())
	}
	fixture.CollectUntil(t, func() bool {
		fences = slices.DeleteFunc(fences, func(f weak.Pointer[event.Fence]) bool { return f.Value() == nil })
		return len(fences) < 20
	})
}
