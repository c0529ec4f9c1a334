package stress

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"runtime/pprof"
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
	"github.com/cuevent/cuevent/pool"
	"github.com/cuevent/cuevent/profile"
)

var soakTime = flag.Duration("soak", time.Second, "how long the soak runs")

const (
	soakers     = 256
	soakStreams = 32
	soakWords   = 16
)

type soak struct {
	*fixture.Fixture
	events   *pool.Pool
	profiler *profile.Profiler
	streams  [soakStreams]struct {
		sync.RWMutex // held for reading from a launch until there is a fence behind it
		*driver.Stream
	}
	operations, interrupted, disturbances atomic.Int64
}

// An operation is a kernel that changes a buffer, a wait for it that may be cut
// short, and a check of every word as soon as any wait says that it has run.
func TestSoak(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		recorder := profile.NewRecorder(1000)
		k := &soak{Fixture: r, events: fixture.Keep(pool.New(r.Context, pool.MaxIdle(64)))(r)}
		k.profiler = fixture.Keep(profile.New(profile.To(recorder)), nil)(r)
		for i := range k.streams {
			k.streams[i].Stream = r.Stream()
			defer func() { assert.NoError(t, k.streams[i].Close()) }()
		}
		buffers, err := r.HostBuffer(soakers * soakWords)
		require.NoError(t, err)

		ctx, stop := context.WithTimeout(t.Context(), *soakTime)
		defer stop()
		var group sync.WaitGroup
		for i := range soakers {
			group.Go(func() {
				if !assert.NoError(t, k.work(ctx, rand.New(rand.NewPCG(1, uint64(i))), buffers.Part(i, soakWords))) {
					stop()
				}
			})
		}
		theirs, captured := r.Stream(), r.Event(event.NoTiming)
		group.Go(func() { assert.NoError(t, k.disturb(ctx, theirs, captured)) })
		group.Go(func() { profileCPU(ctx) })
		usage := watchUsage(ctx)
		group.Wait()
		runtime.GC() // for the events that were dropped last

		t.Logf("result: %d operations in %v, %d of them cut short, beside %d disturbances; %v",
			k.operations.Load(), *soakTime, k.interrupted.Load(), k.disturbances.Load(), usage)
		assert.Positive(t, k.operations.Load())
		if *soakTime >= time.Minute {
			usage.assertFlat(t)
		}
		fixture.CollectUntil(t, func() bool { return k.events.Stats().InUse == 0 })
		require.NoError(t, k.profiler.Flush(r.Soon()))
		for _, s := range recorder.Stats() {
			assert.Zero(t, s.Failed)
		}
	})
}

// profileCPU keeps Go's profiler on. It takes one short profile after another, as a
// service would, since a profile's own table of stacks grows for as long as it runs.
func profileCPU(ctx context.Context) {
	for ctx.Err() == nil && pprof.StartCPUProfile(io.Discard) == nil {
		select {
		case <-ctx.Done():
		case <-time.After(5 * time.Second):
		}
		pprof.StopCPUProfile()
	}
}

func (k *soak) work(ctx context.Context, random *rand.Rand, b kernels.Buffer) error {
	mixed, want := kernels.Mixed(1), uint32(0)
	check := func() error {
		for i, got := range b.Words {
			if got != want {
				return fmt.Errorf("wrong buffer: word %d is %#x, not %#x", i, got, want)
			}
		}
		return nil
	}
	for ; ctx.Err() == nil; k.operations.Add(1) {
		slot := random.IntN(soakStreams)
		s, backstop, err := k.launch(random, slot, b)
		if err != nil {
			return err
		}
		want = mixed(want)

		patience := fixture.Patience
		if random.IntN(4) == 0 {
			patience = time.Duration(random.IntN(2000)) * time.Microsecond
		}
		deadline, cancel := context.WithTimeout(context.Background(), patience)
		err = k.wait(deadline, random, s, backstop)
		cancel()
		if errors.Is(err, driver.ErrClosed) || errors.Is(err, context.DeadlineExceeded) && patience < fixture.Patience {
			k.interrupted.Add(1)
			err = backstop.Wait(context.Background())
		}
		if err == nil {
			err = check()
		}
		if err == nil && random.IntN(2000) == 0 {
			err = k.replace(slot)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (k *soak) launch(random *rand.Rand, slot int, b kernels.Buffer) (*driver.Stream, *event.Fence, error) {
	k.streams[slot].RLock()
	defer k.streams[slot].RUnlock()
	s := k.streams[slot].Stream
	var err error
	switch random.IntN(100) {
	case 0:
		var gate *event.Gate
		gate, err = event.NewGate(s)
		time.AfterFunc(time.Duration(random.IntN(200))*time.Microsecond, gate.Open)
	case 1, 2, 3, 4:
		err = k.Spin(s, time.Duration(random.IntN(100))*time.Microsecond)
	case 5, 6, 7, 8, 9, 10, 11, 12:
		defer k.profiler.Start(context.Background(), s, "mix").End()
	}
	err = errors.Join(err, k.Mix(s, b, 1))
	f, fenceErr := event.NewFence(s)
	return s, f, errors.Join(err, fenceErr)
}

// replace closes a stream under whoever is using or waiting for it.
func (k *soak) replace(slot int) error {
	next, err := k.Context.NewStream()
	if err != nil {
		return err
	}
	k.streams[slot].Lock()
	old := k.streams[slot].Stream
	k.streams[slot].Stream = next
	k.streams[slot].Unlock()
	return old.Close()
}

// wait waits for s in one of the many ways. The stream may be closed at any time.
func (k *soak) wait(ctx context.Context, random *rand.Rand, s *driver.Stream, f *event.Fence) error {
	switch random.IntN(10) {
	case 0:
		return s.Wait(ctx)
	case 1:
		select {
		case <-f.Done():
			return f.Err()
		case <-ctx.Done():
			return ctx.Err()
		}
	case 2:
		done := make(chan error, 1)
		event.AfterFunc(s, func(err error) { done <- err })
		return <-done
	case 3:
		_, err := event.WaitAny[event.Waiter](ctx, f, s)
		return err
	case 4:
		other, err := event.NewFence(s)
		if err != nil {
			return err
		}
		closeSoon(random, other)
		return other.Wait(ctx)
	case 5, 6, 7:
		return k.waitOnEvent(ctx, random, s)
	}
	return f.Wait(ctx)
}

func (k *soak) waitOnEvent(ctx context.Context, random *rand.Rand, s *driver.Stream) error {
	get := k.events.Acquire
	if random.IntN(4) == 0 {
		get = func() (*event.Event, error) { return event.New(k.Context) }
	}
	e, err := get()
	if err != nil {
		return err
	}
	if random.IntN(200) != 0 { // or else it is dropped
		defer e.Close()
	}
	if err := e.Record(s); err != nil {
		return err
	}
	closeSoon(random, e)
	return e.Wait(ctx)
}

func closeSoon(random *rand.Rand, c io.Closer) {
	if random.IntN(4) == 0 {
		time.AfterFunc(time.Duration(random.IntN(2000))*time.Microsecond, func() { _ = c.Close() })
	}
}
