package conformance

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/kernels"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/pool"
	"github.com/cuevent/cuevent/profile"
)

// survives runs f in the middle of a capture of s, and checks that the graph works.
func survives(t *testing.T, r *fixture.Fixture, s *driver.Stream, f func()) {
	b, err := r.HostBuffer(1)
	require.NoError(t, err)
	launch, err := r.Capture(s, func() error {
		err := r.Mix(s, b, 1)
		f()
		return errors.Join(err, r.Mix(s, b, 1))
	})
	require.NoError(t, err)
	require.NoError(t, launch(s))
	require.NoError(t, s.Wait(r.Soon()))
	assert.Equal(t, kernels.Mixed(2)(0), b.Words[0])
}

func TestACapturingStreamRefusesWhatWouldRuinIt(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		s, held := r.Stream(driver.Blocking()), r.Stream()
		e, p := r.Event(0), fixture.Keep(profile.New(), nil)(r)
		gate := r.Hold(held)
		pending := r.Fence(held)
		survives(t, r, s, func() {
			defer gate.Open()
			for _, s := range []*driver.Stream{s, r.Context.DefaultStream()} {
				capturing, err := s.Capturing()
				assert.NoError(t, err)
				assert.True(t, capturing)

				_, query := s.Query()
				_, fence := event.NewFence(s)
				_, gate := event.NewGate(s)
				after := make(chan error)
				event.AfterFunc(s, func(err error) { after <- err })
				span := p.Start(t.Context(), s, "k")
				span.End()
				_, result := span.Result(r.Soon())
				_, measure := profile.Measure(r.Soon(), s, func() error { return nil })
				for i, err := range []error{
					query, fence, gate, <-after, result, measure, s.Wait(r.Soon()), s.Synchronize(), pending.WaitAsync(s),
				} {
					assert.ErrorIs(t, err, driver.ErrCapturing, "call %d on %v", i, s)
				}
			}
			assert.ErrorIs(t, e.Record(r.Context.DefaultStream()), driver.ErrCapturing)
		})
	})
}

// The driver crashes if a capture ends while another thread is recording in it.
func TestNoEventOfOursIsRecordedOnAStreamThatIsAlreadyCapturing(t *testing.T) {
	var calls fixture.Calls
	r := fixture.Sim(t, calls.Count)
	s := r.Stream()
	survives(t, r, s, func() {
		before := calls.Of("EventRecord")
		_, fence := event.NewFence(s)
		assert.ErrorIs(t, fence, driver.ErrCapturing)
		assert.ErrorIs(t, s.Wait(r.Soon()), driver.ErrCapturing)
		assert.Equal(t, before, calls.Of("EventRecord"))
	})
}

func TestAGlobalCaptureSurvivesEverythingOnOtherStreams(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		p := fixture.Keep(profile.New(), nil)(r)
		everything := func() error {
			s, err := r.Context.NewStream()
			if err != nil {
				return err
			}
			e, createErr := event.New(r.Context)
			gate, gateErr := event.NewGate(s)
			span := p.Start(t.Context(), s, "k")
			err = errors.Join(createErr, gateErr, e.Record(s))
			span.End()
			f, fenceErr := event.NewFence(s)
			_, queryErr := e.Query()
			_, streamErr := s.Query()
			time.AfterFunc(time.Millisecond, gate.Open)
			err = errors.Join(err, fenceErr, queryErr, streamErr,
				f.Wait(r.Soon()), e.Wait(r.Soon()), s.Wait(r.Soon()), e.Synchronize(), s.Synchronize(), e.WaitAsync(s))
			_, elapsedErr := e.Elapsed(e)
			_, spanErr := span.Result(r.Soon())
			return errors.Join(err, elapsedErr, spanErr, f.Close(), e.Close(), s.Close())
		}
		survives(t, r, r.Stream(), func() {
			var results []func() error
			for range 16 {
				results = append(results, fixture.Go(everything))
			}
			assert.NoError(t, everything(), "on the capturing thread")
			for _, result := range results {
				assert.NoError(t, result())
			}
		})
	})
}

