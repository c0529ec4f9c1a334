package stress

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/pool"
	"github.com/cuevent/cuevent/profile"
)

// The poller asks only about the first wait on each stream, so one that is out of order
// would hold up the others until its own work had ended.

// mostLate is the poller's longest step.
const mostLate = 66 * time.Millisecond

// Goroutines queue work and wait for it in every way, and each is descheduled at random
// just before its record reaches the driver, just after, and before it waits.
func TestNoWaitIsHeldUpByLaterWorkWhereverItsGoroutineIsDescheduled(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			var (
				mu       sync.Mutex
				random   = rand.New(rand.NewPCG(seed, 1))
				shared   driver.RawStream
				idleAt   time.Time                   // when the work queued so far will end
				recorded = map[time.Time]time.Time{} // from when a record returned to when it is reached
			)
			upTo := func(d time.Duration) time.Duration {
				mu.Lock()
				defer mu.Unlock()
				return time.Duration(1 + random.Int64N(int64(d)))
			}
			r := fixture.Sim(t, func(api *driver.API) {
				inner := api.EventRecord
				api.EventRecord = func(c driver.RawContext, e driver.RawEvent, s driver.RawStream) driver.Result {
					if s != shared {
						return inner(c, e, s)
					}
					time.Sleep(upTo(200 * time.Millisecond))
					after := upTo(200 * time.Millisecond)
					mu.Lock()
					result := inner(c, e, s)
					recorded[time.Now().Add(after)] = idleAt
					mu.Unlock()
					time.Sleep(after)
					return result
				}
			})
			owner, p := r.Stream(), fixture.Keep(profile.New(), nil)(r)
			shared = owner.Raw()
			wrappers := []*driver.Stream{owner, fixture.Keep(r.Context.BorrowStream(shared))(r)}

			var group sync.WaitGroup
			for i := range 24 {
				s, e := wrappers[i%2], r.Event(event.NoTiming)
				group.Go(func() {
					time.Sleep(upTo(3 * time.Second))
					work := upTo(2 * time.Second)
					mu.Lock()
					assert.NoError(t, r.Spin(s, work))
					idleAt = latest(idleAt, time.Now()).Add(work)
					mu.Unlock()

					var wait func(context.Context) error
					switch i % 3 {
					case 0:
						assert.NoError(t, e.Record(s))
						wait = e.Wait
					case 1:
						f, _ := event.NewFence(s)
						wait = f.Wait
					default:
						span := p.Start(t.Context(), s, "k")
						span.End()
						wait = func(ctx context.Context) error {
							_, err := span.Result(ctx)
							return err
						}
					}
					mu.Lock()
					reached := recorded[time.Now()]
					mu.Unlock()
					time.Sleep(upTo(3 * time.Second))
					due := latest(reached, time.Now())
					assert.NoError(t, wait(t.Context()))
					assert.WithinRange(t, time.Now(), due, due.Add(mostLate), "seed %d, waiter %d", seed, i)
				})
			}
			group.Wait()
		})
	}
}

