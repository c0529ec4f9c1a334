package conformance

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/kernels"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

func word(t *testing.T, r *fixture.Fixture) kernels.Buffer {
	b, err := r.HostBuffer(1)
	require.NoError(t, err)
	return b
}

func TestWaitStreamWaitsForTheWorkQueuedSoFar(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		s, other := r.Stream(), r.Stream()
		require.NoError(t, errors.Join(s.WaitStream(s), s.WaitStream(r.Context.DefaultStream())))
		earlier := r.Hold(other)
		require.NoError(t, s.WaitStream(other))
		assert.ErrorIs(t, s.Wait(r.Briefly()), context.DeadlineExceeded)

		later := r.Hold(other)
		earlier.Open()
		assert.NoError(t, s.Wait(r.Soon()))
		later.Open()
	})
}

func TestAGraphRunsOnlyWhenItIsLaunchedAndEvenIfItIsThenClosed(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		s, branch, elsewhere, a, b := r.Stream(), r.Stream(), r.Stream(), word(t, r), word(t, r)
		g := r.Graph(s, func() {
			require.NoError(t, errors.Join(r.Mix(s, a, 1), branch.WaitStream(s), r.Mix(branch, a, 1), r.Mix(s, b, 1)))
			require.NoError(t, fixture.Go(func() error { return errors.Join(s.WaitStream(branch), r.Mix(s, a, 1)) })())
		})
		require.NoError(t, errors.Join(s.Wait(r.Soon()), branch.Wait(r.Soon())))
		assert.Zero(t, a.Words[0])

		gate := r.Hold(s)
		launched := fixture.Go(func() error { return errors.Join(g.Launch(s), g.Launch(elsewhere)) })
		fixture.Settle()
		assert.ErrorIs(t, elsewhere.Wait(r.Briefly()), context.DeadlineExceeded, "one replay follows the other")
		gate.Open()
		require.NoError(t, errors.Join(launched(), g.Launch(elsewhere), g.Close(), elsewhere.Wait(r.Soon())))
		assert.Equal(t, []uint32{kernels.Mixed(9)(0), kernels.Mixed(3)(0)}, []uint32{a.Words[0], b.Words[0]})
		assert.ErrorIs(t, g.Launch(s), driver.ErrClosed)

		assert.NoError(t, errors.Join(r.Graph(s, func() {}).Launch(s), s.Wait(r.Soon())), "an empty graph")
	})
}

// assertNotCapturing checks that the streams run work again.
func assertNotCapturing(t *testing.T, r *fixture.Fixture, streams ...*driver.Stream) {
	t.Helper()
	for i, s := range streams {
		assert.NoError(t, errors.Join(r.Spin(s, 0), s.Wait(r.Soon())), "stream %d", i)
	}
}

func TestACaptureEndsAfterAnErrorOrAPanic(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		s, branch, mine := r.Stream(), r.Stream(), errors.New("mine")
		g, err := s.Capture(func() error { return errors.Join(r.Spin(s, 0), mine) })
		assert.Nil(t, g)
		assert.ErrorIs(t, err, mine)
		assertNotCapturing(t, r, s)

		assert.PanicsWithValue(t, mine, func() {
			_, _ = s.Capture(func() error {
				require.NoError(t, errors.Join(branch.WaitStream(s), r.Spin(branch, 0)))
				panic(mine)
			})
		})
		assertNotCapturing(t, r, s, branch)
	})
}

func TestACaptureSurvivesAnotherCaptureOrALaunchOnItsStream(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		s := r.Stream()
		g := r.Graph(s, func() { r.Work(s, 0) })
		survives(t, r, s, func() {
			_, err := s.Capture(func() error { return nil })
			assert.ErrorIs(t, err, driver.ErrCapturing)
			assert.ErrorIs(t, g.Launch(s), driver.ErrCapturing)
		})
	})
}

func TestABadCaptureIsRejectedWithCUDAsCode(t *testing.T) {
	for name, bad := range map[string]struct {
		call, end driver.Result
		do        func(r *fixture.Fixture, s, other *driver.Stream) error
	}{
		"merging two": {902, 901, func(r *fixture.Fixture, s, other *driver.Stream) error {
			_, err := other.Capture(func() error { return errors.Join(r.Spin(other, 0), s.WaitStream(other)) })
			return err
		}},
		"ending on a branch": {903, 901, func(r *fixture.Fixture, s, other *driver.Stream) error {
			err := other.WaitStream(s)
			_, result := r.Driver.API().StreamEndCapture(r.Context.Raw(), other.Raw())
			return errors.Join(err, result.Err())
		}},
		"a branch not joined": {0, 904, func(r *fixture.Fixture, s, other *driver.Stream) error {
			return errors.Join(other.WaitStream(s), r.Spin(other, 0))
		}},
		"a branch with no work, which is allowed": {0, 0, func(_ *fixture.Fixture, s, other *driver.Stream) error {
			return other.WaitStream(s)
		}},
		"waiting for work outside": {905, 901, func(r *fixture.Fixture, s, other *driver.Stream) error {
			return errors.Join(r.Spin(other, 0), s.WaitStream(other))
		}},
		"the default stream as a branch": {906, 901, func(r *fixture.Fixture, s, _ *driver.Stream) error {
			return r.Context.DefaultStream().WaitStream(s)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
				s, other := r.Stream(), r.Stream()
				g, err := s.Capture(func() error {
					r.Work(s, 0)
					assert.ErrorIs(t, bad.do(r, s, other), bad.call.Err())
					return nil
				})
				assert.ErrorIs(t, err, bad.end.Err())
				if err == nil {
					assert.NoError(t, g.Close())
				}
				assertNotCapturing(t, r, s, other)
			})
		})
	}
}

func TestAUserObjectOutlastsItsGraphAndItsLaunches(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		var released atomic.Bool
		s, api, c := r.Stream(), r.Driver.API(), r.Context.Raw()
		g := r.Graph(s, func() {
			_, raw, result := api.StreamGetCaptureInfo(c, s.Raw())
			require.Zero(t, result)
			require.Zero(t, api.GraphRetainUserObject(c, raw, func() { released.Store(true) }))
			r.Work(s, 0)
		})
		require.NoError(t, errors.Join(g.Launch(s), s.Wait(r.Soon())))
		gate := r.Hold(s)
		require.NoError(t, g.Launch(s))
		closed := fixture.Go(g.Close)
		fixture.Settle()
		assert.False(t, released.Load())

		gate.Open()
		require.NoError(t, errors.Join(closed(), s.Wait(r.Soon())))
		assert.Eventually(t, released.Load, fixture.Patience/6, time.Millisecond)
	})
}
