//go:build !nocuda && !android && (amd64 || arm64)

package bench

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/testutil/fakecuda"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

// A goroutine keeps its processor while it is in C, until the Go runtime's monitor thread has found it
// there twice. After a spell with nothing to take back, the monitor looks only every 10 ms. So this
// times deadlines after such a spell, while calls stall on some of the processors or on all of them.
// It needs no GPU: the driver is the fake one, and its records take 25 ms.
func BenchmarkStalledProcessors(b *testing.B) {
	for _, c := range []struct{ procs, stalls int }{{1, 1}, {2, 1}, {2, 2}, {2, 32}} {
		for _, who := range []string{"ours", "bare"} {
			b.Run(fmt.Sprintf("procs=%d/stalls=%d/%s", c.procs, c.stalls, who), func(b *testing.B) {
				defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(c.procs))
				stalledProcessors(b, c.stalls, who == "bare")
			})
		}
	}
}

// stalledProcessors has each of so many goroutines wait 1 ms for a stream of its own. If bare is set
// nothing of ours runs: each starts a goroutine that blocks in C, and waits only for its context.
func stalledProcessors(b *testing.B, stalls int, bare bool) {
	fake := fakecuda.Load(b, fakecuda.Config{})
	d, err := driver.Open(fake.Path())
	require.NoError(b, err)
	r := fixture.Bare(b, d)
	streams := make([]*driver.Stream, stalls)
	for i := range streams {
		streams[i] = r.Stream()
	}
	fake.Slow("cuEventRecord")
	fake.Slow("cuInit")
	var group sync.WaitGroup
	wait := func(ctx context.Context, s *driver.Stream) error {
		return cmp.Or(s.Wait(ctx), ctx.Err()) // one that is later than its stall is long finds the stream idle
	}
	if bare {
		wait = func(ctx context.Context, s *driver.Stream) error {
			group.Go(func() { fake.Call("cuInit", 0) })
			return bareWait(ctx, s)
		}
	}
	var late []time.Duration
	for b.Loop() {
		for until := time.Now().Add(50*time.Millisecond + rand.N(10*time.Millisecond)); time.Now().Before(until); {
			runtime.Gosched()
		}
		round := make([]time.Duration, stalls)
		ctx, cancel := context.WithTimeout(b.Context(), time.Millisecond)
		for i, s := range streams {
			group.Go(func() { round[i] = pastDeadline(ctx, b, wait, s) })
		}
		group.Wait()
		cancel()
		late = append(late, round...)
		time.Sleep(30 * time.Millisecond) // for the records to end
	}
	reportSpread(b, late)
}
