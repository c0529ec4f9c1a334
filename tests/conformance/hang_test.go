package conformance

import (
	"errors"
	"io"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

func TestAHangIsNamedInAStreamAndInAReplay(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		const limit = 30 * time.Millisecond
		stalls := make(chan profile.Record, 100)
		p, rec := r.Profiler(profile.InGraphs(), profile.Prefill(r.Context, 10), profile.OnStall(limit, func(records []profile.Record) {
			for _, rec := range records {
				if rec.Name == "layer 1" {
					stalls <- rec
				}
			}
		}))
		s := r.Stream()
		for _, inGraph := range []bool{false, true} {
			hang, release := r.Hang()
			layers := func() {
				r.Layers(p, s, 3, func(i int) {
					if r.Work(s, 0); i == 1 {
						hang(s)
					}
				})
			}
			want := []string{"layer 1 running", "layer 2 queued", "behind queued"}
			if inGraph {
				_, err := p.Launch(t.Context(), s, r.Graph(s, layers), "launch")
				require.NoError(t, err)
				want = []string{"launch running", "layer 1 running", "behind queued"}
			} else {
				layers()
			}
			p.Start(t.Context(), s, "behind").End()
			r.AwaitInFlight(p, want...)
			stalled := <-stalls
			assert.GreaterOrEqual(t, stalled.Duration, limit)

			release()
			require.NoError(t, p.Flush(r.Soon()))
			assert.Empty(t, p.InFlight())
			assert.Empty(t, stalls, "it is reported once")
			finished := byName(rec)["layer 1"]
			assert.Equal(t, stalled.ID, finished[len(finished)-1].ID)
			assert.GreaterOrEqual(t, finished[len(finished)-1].Duration, limit-time.Millisecond)
		}
	})
}

func TestAskingWhatIsInFlightNeverStalls(t *testing.T) { eachStall(t, askWhileStalled) }

func askWhileStalled(t *testing.T, r *fixture.Fixture, cause fixture.Cause) {
	p, rec := r.Profiler(profile.InGraphs(), profile.Breadcrumbs())
	s := r.Stream()
	g := r.Graph(s, func() { p.Start(t.Context(), s, "replayed").End() })
	require.NoError(t, errors.Join(g.Launch(s), p.Flush(r.Soon())))
	open := p.Start(t.Context(), s, "open", slog.Int("batch", 3))
	require.NoError(t, s.Wait(r.Soon()))

	_, end := r.Stall(cause)
	records := r.AwaitInFlight(p, "open running")
	assert.NoError(t, errors.Join(rec.WriteTable(io.Discard), rec.WriteTrace(io.Discard)))
	end()
	open.End()
	assert.Equal(t, []slog.Attr{slog.Int("batch", 3)}, records[0].Attrs)
	assert.Zero(t, records[0].Ended)
}

func TestAMarkIsOneRecordAndWithBreadcrumbsOneWrite(t *testing.T) {
	count := func(t *testing.T, open func(testing.TB, ...fixture.Change) *fixture.Fixture) {
		const layers, marks = 50, 51
		onStream := map[string]int{}
		var watched uintptr
		r := open(t, func(api *driver.API) {
			record, write := api.EventRecord, api.StreamWriteValue64
			api.EventRecord = func(c driver.RawContext, e driver.RawEvent, s driver.RawStream) driver.Result {
				if uintptr(s) == watched {
					onStream["record"]++
				}
				return record(c, e, s)
			}
			api.StreamWriteValue64 = func(c driver.RawContext, s driver.RawStream, address, value uint64) driver.Result {
				onStream["write"]++
				return write(c, s, address, value)
			}
			api.LaunchKernel, api.ModuleLoadData = nil, nil // outside a graph no kernel is needed
		})
		s := r.Stream()
		watched = uintptr(s.Raw())
		for writes, opt := range []profile.Option{profile.InGraphs(), profile.Breadcrumbs()} {
			clear(onStream)
			p, rec := r.Profiler(opt)
			r.Layers(p, s, layers, func(int) { r.Work(s, 20*time.Microsecond) })
			require.NoError(t, p.Flush(r.Soon()))
			assert.Equal(t, []int{marks, writes * marks}, []int{onStream["record"], onStream["write"]})
			require.Len(t, rec.Records(), layers)
			for _, got := range rec.Records() {
				assert.GreaterOrEqual(t, got.Duration, 18*time.Microsecond)
			}
		}
	}
	t.Run("sim", func(t *testing.T) { count(t, fixture.Sim) })
	t.Run("gpu", func(t *testing.T) { count(t, fixture.GPU) })
}

func TestAStreamThatIsStuckOutsideItsSpansIsReportedWithItsHead(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		const limit = 30 * time.Millisecond
		stalls := make(chan profile.Record, 100)
		p, _ := r.Profiler(profile.Prefill(r.Context, 10), profile.OnStall(limit, func(records []profile.Record) {
			for _, rec := range records {
				stalls <- rec
			}
		}))
		s := r.Stream()
		s.SetName("stuck")
		hang, release := r.Hang()
		hang(s)
		r.Layers(p, s, 3, func(int) { r.Work(s, 0) })
		stalled := <-stalls
		assert.Equal(t, []any{"layer 0", "stuck", profile.StateQueued}, []any{stalled.Name, stalled.Stream, stalled.State})
		assert.GreaterOrEqual(t, stalled.Duration, limit)
		inFlight := r.AwaitInFlight(p, "layer 0 queued", "layer 1 queued", "layer 2 queued")
		assert.GreaterOrEqual(t, inFlight[0].Duration, limit)
		assert.Zero(t, inFlight[1].Duration)
		time.Sleep(2 * limit)
		assert.Empty(t, stalls, "it is reported once")
		release()
		require.NoError(t, p.Flush(r.Soon()))
	})
}

func TestAHungReplayIsOnTheStreamThatRunsItUntilFailGivesItUp(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		p, rec := r.Profiler(profile.InGraphs(), profile.Prefill(r.Context, 10))
		captured, runs := r.Stream(driver.Name("captured")), r.Stream(driver.Name("runs"))
		hang, release := r.Hang()
		var behind *profile.Span
		g := r.Graph(captured, func() {
			model := p.Start(t.Context(), captured, "model")
			stuck := p.Start(profile.NewContext(t.Context(), model), captured, "stuck")
			hang(captured)
			behind = stuck.Next("behind")
			behind.End()
			model.End()
		})
		require.NoError(t, errors.Join(g.Launch(runs), g.Launch(runs)))
		inFlight := r.AwaitInFlight(p, "model running", "stuck running")
		assert.Equal(t, []any{"runs", inFlight[0].ID}, []any{inFlight[1].Stream, inFlight[1].Parent})

		p.Fail(assert.AnError)
		require.NoError(t, p.Flush(r.Soon()))
		_, err := behind.Result(r.Soon())
		assert.ErrorIs(t, err, assert.AnError)
		assert.Len(t, rec.Records(), 6)

		release()
		require.NoError(t, errors.Join(g.Launch(runs), p.Flush(r.Soon())))
		assert.Equal(t, []string{"stuck finished", "behind finished", "model finished"}, fixture.States(rec.Records()[6:]))
		assert.Zero(t, p.Losses())
	})
}
