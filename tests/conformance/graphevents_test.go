package conformance

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/pool"
)

// useInGraph has the capture on s wait for e and record it, at each launch.
func useInGraph(e *event.Event, s *driver.Stream) error {
	return errors.Join(e.WaitAsyncWithFlags(s, event.WaitExternal), e.RecordWithFlags(s, event.RecordExternal))
}

func TestAClosedEventIsNotRecycledWhileAGraphUsesIt(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		s, held, p := r.Stream(), r.Stream(), fixture.Keep(pool.New(r.Context))(r)
		used := fixture.Keep(p.Acquire())(r)
		record := func() { require.NoError(t, used.RecordWithFlags(s, event.RecordExternal)) }
		first, second := r.Graph(s, record), r.Graph(s, record)
		require.NoError(t, errors.Join(first.Launch(s), second.Launch(s), s.Wait(r.Soon()), used.Close(), first.Close()))

		next, gate := fixture.Keep(p.Acquire())(r), r.Hold(held)
		require.NoError(t, errors.Join(next.Record(held), second.Launch(s)))
		assert.ErrorIs(t, next.Wait(r.Briefly()), context.DeadlineExceeded, "the launch has recorded another holder's event")
		gate.Open()

		require.NoError(t, errors.Join(s.Wait(r.Soon()), second.Close()))
		assert.Equal(t, pool.Stats{Idle: 1, InUse: 1, Created: 2}, p.Stats())
		again := fixture.Keep(p.Acquire())(r)
		_, err := again.Elapsed(again)
		assert.ErrorIs(t, err, event.ErrNotRecorded, "nothing of the graph shows")
		assert.NoError(t, again.Close())
		assert.Equal(t, 1, p.Stats().Idle)
	})
}

func TestAGraphAndItsEventsMayBeClosedInAnyOrder(t *testing.T) {
	for name, eventFirst := range map[string]bool{"the event first": true, "the graph first": false} {
		t.Run(name, func(t *testing.T) {
			fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
				s, e := r.Stream(), r.Event(0)
				g := r.Graph(s, func() { require.NoError(t, useInGraph(e, s)) })
				if eventFirst {
					assert.NoError(t, errors.Join(e.Close(), g.Launch(s), s.Wait(r.Soon()), g.Close()))
				} else {
					assert.NoError(t, errors.Join(g.Close(), e.Record(s), e.Wait(r.Soon()), e.Close()))
				}
			})
		})
	}
}

func TestAGraphKeepsAnEventOfAnotherContext(t *testing.T) {
	var calls fixture.Calls
	r := fixture.Sim(t, calls.Count)
	s, other := r.Stream(), fixture.Keep(r.Driver.NewContext(0))(r)
	e := fixture.Keep(event.New(other))(r)
	g := r.Graph(s, func() { require.NoError(t, e.WaitAsyncWithFlags(s, event.WaitExternal)) })
	require.NoError(t, errors.Join(e.Close(), other.Close()))
	assert.Zero(t, calls.Of("EventDestroy")+calls.Of("CtxDestroy"))
	require.NoError(t, g.Close())
	fixture.CollectUntil(t, func() bool { return calls.Of("CtxDestroy") == 1 })
}

func TestACaptureThatFailsGivesItsEventsBack(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		s, p, failure := r.Stream(), fixture.Keep(pool.New(r.Context))(r), errors.New("no room")
		_, err := s.Capture(func() error {
			e := fixture.Keep(p.Acquire())(r)
			assert.NoError(t, errors.Join(useInGraph(e, s), e.Close()))
			assert.Zero(t, p.Stats().Idle)
			return failure
		})
		assert.ErrorIs(t, err, failure)
		assert.Equal(t, 1, p.Stats().Idle)
	})
}

func TestADroppedGraphAndItsDroppedEventLeakNothing(t *testing.T) {
	log, r := fixture.CaptureLog(t), fixture.Sim(t)
	s, p := r.Stream(), fixture.Keep(pool.New(r.Context))(r)
	_, err := s.Capture(func() error {
		e, err := p.Acquire()
		return errors.Join(err, useInGraph(e, s))
	})
	require.NoError(t, err)
	fixture.CollectUntil(t, func() bool { return p.Stats().Idle == 1 })
	assert.Empty(t, log.String())
}
