package stress

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/pool"
	"github.com/cuevent/cuevent/profile"
)

// A delay makes one call of a table late, as if its thread had been descheduled.
type delay struct {
	entry atomic.Pointer[string]
}

func (d *delay) next(entry string) { d.entry.Store(&entry) }

func (d *delay) before(entry string) driver.Result {
	if e := d.entry.Load(); e != nil && *e == entry && d.entry.CompareAndSwap(e, nil) {
		time.Sleep(time.Second)
	}
	return 0
}

// giveUpDuringAPoll returns from a wait for a pending e while the poller is still
// asking about it.
func (d *delay) giveUpDuringAPoll(r *fixture.Fixture, e *event.Event) {
	ctx := r.Briefly()
	result := fixture.Go(func() error { return e.Wait(ctx) })
	synctest.Wait()
	d.next("EventQuery")
	require.ErrorIs(r.T, result(), context.DeadlineExceeded)
}

func TestNoCallFollowsTheCloseOfABorrowedContext(t *testing.T) {
	for name, use := range map[string]func(*fixture.Fixture, *driver.Stream, *delay){
		"a cancelled wait for an event": func(r *fixture.Fixture, s *driver.Stream, late *delay) {
			r.Work(s, time.Minute)
			e := r.Recorded(s)
			late.giveUpDuringAPoll(r, e)
			require.NoError(r.T, e.Close())
		},
		"a span that its profiler cut short": func(r *fixture.Fixture, s *driver.Stream, late *delay) {
			p := profile.New()
			span := p.Start(context.Background(), s, "work")
			r.Work(s, time.Minute)
			span.End()
			synctest.Wait()
			late.next("EventQuery")
			time.Sleep(10 * time.Millisecond)
			require.NoError(r.T, p.Close())
		},
		"a Stream.Wait that Close wakes": func(r *fixture.Fixture, s *driver.Stream, late *delay) {
			r.Work(s, time.Minute)
			late.next("EventQuery")
			go func() { assert.ErrorIs(r.T, s.Wait(context.Background()), driver.ErrClosed) }()
			synctest.Wait()
		},
		"a wait for the default stream": func(r *fixture.Fixture, _ *driver.Stream, _ *delay) {
			s := r.Context.DefaultStream()
			r.Work(s, time.Minute)
			go func() { assert.ErrorIs(r.T, s.Wait(context.Background()), driver.ErrClosed) }()
			synctest.Wait()
		},
		"a Stream.Wait that left its record behind": func(r *fixture.Fixture, s *driver.Stream, late *delay) {
			late.next("EventRecord")
			require.ErrorIs(r.T, s.Wait(r.Briefly()), context.DeadlineExceeded)
		},
		"an event closed during a call": func(r *fixture.Fixture, s *driver.Stream, _ *delay) {
			r.Work(s, time.Minute)
			e := r.Recorded(s)
			go func() { assert.NoError(r.T, e.Synchronize()) }()
			synctest.Wait()
			require.NoError(r.T, e.Close())
		},
		"a pooled event closed during a call": func(r *fixture.Fixture, s *driver.Stream, late *delay) {
			events := fixture.Keep(pool.New(r.Context))(r)
			e := fixture.Keep(events.Acquire())(r)
			late.next("EventRecord")
			go func() { assert.NoError(r.T, e.Record(s)) }()
			synctest.Wait()
			require.NoError(r.T, errors.Join(e.Close(), events.Close()))
		},
		"a Close of the context that has yet to return": func(r *fixture.Fixture, s *driver.Stream, late *delay) {
			require.NoError(r.T, errors.Join(r.Context.Prefill(10), s.Close()))
			late.next("EventDestroy")
			go func() { assert.NoError(r.T, r.Context.Close()) }()
			synctest.Wait()
		},
		"a stream that is closed last, during a call": func(r *fixture.Fixture, s *driver.Stream, _ *delay) {
			r.Work(s, time.Minute)
			go func() { assert.NoError(r.T, s.Synchronize()) }()
			synctest.Wait()
			require.NoError(r.T, r.Context.Close())
		},
		"a renewal of the clock": func(r *fixture.Fixture, s *driver.Stream, late *delay) {
			p := profile.New()
			late.next("StreamCreate")
			p.Start(context.Background(), s, "work").End()
			require.NoError(r.T, p.Close())
		},
		"a gate that another goroutine is opening": func(r *fixture.Fixture, s *driver.Stream, late *delay) {
			gate := r.Hold(s)
			late.next("CtxGetID")
			go gate.Open()
			synctest.Wait()
			gate.Open()
		},
		"an earlier borrowing that is still ending": func(r *fixture.Fixture, s *driver.Stream, late *delay) {
			raw, gate := r.Context.Raw(), r.Hold(s)
			require.NoError(r.T, errors.Join(s.Close(), r.Context.Close()))
			late.next("EventDestroy")
			gate.Open()
			synctest.Wait()
			r.Context = fixture.Keep(r.Driver.BorrowContext(raw))(r)
		},
		"a fence that is closed later": func(r *fixture.Fixture, s *driver.Stream, _ *delay) {
			r.Work(s, time.Minute)
			f := r.Fence(s)
			time.AfterFunc(time.Second, func() { assert.NoError(r.T, f.Close()) })
		},
		"a finished and a pending fence": func(r *fixture.Fixture, s *driver.Stream, late *delay) {
			require.NoError(r.T, r.Context.Prefill(2)) // so that making the second does not poll the first
			r.Fence(s)
			r.Work(s, time.Minute)
			r.Fence(s)
			late.next("EventDestroy")
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var (
					late  delay
					calls fixture.Calls
				)
				r := fixture.Sim(t, calls.Count, fixture.Intercept(late.before))
				owner := fixture.Keep(r.Sim.Driver().Primary(0))(r) // through another Driver
				require.NoError(t, r.Context.Close())
				r.Context = fixture.Keep(r.Driver.BorrowContext(owner.Raw()))(r)

				s := r.Stream()
				use(r, s, &late)
				require.NoError(t, s.Close())
				require.NoError(t, r.Context.Close())
				before := calls.Of("")
				time.Sleep(time.Hour)
				assert.Equal(t, before, calls.Of(""))

				fixture.Keep(r.Driver.BorrowContext(owner.Raw()))(r) // takes back the event of a fence that was pending
			})
		})
	}
}