func latest(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

// Each case records an event on s, and has it stand for work on a held stream instead.
func TestAnEventThatIsNotWhereItWasRecordedHoldsUpNoOtherWait(t *testing.T) {
	type scene struct {
		*fixture.Fixture
		s, held *driver.Stream
		e       *event.Event
		wait    func() // parks a goroutine in e.Wait
		trap    *fixture.Trap
		failing atomic.Bool
		want    error // from e.Wait
	}
	for name, misplace := range map[string]func(*scene) error{
		"recorded through its raw handle during the wait": func(c *scene) error {
			err := c.e.Record(c.s)
			c.wait()
			return errors.Join(err, c.Driver.API().EventRecord(c.Context.Raw(), c.e.Raw(), c.held.Raw()).Err())
		},
		"recorded by a graph during the wait": func(c *scene) error {
			other := c.Stream()
			launch, err := c.Capture(other, func() error { return c.e.RecordWithFlags(other, event.RecordExternal) })
			err = errors.Join(err, c.e.Record(c.s))
			c.wait()
			return errors.Join(err, launch(c.held))
		},
		"left with its last recording by a failed record": func(c *scene) error {
			err := c.e.Record(c.held)
			c.failing.Store(true)
			assert.Error(c.T, c.e.Record(c.s))
			c.failing.Store(false)
			c.wait()
			return err
		},
		"still being recorded when the wait begins": func(c *scene) error {
			err := c.e.Record(c.held)
			release := c.trap.Catch(func() error { return c.e.Record(c.s) })
			c.wait()
			time.AfterFunc(2*time.Hour, func() { assert.NoError(c.T, release()) })
			c.want = event.ErrRerecorded
			return err
		},
		"recorded on two streams at once": func(c *scene) error {
			release := c.trap.Catch(func() error { return c.e.Record(c.held) })
			err := errors.Join(c.e.Record(c.s), release())
			c.wait()
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, start := new(scene), time.Now()
				var change fixture.Change
				c.trap, change = fixture.NewTrap("EventRecord")
				c.Fixture = fixture.Sim(t, change, fixture.Failing("EventRecord", outOfMemory, &c.failing))
				c.s, c.held, c.e = c.Stream(), c.Stream(), c.Event(0)
				c.Work(c.s, time.Minute)
				c.Work(c.held, time.Hour)
				var result func() error
				c.wait = func() {
					result = fixture.Go(func() error { return c.e.Wait(t.Context()) })
					synctest.Wait()
				}
				require.NoError(t, misplace(c))

				require.NoError(t, c.Fence(c.s).Wait(t.Context()))
				assert.LessOrEqual(t, time.Since(start), time.Minute+mostLate)
				require.ErrorIs(t, result(), c.want)
				assert.GreaterOrEqual(t, time.Since(start), time.Hour)
			})
		})
	}
}

func TestAnEventThatIsRecordedThroughItsRawHandleIsNotHeldUpByItsOldStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		s, start := r.Stream(), time.Now()
		r.Work(s, time.Hour)
		first, e := r.Fence(s), r.Recorded(s)
		ahead, moved := fixture.Go(func() error { return first.Wait(t.Context()) }), fixture.Go(func() error { return e.Wait(t.Context()) })
		synctest.Wait()
		require.Zero(t, r.Driver.API().EventRecord(r.Context.Raw(), e.Raw(), r.Stream().Raw()))
		assert.NoError(t, moved())
		assert.LessOrEqual(t, time.Since(start), mostLate)
		assert.NoError(t, ahead())
	})
}

// A wait goes straight to the poller if several others are asking the driver.
func TestARecycledEventIsNotHeldUpByItsLastHoldersStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slow atomic.Bool
		r := fixture.Sim(t, fixture.Intercept(func(entry string) driver.Result {
			if entry == "EventQuery" && slow.Swap(false) {
				time.Sleep(time.Minute)
			}
			return 0
		}))
		s, events, start := r.Stream(), fixture.Keep(pool.New(r.Context))(r), time.Now()
		r.Work(s, time.Hour)
		ahead, past := r.Fence(s), fixture.Keep(events.Acquire())(r)
		require.NoError(t, errors.Join(past.Record(s), past.Close()))
		ahead.Done()
		for range 4 {
			slow.Store(true)
			go ahead.Done()
			synctest.Wait()
		}
		require.NoError(t, fixture.Keep(events.Acquire())(r).Wait(t.Context()))
		assert.LessOrEqual(t, time.Since(start), mostLate)
		<-ahead.Done()
	})
}

func TestASpanThatWaitsForTheClockHoldsUpNoOtherWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		trap, change := fixture.NewTrap("StreamCreate")
		r := fixture.Sim(t, change)
		s, p, start := r.Stream(), fixture.Keep(profile.New(), nil)(r), time.Now()
		var span *profile.Span
		release := trap.Catch(func() error { // the clock's stream is made for the first span
			span = p.Start(t.Context(), s, "k")
			return nil
		})
		synctest.Wait()
		r.Work(s, time.Millisecond)
		span.End()
		result := fixture.Go(func() error {
			_, err := span.Result(t.Context())
			return err
		})
		require.NoError(t, r.Fence(s).Wait(t.Context()))
		assert.Less(t, time.Since(start), 2*time.Millisecond)
		assert.NoError(t, errors.Join(release(), result()))
	})
}

