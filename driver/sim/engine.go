package sim

import (
	"container/heap"
	"time"

	"github.com/cuevent/cuevent/driver/sim/internal/race"
	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/sleep"
)

// Nothing runs by itself. Each call first plays out, in order of time, the
// operations that should have ended since the last one.

// A point is a moment that streams can wait for.
type point struct {
	reached bool
	at      time.Time
	blocked []*stream
	order   *race.Moment
}

func (p *point) reach(at time.Time) {
	p.reached, p.at = true, at
	blocked := p.blocked
	p.blocked = nil
	for _, s := range blocked {
		s.startNext()
	}
}

// complete is also true of nil, which is the recording of a new event.
func (p *point) complete() bool { return p == nil || p.reached }

// An operation is an entry in a stream.
type operation struct {
	end    point
	queued time.Time
	after  []*point
	length time.Duration
	effect func()
	work   *race.Work // nil unless it has uses
	cost   cost
	next   *operation
}

// push adds op to the end of s.
func (s *stream) push(op *operation) {
	s.lastQueue = s.queue()
	s.lastQueue.operations[op.cost]++
	if s.pending++; s.pending > 1 {
		s.last.next, s.last = op, op
		return
	}
	s.lastQueue.streams++
	s.first, s.last = op, op
	s.startNext()
}

// tail returns the end of the work on s so far, or nil if there is none.
func (s *stream) tail() *point {
	if s.pending == 0 {
		return nil
	}
	return &s.last.end
}

// startNext schedules the first operation, or has s wait for what it needs.
func (s *stream) startNext() {
	op := s.first
	start := later(op.queued, s.until)
	for _, p := range op.after {
		if !p.reached {
			p.blocked = append(p.blocked, s)
			return
		}
		start = later(start, p.at)
	}
	s.until = start.Add(op.length)
	heap.Push(&s.context.gpu.running, s)
}

func later(a, b time.Time) time.Time {
	if a.Before(b) {
		return b
	}
	return a
}

// advance plays g, and the GPUs that it may be waiting for, up to now.
func (g *GPU) advance() {
	// The garbage collector calls from outside a bubble, with a different clock.
	if now := time.Now(); sleep.InBubble(now) == g.inBubble {
		g.now = now
	}
	for progress := true; progress; {
		g.play(g.now)
		progress = false
		for peer := range g.peers {
			progress = peer.play(g.now) || progress
		}
	}
	g.releaseUserObjects()
}

func (g *GPU) play(now time.Time) (progress bool) {
	for g.fault == cuda.Success && len(g.running) > 0 && !g.running[0].until.After(now) {
		s := heap.Pop(&g.running).(*stream)
		op := s.first
		if op.effect != nil && !s.context.wasReset {
			g.playing = point{at: s.until, order: op.end.order}
			op.effect()
		}
		op.work.End()
		s.context.ended = race.Join(s.context.ended, op.end.order)
		s.first, op.next, op.after, op.effect, op.work = op.next, nil, nil, nil, nil
		op.end.reach(s.until)
		s.lastQueue.operations[op.cost]--
		if s.pending--; s.pending > 0 {
			s.startNext()
		} else {
			s.lastQueue.streams--
		}
		progress = true
	}
	return progress
}

// block sleeps, with world unlocked, until ready is true or c has failed. It
// polls because a gate can be opened from outside a bubble, from where nothing
// inside may be woken.
func (g *GPU) block(c *context, ready func() bool) {
	for start := g.now; c.failure() == cuda.Success && !ready(); g.advance() {
		pause := max(g.now.Sub(start)/64, 20*time.Microsecond)
		if len(g.running) > 0 {
			pause = min(pause, g.running[0].until.Sub(g.now))
		}
		world.Unlock()
		time.Sleep(pause)
		world.Lock()
	}
}

// A schedule is a heap of the streams that are running an operation, with the
// first to end first.
type schedule []*stream

func (h schedule) Len() int           { return len(h) }
func (h schedule) Less(i, j int) bool { return h[i].until.Before(h[j].until) }
func (h schedule) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *schedule) Push(x any)        { *h = append(*h, x.(*stream)) }

func (h *schedule) Pop() any {
	n := len(*h) - 1
	s := (*h)[n]
	(*h)[n], *h = nil, (*h)[:n]
	return s
}
