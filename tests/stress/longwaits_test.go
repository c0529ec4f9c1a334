package stress

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/kernels"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

// The main soak has too many streams for bells. Here three goroutines share two, with kernels that
// stay alike for a while and then change, and check their buffer whenever a wait says that it is ready.
func TestSoakOfLongWaits(t *testing.T) {
	fixture.EachWithBells(t, func(t *testing.T, r *fixture.Fixture) {
		const goroutines = 3
		streams := []*driver.Stream{r.Stream(), r.Stream()}
		buffers, err := r.HostBuffer(goroutines * soakWords)
		require.NoError(t, err)
		ctx, stop := context.WithTimeout(t.Context(), min(*soakTime, 20*time.Second))
		defer stop()
		var (
			group sync.WaitGroup
			waits atomic.Int64
		)
		for i := range goroutines {
			w := longWaiter{r, streams[i%2], r.Event(event.NoTiming), buffers.Part(i, soakWords), rand.New(rand.NewPCG(3, uint64(i)))}
			group.Go(func() {
				length, want := 3*time.Millisecond, uint32(0)
				for ; ctx.Err() == nil; waits.Add(1) {
					if w.random.IntN(20) == 0 {
						length = time.Duration(w.random.IntN(6000)) * time.Microsecond
					}
					if want = kernels.Mixed(1)(want); !assert.NoError(t, w.run(length, want)) {
						stop()
					}
				}
			})
		}
		group.Go(func() { profileCPU(ctx) })
		most := 0
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			runtime.GC()
			most = max(most, fixture.Listeners())
		}
		group.Wait()
		t.Logf("result: %d long waits, with up to %d bells at once", waits.Load(), most)
		assert.Positive(t, waits.Load())
	})
}

type longWaiter struct {
	*fixture.Fixture
	s      *driver.Stream
	e      *event.Event
	buffer kernels.Buffer
	random *rand.Rand
}

func (w longWaiter) run(length time.Duration, want uint32) error {
	if err := errors.Join(w.Spin(w.s, length), w.Mix(w.s, w.buffer, 1)); err != nil {
		return err
	}
	var (
		waiter event.Waiter = w.s
		err    error
	)
	switch w.random.IntN(8) {
	case 0:
		waiter, err = event.NewFence(w.s)
	case 1:
		waiter, err = w.e, w.e.Record(w.s)
	}
	if err != nil {
		return err
	}
	wait := func(patience time.Duration) error {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		return waiter.Wait(ctx)
	}
	if w.random.IntN(8) != 0 || wait(time.Duration(w.random.Int64N(int64(length)+1))) != nil {
		err = wait(fixture.Patience)
	}
	if got := w.buffer.Words[soakWords-1]; err == nil && got != want {
		return fmt.Errorf("wrong buffer: %#x, not %#x", got, want)
	}
	return err
}
