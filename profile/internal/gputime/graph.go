package gputime

import (
	"slices"
	"time"

	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/stamp"
)

// RingSize is the most stamps that wait to be read in a context.
const RingSize = stamp.Slots

// A Graph is one listener's marks in one captured graph.
type Graph struct {
	f        *follower
	captured time.Time
	own      *core.GraphState // nil if another library has it
	dropHold func()           // nil if it is our own

	// ring.mu guards these.
	listener Listener // nil once it is no longer followed
	marks    []uint16
	gone     bool // nothing can run it any more
}

// A Listener is told what a Graph's replays do. No method may stall or run a user's code, and only
// Ended may call the Graph.
type Listener interface {
	// Stamped is called in the order in which the marks were reached.
	Stamped(Stamp)
	// Recount says how often each mark has run, when stamps may have been lost. Those that it
	// includes and that have not come are lost.
	Recount(counts []uint32)
	// Ended says that the graph will never run again: it is gone, or err has stopped its context.
	// It must call Unfollow.
	Ended(err error)
}

// A Stamp says that a replay has reached a mark.
type Stamp struct {
	Mark   int    // as Graph.Mark returned it
	Replay uint32 // from 1, and it wraps

	reached, left stamp.Time // the time between them is the stamp's own, and belongs to no span
	readAt        time.Time
	graph         *Graph
}

// Place returns when the replay went on from s, knowing that it was after earliest, unless that is zero.
func (s Stamp) Place(earliest time.Time) (at time.Time, uncertainty time.Duration) {
	if earliest.IsZero() {
		earliest = s.graph.captured
	}
	at, uncertainty, _, _ = s.graph.f.place(mark(s.left), earliest, s.readAt) // it makes no call, so it has no error
	return at, uncertainty
}

// Since returns the device's time from an earlier stamp.
func (s Stamp) Since(earlier Stamp) (time.Duration, error) {
	d := s.reached.Sub(earlier.left)
	if err := checkDuration(d, s.readAt.Sub(s.graph.captured), &s.graph.f.clock); err != nil {
		return 0, err
	}
	return d, nil
}

// Follow returns a Graph for a raw one that is being captured, which is a user of c until Unfollow.
// own is nil unless the capture is cuevent's. PrepareStamps must have succeeded. The listener hears
// nothing before the first Mark.
func Follow(c *core.ContextState, raw uintptr, own *core.GraphState, l Listener) (_ *Graph, err error) {
	f := followerSlot.Of(c)
	g := &Graph{f: f, captured: time.Now(), own: own}
	if own == nil {
		f.ring.graphs.Add(1)
		if g.dropHold, err = c.HoldForGraph(raw, g.released); err != nil {
			return nil, err
		}
	}
	c.AddUser()
	f.ring.mu.Lock()
	defer f.ring.mu.Unlock()
	f.ring.findGone()
	if g.listener, f.graphs = l, append(f.graphs, g); own != nil {
		f.ring.own = append(f.ring.own, g)
	}
	return g, nil
}

// released is called once the driver has let go of another library's graph.
func (g *Graph) released() error {
	r := g.f.ring
	r.mu.Lock()
	r.setGone(g)
	r.mu.Unlock()
	return r.Close()
}

// Mark adds a stamp to the capture on s, in the stream's turn, and returns its number.
func (g *Graph) Mark(op string, s *core.Stream) (int, error) {
	g.f.reads.Start(busyPause)
	r := g.f.ring
	r.mu.Lock()
	index := len(g.marks)
	m, err := r.takeMark(op, g, func() { g.f.read(false) })
	generation := r.owners[m].generation
	r.mu.Unlock()
	if err != nil {
		return 0, err
	}
	if err = g.f.c.Calls.LaunchKernel(s.Handle(), r.kernel, r.words.Device, uint64(m), generation); err != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.owners[m].unused = true
	}
	return index, err
}

// Read gives the listeners of g's context the stamps so far. It first waits for a new anchor if it
// needs one, for no longer than patience or until cancel is closed. It never stalls.
func (g *Graph) Read(cancel <-chan struct{}, patience time.Duration) {
	g.f.awaitAnchor(cancel, patience)
	g.whileFollowed(func() { g.f.read(false) })
}

// Check returns any error of g's context, and whether that is a fault or a reset. It never stalls.
func (g *Graph) Check() (final bool, err error) {
	g.whileFollowed(func() { final, err = g.f.stamps.check() })
	return final, err
}

// Salvage is the last Read of a context that has stopped, where nothing can write any more.
func (g *Graph) Salvage() {
	g.whileFollowed(func() { g.f.read(true) })
	if g.dropHold != nil {
		g.dropHold()
	}
}

// Unfollow ends the listener's part. It never stalls, and later calls do nothing.
func (g *Graph) Unfollow() {
	g.whileFollowed(func() {
		g.listener = nil
		g.f.graphs = slices.DeleteFunc(g.f.graphs, func(other *Graph) bool { return other == g })
		if g.gone {
			g.f.ring.freeMarks(g)
		}
		g.f.c.BeginLeaving()
		g.f.c.RemoveLeavingUser()
	})
}

func (g *Graph) whileFollowed(f func()) {
	g.f.ring.mu.Lock()
	defer g.f.ring.mu.Unlock()
	if g.listener != nil {
		f()
	}
}
