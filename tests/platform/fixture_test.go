//go:build !nocuda && !android && ((linux && (amd64 || arm64)) || (windows && amd64))

package platform_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fakecuda"
)

// fixture is a fake driver with a stream and two timing events on device 1.
type fixture struct {
	*fakecuda.Fake
	driver     *driver.Driver
	context    *driver.Context
	stream     *driver.Stream
	start, end *event.Event
}

func newFixture(t *testing.T, config fakecuda.Config) *fixture {
	t.Helper()
	r := &fixture{Fake: fakecuda.Load(t, config)}
	var err error
	r.driver, err = driver.Open(r.Path())
	require.NoError(t, err)
	r.context = keep(r.driver.Primary(1))(t)
	r.stream = keep(r.context.NewStream())(t)
	r.start, r.end = keep(event.New(r.context))(t), keep(event.New(r.context))(t)
	require.NoError(t, r.start.Record(r.stream))
	require.NoError(t, r.end.Record(r.stream))
	return r
}

// keep takes a constructor's results, and closes the value when the test ends.
func keep[T io.Closer](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, value.Close()) })
		return value
	}
}

// eachDriver runs test on a driver that, like the real one, lets most calls go
// without a context, and on one that demands it for every call.
func eachDriver(t *testing.T, test func(*testing.T, *fixture)) {
	t.Run("lenient", func(t *testing.T) { test(t, newFixture(t, fakecuda.Config{})) })
	t.Run("demanding", func(t *testing.T) { test(t, newFixture(t, fakecuda.Config{DemandContext: true})) })
}

// errorOf drops the value of a call that only has to succeed or fail.
func errorOf[T any](_ T, err error) error { return err }

func closeNew[T io.Closer](value T, err error) error {
	if err != nil {
		return err
	}
	return value.Close()
}
