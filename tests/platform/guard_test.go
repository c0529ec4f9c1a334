//go:build !nocuda && !android && ((linux && (amd64 || arm64)) || (windows && amd64))

package platform_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/cuda"
)

func TestNoHandleReachesTheLibraryAfterAReset(t *testing.T) {
	for name, reset := range map[string]func(*fixture){
		"no ID":    func(r *fixture) { r.Fail("cuCtxGetId", cuda.ErrorContextIsDestroyed) },
		"a new ID": func(r *fixture) { r.Call("fakeReset") },
	} {
		t.Run(name, func(t *testing.T) {
			eachDriver(t, func(t *testing.T, r *fixture) {
				counts := func() (all []uint64) {
					for _, function := range []string{"cuEventQuery", "cuEventRecord", "cuEventElapsedTime_v2", "cuEventDestroy_v2", "cuStreamDestroy_v2"} {
						all = append(all, r.Seen(function).Count)
					}
					return all
				}
				before := counts()
				reset(r)
				for i, err := range []error{errorOf(r.end.Query()), r.end.Record(r.stream), errorOf(r.start.Elapsed(r.end))} {
					assert.ErrorIs(t, err, driver.Result(cuda.ErrorContextIsDestroyed), i)
				}
				assert.NoError(t, errors.Join(r.end.Close(), r.stream.Close()))
				assert.Equal(t, before, counts())
			})
		})
	}
}

func TestARecordLearnsWhetherItWasCaptured(t *testing.T) {
	eachDriver(t, func(t *testing.T, r *fixture) {
		r.Call("fakeCapture", uintptr(r.stream.Raw()))
		require.NoError(t, r.end.Record(r.stream))
		assert.ErrorIs(t, errorOf(r.end.Query()), driver.ErrCapturing)
		assert.ErrorIs(t, errorOf(event.NewFence(r.stream)), driver.ErrCapturing)
		assert.NoError(t, errorOf(r.start.Query()))

		r.Fail("cuStreamIsCapturing", cuda.ErrorUnknown)
		assert.ErrorIs(t, r.start.Record(r.stream), driver.Result(cuda.ErrorUnknown))
	})
}

// The driver crashes if a capture ends during a record in it, so a private event is never recorded there.
func TestAFenceMakesNoRecordUnlessItsStreamIsSeenNotToCapture(t *testing.T) {
	eachDriver(t, func(t *testing.T, r *fixture) {
		records := func(want error) int {
			before := r.Seen("cuEventRecord").Count
			fence, err := event.NewFence(r.stream)
			if assert.ErrorIs(t, err, want); err == nil {
				assert.NoError(t, fence.Close())
			}
			return int(r.Seen("cuEventRecord").Count - before)
		}
		assert.Equal(t, 1, records(nil))
		r.Fail("cuStreamIsCapturing", cuda.ErrorUnknown)
		assert.Zero(t, records(driver.Result(cuda.ErrorUnknown)))
		r.Fail("cuStreamIsCapturing", cuda.Success)
		r.Call("fakeCapture", uintptr(r.stream.Raw()))
		assert.Zero(t, records(driver.ErrCapturing))
	})
}