func TestTheDriversQueryOfACapturedEventRuinsItsCaptureButOursIsRefused(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		s, e := r.Stream(), r.Event(0)
		survives(t, r, s, func() {
			require.NoError(t, e.Record(s))
			_, query := e.Query()
			_, elapsed := e.Elapsed(e)
			for i, err := range []error{
				query, elapsed, e.Wait(r.Soon()), e.Synchronize(), event.WaitAll(r.Soon(), e), e.WaitAsync(r.Context.DefaultStream()),
			} {
				assert.ErrorIs(t, err, driver.ErrCapturing, i)
			}
			assert.NoError(t, fixture.Keep(r.Context.BorrowStream(s.Raw()))(r).Close())
		})
		_, err := e.Query()
		assert.ErrorIs(t, err, driver.Result(1))
		assert.ErrorIs(t, err, driver.ErrCapturing)

		_, err = r.Capture(s, func() error {
			require.NoError(t, errors.Join(r.Spin(s, 0), e.Record(s)))
			assert.Equal(t, driver.Result(907), r.Driver.API().EventQuery(r.Context.Raw(), e.Raw()))
			return nil
		})
		assert.ErrorIs(t, err, driver.ErrCapturing)
		require.NoError(t, e.Record(s))
		assert.NoError(t, e.Wait(r.Soon()))
	})
}

func TestAWaiterDoesNotRuinACaptureThatRecordsItsEvent(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		s, held, e := r.Stream(), r.Stream(), r.Event(event.NoTiming)
		gate := r.Hold(held)
		defer gate.Open()
		for round := range 300 {
			require.NoError(t, e.Record(held))
			var wait func() error
			_, err := r.Capture(s, func() error {
				wait = fixture.Go(func() error { return e.Wait(r.Soon()) })
				for range round % 30 {
					runtime.Gosched()
				}
				defer func() { // before or after the record
					err := wait()
					assert.True(t, errors.Is(err, event.ErrRerecorded) || errors.Is(err, driver.ErrCapturing), err)
				}()
				return e.Record(s)
			})
			require.NoError(t, err)
		}
	})
}

// Each call is held just before its record reaches the driver.
func TestACaptureThatBeginsDuringACallSurvives(t *testing.T) {
	for name, call := range map[string]func(*fixture.Fixture, *driver.Stream, *profile.Span) error{
		"Stream.Wait": func(r *fixture.Fixture, s *driver.Stream, _ *profile.Span) error { return s.Wait(r.Soon()) },
		"NewFence": func(_ *fixture.Fixture, s *driver.Stream, _ *profile.Span) error {
			_, err := event.NewFence(s)
			return err
		},
		"AfterFunc": func(_ *fixture.Fixture, s *driver.Stream, _ *profile.Span) error {
			after := make(chan error)
			event.AfterFunc(s, func(err error) { after <- err })
			return <-after
		},
		"Span.End": func(r *fixture.Fixture, _ *driver.Stream, span *profile.Span) error {
			span.End()
			_, err := span.Result(r.Soon())
			return err
		},
	} {
		for backend, open := range map[string]func(testing.TB, ...fixture.Change) *fixture.Fixture{"sim": fixture.Sim, "gpu": fixture.GPU} {
			t.Run(name+"/"+backend, func(t *testing.T) {
				trap, change := fixture.NewTrap("EventRecord")
				r := open(t, change)
				s, other := r.Stream(), r.Stream()
				p := fixture.Keep(profile.New(profile.Prefill(r.Context, 1)), nil)(r)
				span := p.Start(t.Context(), s, "k")
				require.NoError(t, profile.New(profile.Prefill(r.Context, 1)).Close()) // waits for the clock's own records
				release := trap.Catch(func() error { return call(r, s, span) })
				survives(t, r, s, func() {
					assert.ErrorIs(t, release(), driver.ErrCapturing)
					assert.NoError(t, errors.Join(r.Fence(other).Wait(r.Soon()), other.Wait(r.Soon())), "with the same event")
				})
			})
		}
	}
}

