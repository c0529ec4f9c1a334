package gputime

import (
	"time"

	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/stamp"
	"github.com/cuevent/cuevent/internal/worker"
)

// The ring is read this often while it has stamps, and less and less often while it has none. A GPU
// makes at most about a million stamps a second, and so takes 260 ms to fill it.
const (
	busyPause = 2 * time.Millisecond
	idlePause = 32 * time.Millisecond
)

// A follower reads a context's ring for as long as any graph is followed, since another library
// may launch that at any time. It is apart from the poller, which a ring's worth would hold up.
type follower struct {
	clock
	ring   *ring
	stamps *stampProbe
	reads  worker.Repeater

	// ring.mu guards these.
	graphs []*Graph // each is a user of the context, so while there is one the driver may be called
	pause  time.Duration
}

var followerSlot = core.Slot[*follower]{New: func(c *core.ContextState) *follower {
	probe := &stampProbe{c: c, ring: ringSlot.Of(c)}
	f := &follower{clock: clock{c: c, probe: probe}, ring: probe.ring, stamps: probe, pause: busyPause}
	f.reads.Step = f.step
	return f
}}

// PrepareStamps loads their kernels and reads their clock, unless that has been done. It can stall
// until all work on the device has ended. The caller must be a user.
func PrepareStamps(op string, c *core.ContextState) error {
	f := followerSlot.Of(c)
	if err := f.ring.load(op); err != nil || f.stamps.canary.Load() != 0 {
		return err
	}
	return f.prepare()
}

func (f *follower) Close() error { return f.closeClock() }

// step reads the ring, and ends the graphs that are gone or that a fault has stopped.
func (f *follower) step() time.Duration {
	f.awaitAnchor(nil, anchorPatience)
	f.ring.mu.Lock()
	if len(f.graphs) == 0 {
		f.ring.mu.Unlock()
		return 0
	}
	final, err := f.stamps.check()
	if !final {
		f.warn(err)
		err = nil
	}
	before := f.ring.next
	f.read(false)
	if f.pause = min(2*f.pause, idlePause); f.ring.next != before {
		f.pause = busyPause
	}
	pause := f.pause
	var ended []Listener
	for _, g := range f.graphs {
		if g.gone {
			g.listener.Recount(f.ring.counts(g)) // in case the read stopped short of its stamps
		}
		if g.gone || err != nil {
			ended = append(ended, g.listener)
		}
	}
	f.ring.findGone() // for the next step, by when their last stamps are sure to have landed
	f.ring.mu.Unlock()
	for _, l := range ended {
		l.Ended(err)
	}
	return pause
}

// awaitAnchor waits a while for a new anchor, if there are stamps to read and the last is far from them.
func (f *follower) awaitAnchor(cancel <-chan struct{}, patience time.Duration) {
	worthWaiting := func(now time.Time) bool {
		f.ring.mu.Lock()
		defer f.ring.mu.Unlock()
		return len(f.graphs) > 0 && f.stale(now) && f.ring.unread() && f.keepFresh(now)
	}
	for start, now := time.Now(), time.Now(); now.Sub(start) < patience && worthWaiting(now); now = time.Now() {
		select {
		case <-cancel:
			return
		case <-time.After(50 * time.Microsecond):
		}
	}
}

// read gives the listeners their stamps. A graph must be followed, and ring.mu held.
func (f *follower) read(dead bool) {
	r, now := f.ring, time.Time{}
	readAll := func() {
		r.read(dead, func() { now = time.Now() }, func(s stamp.Stamp) {
			if int(s.Mark) >= len(r.owners) {
				return
			}
			if owner := r.owners[s.Mark]; owner.graph != nil && owner.graph.listener != nil {
				owner.graph.listener.Stamped(Stamp{Mark: owner.index, Replay: s.Replay, reached: s.Time, left: s.Time.Add(s.Spent), readAt: now, graph: owner.graph})
			}
		})
	}
	before := r.next
	if readAll(); r.next != before && !dead {
		f.keepFresh(now)
	}
	if !r.overrun {
		return
	}
	r.overrun = false
	counts := make([][]uint32, len(f.graphs))
	for i, g := range f.graphs {
		counts[i] = r.counts(g)
	}
	readAll() // so that what the counts include has been passed on, unless it is lost
	for i, g := range f.graphs {
		g.listener.Recount(counts[i])
	}
}
