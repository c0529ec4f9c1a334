// Package poll turns "is it done yet?" into waits that hold no thread.
//
// A Poller's goroutine exists only while something is watched. Watches are kept
// in lanes, one for each stream. Work on a stream ends in order, so asking about
// the first of a lane answers for all of it, and the cost of waiting follows the
// number of streams rather than the number of waiters.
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

// A Place is where a Source stands in the order of a stream's work. It must be exact,
// since a watch is not polled while one before it is unfinished. With Stream 0, nothing
// is known, and the watch gets a lane of its own.
type Place struct{ Stream, Position uint64 }

// A Watch is a Source's entry in a Poller. Its exported fields must not change
// while it is added.
type Watch struct {
	Source Source
	Place  Place
	Lazy   bool // nobody is waiting, so a few milliseconds do not matter; needs the zero Place

	index int32 // in lane.watches
	lane  *lane // nil unless added
}

// A Poller serves one CUDA context. It holds one entry for each wait in progress.
// The zero value is ready.
type Poller struct {
	checking, spinning atomic.Int32 // goroutines in Check and in Spin
	parked             atomic.Int32 // watches that are not lazy

	mu       sync.Mutex       // guards the fields below, and every lane; never held during a Poll
	lanes    map[uint64]*lane // by stream
	schedule schedule
	sleeper  *sleep.Sleeper // nil unless the goroutine is running
	epoch    time.Time      // all times count from here
	wakesAt  time.Duration
	polling  bool
	polled   life.Signal // fires after each Poll
}

// Add has w's source polled until it finishes or w is removed. Adding it again only
// counts as activity, which quickens the polling of its lane.
func (p *Poller) Add(w *Watch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.add(w)
}

// Isolate moves w, if it is added, to a lane of its own. It is for a source that may no
// longer finish in its stream's order.
func (p *Poller) Isolate(w *Watch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w.lane != nil && w.Place.Stream != 0 {
		p.remove(w)
		w.Place = Place{}
		p.add(w)
	}
}

func (p *Poller) add(w *Watch) {
	if p.sleeper == nil {
		p.sleeper, p.epoch, p.wakesAt = sleep.New(), time.Now(), 0
		go p.run(p.sleeper)
	}
	if w.lane == nil {
		w.lane = p.laneFor(w)
		heap.Push(&w.lane.watches, w)
		if !w.Lazy {
			p.parked.Add(1)
		}
	}
	l := w.lane
	l.active = time.Since(p.epoch)
	if due := l.nextDue(l.active, len(p.schedule)); due < l.due {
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
	stream := w.Place.Stream
	l := p.lanes[stream]
	if l == nil {
		l = &lane{lazy: w.Lazy, due: never}
		heap.Push(&p.schedule, l)
		if stream != 0 {
			if p.lanes == nil {
				p.lanes = map[uint64]*lane{}
			}
			p.lanes[stream] = l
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
	heap.Remove(&l.watches, int(w.index))
	if len(l.watches) == 0 {
		heap.Remove(&p.schedule, l.index)
		delete(p.lanes, w.Place.Stream)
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
			woke = p.visit(l) || woke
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

// visit polls from the front of a lane until a watch is unfinished, and reports whether
// any has finished.
func (p *Poller) visit(l *lane) bool {
	finished := 0
	for len(l.watches) > 0 && finished < longestVisit {
		if w := l.watches[0].Watch; p.poll(w) {
			finished++
		} else if w.lane == l { // or else it left during the poll, and says nothing of the next
			break
		}
	}
	if len(l.watches) > 0 {
		if l.due = time.Since(p.epoch); finished > 0 {
			l.active = l.due
		}
		if finished < longestVisit {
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