func TestRecycledEventsInAGraphShowNothingOfTheLastHolder(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		s, other, events := r.Stream(), r.Stream(), fixture.Keep(pool.New(r.Context))(r)
		acquire := func() (x, y *event.Event) {
			return fixture.Keep(events.Acquire())(r), fixture.Keep(events.Acquire())(r)
		}
		x, y := acquire()
		for _, pending := range []bool{false, true} {
			gate := r.Hold(other)
			require.NoError(t, errors.Join(x.Record(other), y.Record(other)))
			if !pending {
				gate.Open()
				require.NoError(t, y.Wait(r.Soon()))
			}
			require.NoError(t, errors.Join(x.Close(), y.Close()))
			x, y = acquire()
			_, err := r.Capture(s, func() error {
				return errors.Join(x.RecordWithFlags(s, event.RecordExternal), y.RecordWithFlags(s, event.RecordExternal))
			})
			require.NoError(t, err)
			_, err = x.Elapsed(y)
			assert.ErrorIs(t, err, event.ErrNotRecorded)
			assert.True(t, r.Complete(x))
			gate.Open()
		}
	})
}

func TestExternalRecordsTimeEachLaunchOfAGraph(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		s, start, end := r.Stream(), r.Event(0), r.Event(0)
		assert.ErrorIs(t, start.RecordWithFlags(s, event.RecordExternal), driver.Result(401))
		launch, err := r.Capture(s, func() error {
			return errors.Join(start.RecordWithFlags(s, event.RecordExternal), r.Spin(s, time.Millisecond),
				end.RecordWithFlags(s, event.RecordExternal))
		})
		require.NoError(t, err)
		for range 3 {
			before := r.Recorded(s)
			require.NoError(t, launch(s))
			require.NoError(t, end.Wait(r.Soon()))
			inside, err := start.Elapsed(end)
			require.NoError(t, err)
			assert.GreaterOrEqual(t, inside, 990*time.Microsecond)
			since, err := before.Elapsed(start)
			require.NoError(t, err)
			assert.GreaterOrEqual(t, since, time.Duration(0), "this launch recorded it anew")
		}
	})
}

func TestAnExternalWaitHoldsEachLaunchOfAGraph(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		s, other, e := r.Stream(), r.Stream(), r.Event(event.NoTiming)
		assert.ErrorIs(t, e.WaitAsyncWithFlags(s, event.WaitExternal), driver.Result(401))
		launch, err := r.Capture(s, func() error {
			return errors.Join(e.WaitAsyncWithFlags(s, event.WaitExternal), r.Spin(s, 0))
		})
		require.NoError(t, err)
		require.NoError(t, errors.Join(launch(s), s.Wait(r.Soon())))

		gate := r.Hold(other)
		require.NoError(t, errors.Join(e.Record(other), launch(s)))
		assert.ErrorIs(t, s.Wait(r.Briefly()), context.DeadlineExceeded)
		gate.Open()
		assert.NoError(t, s.Wait(r.Soon()))
	})
}

func TestEventsForkAndJoinACaptureButDoNotEnterIt(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		s, branch, e := r.Stream(), r.Stream(), r.Event(event.NoTiming)
		survives(t, r, s, func() {
			require.NoError(t, errors.Join(e.Record(s), e.WaitAsync(branch)))
			joined, err := branch.Capturing()
			assert.NoError(t, err)
			assert.True(t, joined)
			require.NoError(t, errors.Join(r.Spin(branch, 0), e.Record(branch), e.WaitAsync(s)))
		})

		r.Work(branch, 0)
		outside := r.Recorded(branch)
		survives(t, r, s, func() { assert.ErrorIs(t, outside.WaitAsync(s), driver.ErrCapturing) })
		outside.Raw() // now it may have been recorded in the capture, which only the driver knows
		_, err := r.Capture(s, func() error {
			assert.ErrorIs(t, outside.WaitAsync(s), driver.Result(905))
			return nil
		})
		assert.ErrorIs(t, err, driver.ErrCapturing)
	})
}
