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
)

func TestDevicesAreDescribed(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		devices, err := r.Driver.Devices()
		require.NoError(t, err)
		require.NotEmpty(t, devices)
		d := devices[0]
		assert.Equal(t, d, r.Context.Device())
		assert.NotEmpty(t, d.Name)
		assert.Regexp(t, `^GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`, d.UUID)
		assert.GreaterOrEqual(t, d.Major, 3)
		assert.GreaterOrEqual(t, r.Driver.Version(), 11000)

		_, err = r.Driver.Primary(len(devices))
		assert.ErrorIs(t, err, driver.Result(101))
		assert.ErrorContains(t, err, "there is no device")
	})
}

func TestWrappersOfOneContextAreTheSameContext(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		s := r.Stream()
		for _, c := range []*driver.Context{
			fixture.Keep(r.Driver.Primary(0))(r),
			fixture.Keep(r.Driver.BorrowContext(r.Context.Raw()))(r),
			fixture.Keep(r.Driver.ContextOf(s.Raw()))(r),
		} {
			assert.Equal(t, r.Context.Raw(), c.Raw())
			e := fixture.Keep(event.New(c))(r)
			require.NoError(t, c.Close())
			require.NoError(t, e.Record(s))
			require.NoError(t, e.Wait(r.Soon()))
		}
		assert.NoError(t, r.Context.Do(func() error { return nil }))
	})
}

func TestSeparateContextsMayOnlyWaitForEachOther(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		other := fixture.Keep(r.Driver.NewContext(0))(r)
		assert.NotEqual(t, r.Context.Raw(), other.Raw())
		here, there := r.Stream(), fixture.Keep(other.NewStream())(r)
		theirs := fixture.Keep(event.New(other))(r)
		require.NoError(t, theirs.Record(there))
		require.NoError(t, theirs.Wait(r.Soon()))
		ours := r.Recorded(here)
		require.NoError(t, ours.Wait(r.Soon()))

		assert.ErrorIs(t, ours.Record(there), driver.ErrWrongContext)
		_, err := ours.Elapsed(theirs)
		assert.ErrorIs(t, err, driver.ErrWrongContext)
		_, err = r.Context.BorrowStream(there.Raw())
		assert.ErrorIs(t, err, driver.ErrWrongContext)
		assert.Equal(t, driver.Result(400), r.Driver.API().EventRecord(other.Raw(), ours.Raw(), there.Raw()))

		gate := r.Hold(here)
		require.NoError(t, r.Fence(here).WaitAsync(there))
		behind := r.Fence(there)
		assert.ErrorIs(t, behind.Wait(r.Briefly()), context.DeadlineExceeded)
		gate.Open()
		assert.NoError(t, behind.Wait(r.Soon()))
	})
}

func TestChildrenKeepTheirContextAlive(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		c := fixture.Keep(r.Driver.NewContext(0))(r)
		s, e := fixture.Keep(c.NewStream())(r), fixture.Keep(event.New(c))(r)
		require.NoError(t, c.Close())
		gate := r.Hold(s)
		require.NoError(t, e.Record(s))
		f := r.Fence(s)
		require.NoError(t, errors.Join(s.Close(), e.Close()))
		assert.False(t, r.Complete(f))
		gate.Open()
		assert.NoError(t, f.Wait(r.Soon()))
	})
}

func TestDoReturnsItsFunctionsErrorAndSurvivesAPanic(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		assert.Equal(t, assert.AnError, r.Context.Do(func() error { return assert.AnError }))
		assert.PanicsWithValue(t, "boom", func() { _ = r.Context.Do(func() error { panic("boom") }) })
		assert.NoError(t, r.Context.Do(func() error { return r.Stream().Wait(r.Soon()) }))
	})
}
