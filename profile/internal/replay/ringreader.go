package replay

import (
	"time"

	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/sleep"
	"github.com/cuevent/cuevent/internal/stamp"
	"github.com/cuevent/cuevent/internal/worker"
	"github.com/cuevent/cuevent/profile/internal/gputime"
)

// The ring is read this often while it has stamps, and less and less often while it has none. A GPU
// makes at most about a million stamps a second, and so takes 260 ms to fill it.
const shortestPause, longestPause = 2 * time.Millisecond, 32 * time.Millisecond

// A ringReader reads a context's ring, on a timer, for as long as any graph is followed, since another library
// may launch that at any time. It has the clock that places the stamps.
type ringReader struct {
	c     *core.ContextState
	ring  *ring
	probe *stampProbe
	clock *gputime.Clock
	reads worker.Repeater

	// The ring's mu guards these.
	followed []*markSet // each has a reference to the context, so while there is one the driver may be called
	pauses   sleep.Backoff
}

var contextReader = core.PerContext[*ringReader]{New: func(c *core.ContextState) *ringReader {
	probe := &stampProbe{c: c, ring: contextRing.Of(c)}
	rr := &ringReader{
		c: c, ring: probe.ring, probe: probe, clock: gputime.NewClock(c, probe),
		pauses: sleep.Backoff{First: shortestPause, Longest: longestPause},
	}
	rr.reads.Step = rr.step
	return rr
}}

// PrepareStamps loads their kernels and reads their clock, unless that has been done. It can stall
// until all work on the device has ended. The caller must be using the context.
func PrepareStamps(op string, c *core.ContextState) error {
	rr := contextReader.Of(c)
	if err := rr.ring.load(op); err != nil || rr.probe.isOpen() {
		return err
	}
	return rr.clock.Prepare()
}

func (rr *ringReader) Close() error { return rr.clock.Close() }

// start has the ring read from now on, until no graph is followed.
func (rr *ringReader) start() { rr.reads.Start(shortestPause) }

// step reads the ring, and stops the graphs that are gone or whose context has faulted or been reset.
func (rr *ringReader) step() time.Duration {
	rr.awaitAnchor(nil, gputime.AnchorPatience)
	rr.ring.mu.Lock()
	if len(rr.followed) == 0 {
		rr.ring.mu.Unlock()
		return 0
	}
	final, err := rr.probe.checkContext()
	if !final {
		rr.clock.WarnOnce(err)
		err = nil
	}
	if found := rr.deliver(false); found {
		rr.pauses.Reset()
	}
	pause := rr.pauses.Next()
	var stopped []*graph
	for _, m := range rr.followed {
		if m.gone {
			m.graph.countLost(rr.ring.counts(m)) // in case the read stopped short of its stamps
		}
		if m.gone || err != nil {
			stopped = append(stopped, m.graph)
		}
	}
	rr.ring.findGone() // for the next step, by when their last stamps are sure to have landed
	rr.ring.mu.Unlock()
	for _, g := range stopped {
		g.stop(err)
	}
	return pause
}

// awaitAnchor waits a while for a new anchor, if there are stamps to read and the last anchor is far from them.
func (rr *ringReader) awaitAnchor(cancel <-chan struct{}, patience time.Duration) {
	start := time.Now()
	sleep.Retry(cancel, func() bool {
		rr.ring.mu.Lock()
		defer rr.ring.mu.Unlock()
		now := time.Now()
		if now.Sub(start) >= patience || len(rr.followed) == 0 || !rr.clock.IsStale(now) || !rr.ring.hasUnread() {
			return true
		}
		renewing := rr.clock.RenewIfOld(now)
		return !renewing
	})
}

// deliver gives the graphs their unread stamps, and reports whether there were any. stopped says that the
// device will write no more. Some graph must be followed, and the ring's mu held.
func (rr *ringReader) deliver(stopped bool) (found bool) {
	ring := rr.ring
	before := ring.next
	ring.read(stopped, rr.deliverOne)
	found = ring.next != before
	if found && !stopped {
		rr.clock.RenewIfOld(time.Now())
	}
	if !ring.overrun {
		return found
	}
	ring.overrun = false
	counts := make([][]uint32, len(rr.followed))
	for i, m := range rr.followed {
		counts[i] = ring.counts(m)
	}
	ring.read(stopped, rr.deliverOne) // so that what the counts include has been passed on, unless it is lost
	for i, m := range rr.followed {
		m.graph.countLost(counts[i])
	}
	return found
}

func (rr *ringReader) deliverOne(s stamp.Stamp, readAt time.Time) {
	if int(s.Mark) >= len(rr.ring.owners) {
		return
	}
	if owner := rr.ring.owners[s.Mark]; owner.set != nil && owner.set.graph != nil {
		g := owner.set.graph
		g.addStamp(timedStamp{mark: owner.index, replay: s.Replay, reached: s.Time, left: s.Time.Add(s.Spent), readAt: readAt, graph: g})
	}
}

// A timedStamp says that a replay has reached a mark, and has what is needed to place that on the host's clock.
type timedStamp struct {
	mark   int    // in the graph's own numbering
	replay uint32 // from 1, and it wraps

	reached, left stamp.Time // the time between them is the kernel's own, and belongs to no span
	readAt        time.Time
	graph         *graph
}

// place returns when the replay went on from s, knowing that it was after earliest, unless that is zero.
func (s timedStamp) place(earliest time.Time) (at time.Time, uncertainty time.Duration) {
	if earliest.IsZero() {
		earliest = s.graph.capturedAt
	}
	at, uncertainty, _, _ = s.clock().HostTime(gputime.Mark(s.left), earliest, s.readAt) // it makes no call, so it has no error
	return at, uncertainty
}

// since returns the device's time from an earlier stamp.
func (s timedStamp) since(earlier timedStamp) (time.Duration, error) {
	d := s.reached.Sub(earlier.left)
	return d, s.clock().CheckDuration(d, s.readAt.Sub(s.graph.capturedAt))
}

func (s timedStamp) clock() *gputime.Clock { return s.graph.marks.reader.clock }