func TestALeftoverFenceReachesTheDriverOnlyWhileItIsAskedAbout(t *testing.T) {
	for name, ask := range map[string]func(*fixture.Fixture, *event.Fence, *delay){
		"Wait": func(r *fixture.Fixture, f *event.Fence, _ *delay) { assert.NoError(r.T, f.Wait(r.After(time.Hour))) },
		"Done": func(_ *fixture.Fixture, f *event.Fence, _ *delay) { <-f.Done() },
		"Query": func(r *fixture.Fixture, f *event.Fence, _ *delay) {
			time.Sleep(time.Hour)
			assert.True(r.T, r.Complete(f))
		},
		"a Wait that gives up during a poll": func(r *fixture.Fixture, f *event.Fence, late *delay) {
			time.AfterFunc(time.Millisecond, func() { late.next("CtxGetID") })
			assert.ErrorIs(r.T, f.Wait(r.Briefly()), context.DeadlineExceeded)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var (
					late  delay
					calls fixture.Calls
				)
				r := fixture.Sim(t, calls.Count, fixture.Intercept(late.before))
				owner := fixture.Keep(r.Sim.Driver().NewContext(0))(r)
				c := fixture.Keep(r.Driver.BorrowContext(owner.Raw()))(r)
				s := fixture.Keep(c.NewStream())(r)
				r.Hold(s).Open()
				r.Work(s, time.Minute)
				f := r.Fence(s)
				require.NoError(t, errors.Join(s.Close(), c.Close()))

				ask(r, f, &late)
				before := calls.Of("")
				require.NoError(t, f.Close())
				time.Sleep(time.Hour)
				assert.Equal(t, before, calls.Of(""))
				fixture.Keep(r.Driver.BorrowContext(owner.Raw()))(r) // takes back its event, and the gate's memory
			})
		})
	}
}

// Freeing waits for the device and stalls every record, so behind a gate it could last for ever.
func TestTheGatesMemoryOfAnEndedBorrowingIsNotFreedUnderTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls fixture.Calls
		r := fixture.Sim(t, calls.Count)
		raw := fixture.Keep(r.Sim.Driver().NewContext(0))(r).Raw()
		for range 3 {
			c := fixture.Keep(r.Driver.BorrowContext(raw))(r)
			s := fixture.Keep(c.NewStream())(r)
			gate := r.Hold(s)
			time.Sleep(time.Hour)
			require.NoError(t, fixture.Keep(r.Driver.BorrowContext(raw))(r).Close())
			synctest.Wait()
			gate.Open()
			r.Work(s, time.Minute)
			r.Fence(s)
			require.NoError(t, errors.Join(s.Close(), c.Close()))
		}
		assert.Equal(t, []int{1, 0}, []int{calls.Of("MemHostAlloc"), calls.Of("MemFreeHost")})
		time.Sleep(time.Hour)
		fixture.Keep(r.Driver.BorrowContext(raw))(r)
	})
}

func TestDetachFollowsTheCloseOfACloneThatIsBeingPolled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var late delay
		r := fixture.Sim(t, fixture.Intercept(late.before))
		s := r.Stream()
		r.Work(s, time.Minute)
		e := r.Recorded(s)
		clone := fixture.Keep(e.Clone())(r)
		late.giveUpDuringAPoll(r, clone)
		require.NoError(t, clone.Close())

		raw, err := e.Detach()
		require.NoError(t, err)
		fixture.Keep(event.FromRaw(r.Context, raw))(r)
	})
}