func TestBehindAStallOneGoroutineRecordsAndTheRestAreParked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls fixture.Calls
		trap, change := fixture.NewTrap("EventRecord")
		r := fixture.Sim(t, change, calls.Count)
		s, other := r.Stream(), r.Stream()
		borrowed, p := fixture.Keep(r.Context.BorrowStream(s.Raw()))(r), fixture.Keep(profile.New(profile.Prefill(r.Context, 20)), nil)(r)
		require.NoError(t, r.Context.Prefill(100))
		gate := r.Hold(s)
		earlier, before := r.Fence(s), calls.Of("EventRecord")

		results := []func() error{trap.Catch(func() error { return s.Wait(t.Context()) })}
		for range 20 {
			results = append(results,
				fixture.Go(func() error { return borrowed.Wait(t.Context()) }),
				fixture.Go(func() error {
					span := p.Start(t.Context(), s, "k")
					span.End()
					_, err := span.Result(t.Context())
					return err
				}))
		}
		synctest.Wait()
		assert.Equal(t, before+1, calls.Of("EventRecord"))

		// None of these needs the turn.
		time.AfterFunc(time.Millisecond, gate.Open)
		assert.NoError(t, errors.Join(earlier.Wait(t.Context()), other.Wait(t.Context())))
		for _, result := range results {
			assert.NoError(t, result())
		}
	})
}

// A wait for the turn lasts at most two records: the one under way, and one that begins before the
// waiter wakes and finds itself overdue. A fence with no idle event waits twice, first to create one.
func TestAGoroutineThatKeepsRecordingDoesNotKeepTheTurn(t *testing.T) {
	const record = time.Second // as on a full stream
	for idle, waits := range map[int]time.Duration{200: 1, 0: 2} {
		synctest.Test(t, func(t *testing.T) {
			r := fixture.Sim(t, fixture.Intercept(func(entry string) driver.Result {
				if entry == "EventRecord" {
					time.Sleep(record)
				}
				return 0
			}))
			s, start := r.Stream(), time.Now()
			require.NoError(t, r.Context.Prefill(idle))
			producer := fixture.Go(func() (err error) {
				for i := 0; i < 100 && err == nil; i++ {
					_, err = event.NewFence(s)
				}
				return err
			})
			synctest.Wait()
			r.Fence(s)
			assert.LessOrEqual(t, time.Since(start), waits*2*record+record, "with %d idle events", idle)
			assert.NoError(t, producer())
		})
	}
}

func TestAStreamAtTheAddressOfALeakedOneInheritsNothing(t *testing.T) {
	log, g := fixture.CaptureLog(t), sim.New()
	c, err := g.Driver().Primary(0)
	require.NoError(t, err)
	leaked, err := c.NewStream(driver.Name("leaked"))
	require.NoError(t, err)
	raw := leaked.Raw()
	fixture.CollectUntil(t, func() bool { return strings.Contains(log.String(), "leaked a stream") })
	require.Zero(t, g.API().StreamDestroy(c.Raw(), raw))
	next, _ := g.API().StreamCreate(c.Raw(), 1, 0)
	require.Equal(t, raw, next)
	s, err := c.StreamFromRaw(next)
	require.NoError(t, err)
	assert.NotContains(t, s.String(), "leaked")
	assert.NoError(t, errors.Join(s.Close(), c.Close()))
}

func TestWrappersShareAStreamButNotWithALaterOneAtItsAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls fixture.Calls
		r := fixture.Sim(t, calls.Count)
		s := r.Stream(driver.Name("upload"))
		raw := s.Raw()
		r.Work(s, time.Hour)
		for range 100 {
			borrowed := fixture.Keep(r.Context.BorrowStream(raw))(r)
			assert.Contains(t, borrowed.String(), "upload")
			r.Fence(borrowed).Done()
			require.NoError(t, borrowed.Close())
		}
		time.Sleep(time.Minute)
		before := calls.Of("EventQuery")
		time.Sleep(10 * mostLate)
		assert.InDelta(t, 10, calls.Of("EventQuery")-before, 1)

		require.NoError(t, s.Close())
		theirs, _ := r.Driver.API().StreamCreate(r.Context.Raw(), 1, 0)
		require.Equal(t, raw, theirs)
		next, start := fixture.Keep(r.Context.StreamFromRaw(theirs))(r), time.Now()
		assert.NotContains(t, next.String(), "upload")
		r.Work(next, time.Second)
		require.NoError(t, next.Wait(t.Context()))
		assert.LessOrEqual(t, time.Since(start), time.Second+mostLate)
	})
}
