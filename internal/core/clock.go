package core

import (
	"errors"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cuevent/cuevent/internal/cuda"
)

const (
	// anchorAge is the age at which an anchor is renewed, if a window wants it.
	anchorAge = 50 * time.Millisecond
	// anchorPatience is how long a finished window waits for a renewal.
	anchorPatience = 100 * time.Millisecond
	// anchorTries bounds the attempts at an anchor as tight as the best so far,
	// and anchorQueries the wait for each.
	anchorTries   = 8
	anchorQueries = 2000

	// leastDrift is how far apart the two clocks' rates are always allowed to be.
	leastDrift = 200e-6
	// eventResolution is the step of event timestamps that CUDA documents.
	eventResolution = 500 * time.Nanosecond
	// urgent is above every device's range of priorities, to which it is clamped.
	urgent = -1000
)

// A clock places device timestamps on the host's clock. Its anchor is an event on
// an otherwise idle stream, known to have been reached between two host times.
type clock struct {
	renewal atomic.Pointer[renewal] // the last one asked for
	drift   atomic.Uint64           // float64 bits: twice the last measured

	mu     sync.RWMutex // guards anchor; held for reading while its event is used
	anchor anchor

	// These belong to the reaper, and to close.
	stream   uintptr
	spare    *event
	tightest time.Duration
	logged   bool
}

type anchor struct {
	ev    *event
	at    time.Time
	doubt time.Duration
}

type renewal struct {
	asked time.Time
	done  atomic.Bool
	err   error // set before done
}

var errNoAnchor = errors.New("no anchor")

// keepFresh has the reaper renew an old anchor, and reports whether that is under
// way and worth waiting for. The caller must be a user of c.
func (k *clock) keepFresh(c *shared, now time.Time) bool {
	last := k.renewal.Load()
	if last != nil {
		age := now.Sub(last.asked)
		if !last.done.Load() {
			return age < anchorPatience
		}
		if age < anchorAge {
			return false
		}
	}
	if next := (&renewal{asked: now}); k.renewal.CompareAndSwap(last, next) {
		c.retain()
		c.reaper.Push(func() {
			next.err = c.note(k.renew(c))
			if next.err != nil && !k.logged && !errors.Is(next.err, ErrDeviceFault) {
				k.logged = true
				slog.Warn("cuevent: cannot read the device's clock, so spans are placed less exactly", "error", next.err)
			}
			next.done.Store(true)
			logFailure(c.release(inBackground))
		})
	}
	return true
}

// prepare makes the clock's stream and events now.
func (k *clock) prepare(c *shared) error {
	k.keepFresh(c, time.Now())
	r := k.renewal.Load()
	c.reaper.Flush(nil)
	if r.done.Load() {
		return r.err
	}
	return nil
}

func (k *clock) renew(c *shared) (err error) {
	if k.stream == 0 {
		if k.stream, err = c.calls.StreamCreate(c.raw, cuda.StreamNonBlocking, urgent); err != nil {
			return err
		}
	}
	if k.spare == nil {
		if k.spare, err = c.timed.get(); err != nil {
			return err
		}
	} else if reached, err := c.calls.EventQuery(c.raw, k.spare.raw); !reached {
		return err // the stream is stuck; more records would only fill it
	}
	var next anchor
	for try := range anchorTries {
		if next, err = k.bracket(c); next.ev == nil {
			return err
		}
		seasoned := k.anchor.ev != nil || try >= anchorTries/2
		if k.anchor.ev == nil && try == 0 || next.doubt < k.tightest {
			k.tightest = next.doubt
		}
		if seasoned && next.doubt <= k.tightest+k.tightest/2 {
			break
		}
	}
	k.measureDrift(c, next)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.spare, k.anchor = k.anchor.ev, next
	return nil
}

// bracket records the spare event and spins until it is reached. If that takes
// too long it returns an anchor with no event.
func (k *clock) bracket(c *shared) (anchor, error) {
	before := time.Now()
	err := c.calls.EventRecord(c.raw, k.spare.raw, k.stream, 0)
	for n := 0; err == nil && n < anchorQueries; n++ {
		var reached bool
		if reached, err = c.calls.EventQuery(c.raw, k.spare.raw); reached {
			half := (time.Since(before) + 1) / 2
			return anchor{k.spare, before.Add(half), half}, nil
		}
	}
	return anchor{}, err
}

// measureDrift notes a difference in rates that the anchors' doubts cannot explain.
func (k *clock) measureDrift(c *shared, next anchor) {
	if k.anchor.ev == nil {
		return
	}
	onHost := next.at.Sub(k.anchor.at)
	if onDevice, ok, _ := c.elapsed(k.anchor.ev, next.ev); ok && onHost >= anchorAge/2 {
		excess := max((onDevice-onHost).Abs()-next.doubt-k.anchor.doubt, 0)
		k.drift.Store(math.Float64bits(2 * float64(excess) / float64(onHost)))
	}
}

// slack bounds the difference between a time that the device measured and the
// host's reading of it. leastDrift is far above float32's rounding too.
func (k *clock) slack(d time.Duration) time.Duration {
	drift := max(leastDrift, math.Float64frombits(k.drift.Load()))
	return time.Duration(drift*float64(d.Abs())) + eventResolution
}

// locate returns the host time at which ev was reached, give or take doubt, and
// whether the anchor is near enough to it that a new one would be no better.
func (k *clock) locate(c *shared, ev *event) (at time.Time, doubt time.Duration, near bool, err error) {
	k.mu.RLock()
	defer k.mu.RUnlock()
	if k.anchor.ev == nil {
		return at, 0, false, errNoAnchor
	}
	d, ok, err := c.elapsed(k.anchor.ev, ev)
	if !ok {
		return at, 0, false, join(err, errNoAnchor)
	}
	return k.anchor.at.Add(d), k.anchor.doubt + k.slack(d), d < 2*anchorAge, nil
}

func (k *clock) close(c *shared) (err error) {
	for _, ev := range [...]*event{k.anchor.ev, k.spare} {
		if ev != nil {
			err = join(err, ev.destroy(inBackground))
		}
	}
	if k.stream != 0 {
		err = join(err, c.calls.StreamDestroy(c.raw, k.stream))
	}
	return err
}
