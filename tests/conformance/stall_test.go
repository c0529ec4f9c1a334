package conformance

import (
	"context"
	"errors"
	"io"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

// A gate holds each stall for as long as the test likes, so a call that returns has not stalled.

// eachStall runs f for each cause, with a new fixture.
func eachStall(t *testing.T, f func(*testing.T, *fixture.Fixture, fixture.Cause)) {
	for _, cause := range fixture.Causes {
		t.Run(string(cause), func(t *testing.T) {
			if cause == fixture.ModuleLoad {
				f(t, fixture.GPU(t), cause)
			} else {
				fixture.Each(t, func(t *testing.T, r *fixture.Fixture) { f(t, r, cause) })
			}
		})
	}
}

func TestAQueueHoldsWhatTheDocsSay(t *testing.T) {
	for name, c := range map[string]struct {
		launch bool
		record []event.Flags
		fit    int
	}{
		"launches":                           {true, nil, 1020},
		"launches and no-timing records":     {true, []event.Flags{event.NoTiming, event.NoTiming}, 1020},
		"launches and timing records":        {true, []event.Flags{0}, 510},
		"launches and blocking-sync records": {true, []event.Flags{event.BlockingSync | event.NoTiming}, 56},
		"timing records":                     {false, []event.Flags{0}, 1020},
		"blocking-sync records":              {false, []event.Flags{event.BlockingSync}, 56},
	} {
		t.Run(name, func(t *testing.T) {
			fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
				s := r.Stream()
				var events []*event.Event
				for _, flags := range c.record {
					events = append(events, r.Event(flags))
				}
				fit, end := r.Fill(func() (err error) {
					if c.launch {
						err = r.Spin(s, 0)
					}
					for _, e := range events {
						err = errors.Join(err, e.Record(s))
					}
					return err
				}, s)
				end()
				assert.InDelta(t, c.fit, fit, 4)
			})
		})
	}
}

func TestBusyStreamsShareEightQueues(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		streams := make([]*driver.Stream, 32)
		for i := range streams {
			streams[i] = r.Stream()
		}
		each, end := r.Fill(func() (err error) {
			for _, s := range streams {
				err = errors.Join(err, r.Spin(s, 0))
			}
			return err
		}, streams...)
		end()
		t.Logf("each took %d launches", each)
		assert.InDelta(t, 200, each, 56, "a quarter of a queue each, or less if the driver shares them out unevenly")
	})
}

func TestWhichCallsStall(t *testing.T) {
	eachStall(t, func(t *testing.T, r *fixture.Fixture, cause fixture.Cause) {
		full, freeing := cause == fixture.FullStream, cause != fixture.FullStream && cause != fixture.FullDefaultStream
		done, recording, spare := r.Recorded(r.Stream()), r.Event(event.NoTiming), r.Event(0)
		require.NoError(t, done.Wait(r.Soon()))
		idle, launching, recordingOn, waiting, closing := r.Stream(), r.Stream(), r.Stream(), r.Stream(), r.Stream()
		held, end := r.Stall(cause)
		closed := func(c io.Closer, err error) error { return errors.Join(err, c.Close()) }
		var group sync.WaitGroup
		defer group.Wait()
		defer end()
		for name, c := range map[string]struct {
			stalls bool
			call   func() error
		}{
			"event query":           {false, func() error { _, err := done.Query(); return err }},
			"elapsed":               {false, func() error { _, err := done.Elapsed(done); return err }},
			"is-capturing":          {false, func() error { _, err := held.Capturing(); return err }},
			"priorities":            {false, func() error { _, _, err := r.Context.Priorities(); return err }},
			"a spare wrapper":       {false, func() error { return closed(r.Driver.Primary(0)) }},
			"query of another":      {false, func() error { _, err := idle.Query(); return err }},
			"query of the held one": {!freeing, func() error { _, err := held.Query(); return err }},
			"stream wait":           {cause == fixture.FullDefaultStream, func() error { return done.WaitAsync(waiting) }},
			"record":                {!full, func() error { return recording.Record(recordingOn) }},
			"launch":                {!full, func() error { return r.Spin(launching, 0) }},
			"event create":          {true, func() error { return closed(event.New(r.Context)) }},
			"event destroy":         {true, spare.Close},
			"stream create":         {true, func() error { return closed(r.Context.NewStream()) }},
			"stream destroy":        {true, closing.Close},
		} {
			returned := make(chan struct{})
			group.Go(func() {
				defer close(returned)
				assert.NoError(t, c.call(), name)
			})
			patience := fixture.Patience / 10
			if c.stalls {
				patience = 20 * time.Millisecond
			}
			select {
			case <-returned:
				assert.False(t, c.stalls, "%s returned", name)
			case <-time.After(patience):
				assert.True(t, c.stalls, "%s stalled", name)
			}
		}
	})
}

func TestEveryWaitEndsAtItsDeadlineDuringAStall(t *testing.T) {
	eachStall(t, func(t *testing.T, r *fixture.Fixture, cause fixture.Cause) {
		s, p := r.Stream(), fixture.Keep(profile.New(), nil)(r)
		gate := r.Hold(s)
		span := p.Start(t.Context(), s, "held")
		span.End()
		e, f := r.Recorded(s), r.Fence(s)
		held, end := r.Stall(cause)
		for range 3 {
			_, first := event.WaitAny[event.Waiter](r.Briefly(), held, s, e, f)
			_, result := span.Result(r.Briefly())
			for i, err := range []error{
				held.Wait(r.Briefly()), s.Wait(r.Briefly()), e.Wait(r.Briefly()), f.Wait(r.Briefly()),
				event.WaitAll[event.Waiter](r.Briefly(), held, s, e, f), first, result, p.Flush(r.Briefly()),
			} {
				assert.ErrorIs(t, err, context.DeadlineExceeded, i)
			}
		}
		after := make(chan error, 1)
		event.AfterFunc(held, func(err error) { after <- err })
		time.Sleep(10 * time.Millisecond)
		assert.Empty(t, after)

		gate.Open()
		end()
		assert.NoError(t, errors.Join(<-after, event.WaitAll[event.Waiter](r.Soon(), held, s, e, f), p.Flush(r.Soon())))
	})
}

func TestWaitsThatTimeOutDoNotFillTheirStream(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		s := r.Stream()
		gate := r.Hold(s)
		r.Work(s, 0)
		for range 3000 {
			require.ErrorIs(t, s.Wait(r.After(0)), context.DeadlineExceeded)
		}
		assert.NoError(t, r.Event(0).Close(), "which would stall")
		gate.Open()
		assert.NoError(t, s.Wait(r.Soon()))
	})
}

func TestAWaitWithNoIdleEventCoversNoLaterWorkWhileAnotherStreamIsFull(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		streams := []*driver.Stream{r.Stream(), r.Stream()}
		gates := []*event.Gate{r.Hold(streams[0]), r.Hold(streams[1])}
		_, end := r.Stall(fixture.FullStream)
		defer end()
		all := fixture.Go(func() error { return event.WaitAll(r.Soon(), streams...) })
		fixture.Settle()
		for i, s := range streams {
			defer r.Hold(s).Open()
			gates[i].Open()
		}
		assert.NoError(t, all())
	})
}
