//go:build linux && (amd64 || arm64) && !android && !nocuda

package interop

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/internal/testutil/testtool"
	"github.com/cuevent/cuevent/tests/cudatest"
)

const notReady = 600

// cudart is the CUDA runtime, which works on device 0's primary context by default.
type cudart struct {
	deviceReset   func() int32
	streamCreate  func(*driver.RawStream) int32
	streamDestroy func(driver.RawStream) int32
	streamQuery   func(driver.RawStream) int32
	streamSync    func(driver.RawStream) int32
	streamWait    func(driver.RawStream, driver.RawEvent, uint32) int32
	eventCreate   func(*driver.RawEvent) int32
	eventDestroy  func(driver.RawEvent) int32
	eventRecord   func(driver.RawEvent, driver.RawStream) int32
	eventQuery    func(driver.RawEvent) int32
	eventSync     func(driver.RawEvent) int32
	eventElapsed  func(*float32, driver.RawEvent, driver.RawEvent) int32
	beginCapture  func(s driver.RawStream, mode int32) int32
	endCapture    func(s driver.RawStream, graph *uintptr) int32
	instantiate   func(exec *uintptr, graph uintptr, flags uint64) int32
	graphLaunch   func(exec uintptr, s driver.RawStream) int32
	graphDestroy  func(graph uintptr) int32
	execDestroy   func(exec uintptr) int32
}

func openCudart(t *testing.T) *cudart {
	for _, folder := range []string{"", "/usr/local/cuda/lib64/"} {
		for _, name := range []string{"libcudart.so.13", "libcudart.so.12", "libcudart.so.11.0"} {
			lib, err := purego.Dlopen(folder+name, purego.RTLD_NOW)
			if err != nil {
				continue
			}
			rt := new(cudart)
			for symbol, f := range map[string]any{
				"cudaStreamCreate": &rt.streamCreate, "cudaStreamDestroy": &rt.streamDestroy,
				"cudaStreamQuery": &rt.streamQuery, "cudaStreamSynchronize": &rt.streamSync,
				"cudaStreamWaitEvent": &rt.streamWait, "cudaEventCreate": &rt.eventCreate,
				"cudaEventDestroy": &rt.eventDestroy, "cudaEventRecord": &rt.eventRecord,
				"cudaEventQuery": &rt.eventQuery, "cudaEventSynchronize": &rt.eventSync,
				"cudaEventElapsedTime": &rt.eventElapsed, "cudaDeviceReset": &rt.deviceReset,
				"cudaStreamBeginCapture": &rt.beginCapture, "cudaStreamEndCapture": &rt.endCapture,
				"cudaGraphInstantiateWithFlags": &rt.instantiate, "cudaGraphLaunch": &rt.graphLaunch,
				"cudaGraphDestroy": &rt.graphDestroy, "cudaGraphExecDestroy": &rt.execDestroy,
			} {
				purego.RegisterLibFunc(f, lib, symbol)
			}
			return rt
		}
	}
	testtool.Missing(t, "libcudart is not installed")
	return nil
}

func (rt *cudart) create(t *testing.T) (s driver.RawStream, e driver.RawEvent) {
	require.Zero(t, rt.streamCreate(&s))
	require.Zero(t, rt.eventCreate(&e))
	return s, e
}

func TestBorrowedHandlesStillWorkForTheRuntimeAfterClose(t *testing.T) {
	r, rt := fixture.GPU(t), openCudart(t)
	rawStream, rawEvent := rt.create(t)
	c := fixture.Keep(r.Driver.ContextOf(rawStream))(r)
	assert.Equal(t, r.Context.Raw(), c.Raw())
	s, e := fixture.Keep(c.BorrowStream(rawStream))(r), fixture.Keep(event.BorrowRaw(c, rawEvent))(r)

	gate := r.Hold(s)
	require.Zero(t, rt.eventRecord(rawEvent, rawStream))
	assert.ErrorIs(t, e.Wait(r.Briefly()), context.DeadlineExceeded)
	gate.Open()
	require.NoError(t, e.Wait(r.Soon()))

	require.NoError(t, e.Close())
	require.NoError(t, s.Close())
	require.NoError(t, c.Close())
	assert.Zero(t, rt.eventRecord(rawEvent, rawStream))
	assert.Zero(t, rt.eventSync(rawEvent))
	assert.Zero(t, rt.eventDestroy(rawEvent))
	assert.Zero(t, rt.streamDestroy(rawStream))
}

func TestAdoptedHandlesAreDestroyedOnce(t *testing.T) {
	var calls fixture.Calls
	r, rt := fixture.GPU(t, calls.Count), openCudart(t)
	rawStream, rawEvent := rt.create(t)
	s, start := fixture.Keep(r.Context.StreamFromRaw(rawStream))(r), fixture.Keep(event.FromRaw(r.Context, rawEvent))(r)

	require.NoError(t, start.Record(s))
	r.Work(s, time.Millisecond)
	end := r.Recorded(s)
	require.NoError(t, end.Wait(r.Soon()))
	ours, err := start.Elapsed(end)
	require.NoError(t, err)
	var theirs float32
	require.Zero(t, rt.eventElapsed(&theirs, rawEvent, end.Raw()))
	assert.InDelta(t, float64(theirs)*1e6, float64(ours), 1)

	streams := calls.Of("StreamDestroy")
	for range 2 {
		assert.NoError(t, start.Close())
		assert.NoError(t, s.Close())
	}
	assert.Equal(t, []int{1, streams + 1}, []int{calls.Of("EventDestroy"), calls.Of("StreamDestroy")})
}

func TestTheRuntimeUsesAndTakesOverOurHandles(t *testing.T) {
	r, rt := fixture.GPU(t), openCudart(t)
	ours, e := r.Stream(), r.Event(0)
	theirs, unused := rt.create(t)
	require.Zero(t, rt.eventDestroy(unused))

	gate := r.Hold(ours)
	require.Zero(t, rt.eventRecord(e.Raw(), ours.Raw()))
	require.Zero(t, rt.streamWait(theirs, e.Raw(), 0))
	assert.False(t, r.Complete(e))
	assert.EqualValues(t, notReady, rt.eventQuery(e.Raw()))
	assert.EqualValues(t, notReady, rt.streamQuery(theirs))
	gate.Open()
	assert.Zero(t, rt.streamSync(theirs))
	assert.True(t, r.Complete(e))

	rawEvent, err := e.Detach()
	require.NoError(t, err)
	rawStream, err := ours.Detach()
	require.NoError(t, err)
	assert.Zero(t, rt.eventDestroy(rawEvent))
	assert.Zero(t, rt.streamDestroy(rawStream))
	assert.Zero(t, rt.streamDestroy(theirs))
}

func TestOldWrappersFailAndNewOnesWorkAfterTheRuntimesReset(t *testing.T) {
	d, rt := cudatest.Require(t).Driver(), openCudart(t)
	fixture.InChild(t, func() {
		runtime.LockOSThread() // the runtime resets the device that this thread has used
		for range 3 {
			var theirs driver.RawStream
			require.Zero(t, rt.streamCreate(&theirs))
			r := fixture.Bare(t, d)
			s := r.Stream()
			e := r.Recorded(s)
			require.NoError(t, s.Wait(r.Soon()))
			require.Zero(t, rt.eventQuery(e.Raw()))

			require.Zero(t, rt.deviceReset())
			assert.ErrorIs(t, e.Record(s), driver.Result(709))
			assert.NoError(t, s.Close())
		}
	})
}
