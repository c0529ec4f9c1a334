// Package poll turns "is it done yet?" into waits that hold no thread.
//
// A Poller's goroutine exists only while something is watched. Watches are kept
// in lanes, one for each stream. Work on a stream ends in order, so asking about
// the first of a lane usually answers for all of it, and the cost of waiting
// follows the number of streams rather than the number of waiters.
package poll

import (
	"container/heap"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cuevent/cuevent/internal/life"
	"github.com/cuevent/cuevent/internal/sleep"
)

// A Source is something to wait for.
type Source interface {
	// Poll reports whether the source has finished, in any way, in which case it
	// has woken its own waiters. It must not stall or run a user's code.
	Poll() bool
}

// A Place is a stream's number and a position in that stream. It is only a hint:
// a watch with a wrong place is found later, but found. The zero Place means that
// nothing is known, and gets a lane of its own.
type Place uint64

// At returns a Place. Positions may wrap around.
func At(stream, position uint32) Place { return Place(stream)<<32 | Place(position) }

func (p Place) stream() uint32      { return uint32(p >> 32) }
func (p Place) before(q Place) bool { return int32(uint32(p)-uint32(q)) < 0 }

// A Watch is a Source's entry in a Poller. Its exported fields must not change
// while it is added.
type Watch struct {
	Source Source
	Place  Place
	Lazy   bool // nobody is waiting, so a few milliseconds do not matter

	lane  *lane // nil unless added
	index int   // in lane.watches
}

// A Poller serves one CUDA context. It holds one entry for each wait in progress.
// The zero value is ready.
type Poller struct {
	checking, spinning atomic.Int32 // goroutines in Check and in Spin
	parked             atomic.Int32 // watches that are not lazy

	mu       sync.Mutex // guards the fields below, and every lane; never held during a Poll
	lanes    map[laneKey]*lane
	schedule schedule
	sleeper  *sleep.Sleeper // nil unless the goroutine is running
	epoch    time.Time      // all times count from here
	wakesAt  time.Duration
	polling  bool
	polled   life.Signal // fires after each Poll
}

// Add has w's source polled until it finishes or w is removed. A watch that is
// already added stays as it is.
func (p *Poller) Add(w *Watch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w.lane != nil {
		return
	}
	if p.sleeper == nil {
		p.sleeper, p.epoch, p.wakesAt = sleep.New(), time.Now(), 0
		go p.run(p.sleeper)
	}
	now := time.Since(p.epoch)
	l := p.laneFor(w)
	w.lane = l
	if !w.Lazy {
		p.parked.Add(1)
	}
	heap.Push(&l.watches, w)
	l.active = now
	if due := l.nextDue(now, len(p.schedule)); due < l.due {
		l.due = due
		heap.Fix(&p.schedule, l.index)
	}
	if l.due < p.wakesAt {
		p.wake()
	}
}

// Remove ends a watch, if it is added. It does not wait for a Poll in progress.
func (p *Poller) Remove(w *Watch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.remove(w)
	if len(p.schedule) == 0 && p.wakesAt != 0 {
		p.wake()
	}
}

// Drain waits for the Poll in progress, if there is one. After that, a watch that
// had been removed is not touched again. A Source must not call it.
func (p *Poller) Drain() {
	p.mu.Lock()
	if !p.polling {
		p.mu.Unlock()
		return
	}
	polled := p.polled.Next()
	p.mu.Unlock()
	<-polled
}

func (p *Poller) wake() {
	p.wakesAt = 0
	p.sleeper.Wake()
}

func (p *Poller) laneFor(w *Watch) *lane {
	key := laneKey{w.Place.stream(), w.Lazy}
	l := p.lanes[key]
	if l == nil {
		l = &lane{key: key, due: never}
		heap.Push(&p.schedule, l)
		if key.stream != 0 {
			if p.lanes == nil {
				p.lanes = map[laneKey]*lane{}
			}
			p.lanes[key] = l
		}
	}
	return l
}

func (p *Poller) remove(w *Watch) {
	l := w.lane
	if l == nil {
		return
	}
	w.lane = nil
	if !w.Lazy {
		p.parked.Add(-1)
	}
	heap.Remove(&l.watches, w.index)
	if len(l.watches) == 0 {
		heap.Remove(&p.schedule, l.index)
		delete(p.lanes, l.key)
	}
}

func (p *Poller) run(sleeper *sleep.Sleeper) {
	defer sleeper.Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	for woke := false; len(p.schedule) > 0; {
		now := time.Since(p.epoch)
		l := p.schedule[0]
		if l.due <= now {
			woke = p.visit(l, now) || woke
			continue
		}
		p.wakesAt = l.due
		pause := l.due - now
		p.mu.Unlock()
		sleeper.Sleep(pause, woke)
		p.mu.Lock()
		p.wakesAt, woke = 0, false
	}
	p.sleeper = nil
}

// visit polls from the front of a lane until a watch is unfinished, and then a
// few of the others in turn, in case their places are wrong. It reports whether any
// has finished.
func (p *Poller) visit(l *lane, now time.Duration) bool {
	finished := 0
	for len(l.watches) > 0 && finished < longestTurn && p.poll(l.watches[0].Watch) {
		finished++
	}
	if finished > 0 {
		l.cursor = 0
	} else {
		for n := l.spotChecks(now); n > 0 && len(l.watches) > 1; n-- {
			l.cursor = l.cursor%(len(l.watches)-1) + 1
			if p.poll(l.watches[l.cursor].Watch) {
				finished++
			}
		}
	}
	if len(l.watches) > 0 {
		if l.due = time.Since(p.epoch); finished > 0 {
			l.active = l.due
		}
		if finished < longestTurn {
			l.due = l.nextDue(l.due, len(p.schedule))
		}
		heap.Fix(&p.schedule, l.index)
	}
	return finished > 0
}

// poll is called with p.mu held, and lets go of it meanwhile.
func (p *Poller) poll(w *Watch) bool {
	p.polling = true
	p.mu.Unlock()
	finished := w.Source.Poll()
	p.mu.Lock()
	p.polling = false
	p.polled.Fire()
	if finished {
		p.remove(w)
	}
	return finished
}
