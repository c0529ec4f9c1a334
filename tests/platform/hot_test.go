//go:build !nocuda && !android && ((linux && (amd64 || arm64)) || (windows && amd64))

package platform_test

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/testutil/fakecuda"
)

// An event's usual calls go straight to a library, so the simulator never sees that code.

// The fake complains of any call on a handle that has been destroyed.
func TestHotCallsBesideCloseDestroyEachHandleOnceAfterItsLastUse(t *testing.T) {
	const rounds = 200
	r := newFixture(t, fakecuda.Config{})
	for range rounds {
		s, e := keep(r.context.NewStream())(t), keep(event.New(r.context))(t)
		clone := keep(e.Clone())(t)
		require.NoError(t, e.Record(s))
		var group sync.WaitGroup
		for _, holder := range []*event.Event{e, e, clone} {
			group.Go(func() {
				for i, err := 0, error(nil); !errors.Is(err, driver.ErrClosed) && assert.NoError(t, err) && i < 100; i++ {
					err = errors.Join(holder.Record(s), errorOf(holder.Query()), errorOf(r.start.Elapsed(holder)), errorOf(holder.Elapsed(r.end)))
				}
			})
		}
		assert.NoError(t, errorOf(e.Query()))
		assert.NoError(t, errors.Join(e.Close(), s.Close(), clone.Close()))
		group.Wait()
	}
	assert.Eventually(t, func() bool {
		return r.Seen("cuEventDestroy_v2").Count == rounds && r.Seen("cuStreamDestroy_v2").Count == rounds
	}, time.Minute, time.Millisecond)
}

func TestAHotCallThatFailsIsMadeOnceAndLeavesItsEventUsable(t *testing.T) {
	eachDriver(t, func(t *testing.T, r *fixture) {
		for function, call := range map[string]func() error{
			"cuEventQuery":          func() error { return errorOf(r.end.Query()) },
			"cuEventRecord":         func() error { return r.end.Record(r.stream) },
			"cuEventElapsedTime_v2": func() error { return errorOf(r.start.Elapsed(r.end)) },
		} {
			before := r.Seen(function).Count
			r.Fail(function, cuda.ErrorOutOfMemory)
			assert.ErrorIs(t, call(), driver.Result(cuda.ErrorOutOfMemory), function)
			assert.Equal(t, before+1, r.Seen(function).Count, function)
			r.Fail(function, cuda.Success)
			assert.NoError(t, call(), function)
			complete, err := r.end.Query()
			assert.True(t, complete, err)
		}
		r.Fail("cuEventElapsedTime_v2", cuda.ErrorNotReady)
		assert.ErrorIs(t, errorOf(r.start.Elapsed(r.end)), driver.ErrNotReady)
	})
}
