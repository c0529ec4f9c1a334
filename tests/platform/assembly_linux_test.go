//go:build !nocuda && !purego && !android && (amd64 || arm64)

package platform_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/ccall"
	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/testutil/fakecuda"
)

func TestAStandbyStaysInCUntilAnEndIsWanted(t *testing.T) {
	const function = "cuEventSynchronize"
	r := newFixture(t, fakecuda.Config{})
	address, err := r.driver.Symbol(function)
	require.NoError(t, err)
	exchange, err := r.driver.Symbol("cuThreadExchangeStreamCaptureMode")
	require.NoError(t, err)
	f := &ccall.Func{Caller: &ccall.Caller{Exchange: exchange}, Address: address, How: ccall.Relaxed}
	standby, raw := new(ccall.Standby), uintptr(r.end.Raw())

	// Each call of the driver says what follows it, and moves the goroutine's stack.
	script := make(chan func(), 8)
	r.Hook(function, func() {
		useStack(500)
		runtime.GC()
		(<-script)()
	})
	run := func(steps ...func()) (ccall.Outcome, uint64) {
		for _, step := range steps {
			script <- step
		}
		before, outcome := r.Seen(function).Count, make(chan ccall.Outcome)
		go func() { outcome <- standby.Call(f, raw) }()
		return <-outcome, r.Seen(function).Count - before
	}
	restUntil := func(wake func()) func() {
		return func() {
			standby.Stay()
			time.AfterFunc(time.Millisecond, wake)
		}
	}

	outcome, calls := run(standby.CallAgain, standby.CallAgain, func() {})
	assert.True(t, outcome.Succeeded())
	assert.EqualValues(t, 3, calls)
	assert.False(t, standby.TakeRequest())

	// A signal may end a rest early, so these count as its caller would.
	for wake, want := range map[string]uint64{"again": 2, "dismiss": 1} {
		woken := make(chan struct{})
		steps := []func(){restUntil(func() {
			defer close(woken)
			map[string]func(){"again": standby.CallAgain, "dismiss": standby.Leave}[wake]()
		}), func() {}}
		_, calls = run(steps[:want]...)
		if <-woken; standby.TakeRequest() {
			_, more := run()
			calls += more
		}
		assert.Equal(t, want, calls, wake)
	}

	r.Fail(function, cuda.ErrorUnknown)
	outcome, calls = run(standby.CallAgain)
	assert.EqualValues(t, cuda.ErrorUnknown, outcome.Result())
	assert.EqualValues(t, 1, calls, "a failure comes back at once")
	assert.True(t, standby.TakeRequest())
}

func TestHotCallsAllocateNothing(t *testing.T) {
	r := newFixture(t, fakecuda.Config{})
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		require.True(t, r.end.Record(r.stream) == nil && errorOf(r.end.Query()) == nil && errorOf(r.start.Elapsed(r.end)) == nil)
	}))
}
