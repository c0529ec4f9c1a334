//go:build linux && (amd64 || arm64) && !android && !nocuda

package interop

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

// greenStream returns a stream of a green context that has all of device 0.
func greenStream(t *testing.T, d *driver.Driver) (s driver.RawStream) {
	var (
		resource      func(device int32, out *[1024]byte, kind int32) int32
		describe      func(out *uintptr, resources *[1024]byte, n uint32) int32
		create        func(out *uintptr, description uintptr, device int32, flags uint32) int32
		createStream  func(out *driver.RawStream, green uintptr, flags uint32, priority int32) int32
		destroy       func(green uintptr) int32
		destroyStream func(driver.RawStream) int32
	)
	for name, f := range map[string]any{
		"cuDeviceGetDevResource": &resource, "cuDevResourceGenerateDesc": &describe, "cuGreenCtxCreate": &create,
		"cuGreenCtxStreamCreate": &createStream, "cuGreenCtxDestroy": &destroy, "cuStreamDestroy_v2": &destroyStream,
	} {
		address, err := d.Symbol(name)
		if err != nil {
			t.Skip("green contexts need CUDA 12.5:", err)
		}
		purego.RegisterFunc(f, address)
	}
	const multiprocessors, withDefaultStream, nonBlocking = 1, 1, 1
	all, description, green := new([1024]byte), new(uintptr), new(uintptr)
	require.Zero(t, resource(0, all, multiprocessors))
	require.Zero(t, describe(description, all, 1))
	require.Zero(t, create(green, *description, 0, withDefaultStream))
	require.Zero(t, createStream(&s, *green, nonBlocking, 0))
	t.Cleanup(func() { assert.Zero(t, destroyStream(s)|destroy(*green)) })
	return s
}

func TestAGreenContextSharesEventsWithItsPrimary(t *testing.T) {
	r := fixture.GPU(t)
	raw := greenStream(t, r.Driver)
	green := fixture.Keep(r.Driver.ContextOf(raw))(r)
	require.NotEqual(t, r.Context.Raw(), green.Raw())
	inGreen, inPrimary := fixture.Keep(green.BorrowStream(raw))(r), r.Stream()
	ours, theirs := r.Event(0), fixture.Keep(event.New(green))(r)

	for _, s := range []*driver.Stream{inGreen, inPrimary, green.DefaultStream()} {
		gate := r.Hold(s)
		require.NoError(t, errors.Join(ours.Record(s), theirs.Record(s)))
		assert.ErrorIs(t, ours.Wait(r.Briefly()), context.DeadlineExceeded)
		gate.Open()
		require.NoError(t, errors.Join(ours.Wait(r.Soon()), theirs.Wait(r.Soon()), s.Wait(r.Soon())))
		d, err := ours.Elapsed(theirs)
		assert.NoError(t, err)
		assert.GreaterOrEqual(t, d, time.Duration(0))
	}
}
