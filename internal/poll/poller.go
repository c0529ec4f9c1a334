// Package poll turns "is it done yet?" into waits that hold no thread.
//
// A Poller's goroutine exists only while something is watched. Watches are kept
// in lanes, one for each stream. Work on a stream ends in order, so asking about
// the first of a lane answers for all of it, and the cost of waiting follows the
// number of streams rather than the number of waiters.
package poll

import (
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
	// Place says where it stands. A source can lose or gain its place, so it is asked at
	// each Add and after each Poll that reports false. It must take no lock.
	Place() Place
}

// A Place is where a Source stands in the order of a stream's work. It must be exact,
// since a watch is not polled while one before it is unfinished. With Stream 0, nothing
// is known, and the watch gets a lane of its own.
type Place struct{ Stream, Position uint64 }

// A Watch is a Source's entry in a Poller. Its exported fields must not change once it is added.
type Watch struct {
	Source Source
	Lazy   bool // nobody is waiting, so a few milliseconds do not matter; only with the zero Place

	index int32 // in lane.watches
	lane  *lane // nil unless added
}

// A lane holds the watches of one stream, or one that has no place. It exists only while it has some.
type lane struct {
	stream  uint64
	watches minHeap[uint64, *Watch] // by position
	active  time.Duration           // when a watch last arrived or finished
	index   int32                   // in the schedule
	lazy    bool
}

// A Poller serves one CUDA context. It holds one entry for each wait in progress.
// The zero value is ready.
type Poller struct {
	checking, spinning atomic.Int32 // goroutines in Check and in Spin
	parked             atomic.Int32 // watches that are not lazy

	mu       sync.Mutex                    // guards the fields below, and every lane; never held during a Poll
	lanes    map[uint64]*lane              // by stream
	schedule minHeap[time.Duration, *lane] // by when each is due
	sleeper  *sleep.Sleeper                // nil unless the goroutine is running
	epoch    time.Time                     // all times count from here
	wakesAt  time.Duration
	polling  bool
	polled   life.Signal // fires after each Poll
}

// Add has w's source polled until it finishes or w is removed. Adding it again moves
// it if its place has changed, and counts as activity, which quickens the polling.
func (p *Poller) Add(w *Watch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.add(w)
}

func (p *Poller) add(w *Watch) {
	if p.sleeper == nil {
		p.sleeper, p.epoch, p.wakesAt = sleep.New(), time.Now(), 0
		go p.run(p.sleeper)
	}
	if place := w.Source.Place(); w.lane == nil || w.lane.stream != place.Stream {
		p.remove(w)
		p.insert(w, place)
	}
	l := w.lane
	l.active = time.Since(p.epoch)
	due := min(l.nextDue(l.active, len(p.schedule)), p.schedule[l.index].key)
	if p.schedule.setKey(l.index, due); due < p.wakesAt {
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

func (p *Poller) insert(w *Watch, place Place) {
	if w.lane = p.lanes[place.Stream]; w.lane == nil {
		w.lane = &lane{stream: place.Stream, lazy: w.Lazy}
		p.schedule.push(w.lane, never, &w.lane.index)
		if place.Stream != 0 {
			if p.lanes == nil {
				p.lanes = map[uint64]*lane{}
			}
			p.lanes[place.Stream] = w.lane
		}
	}
	w.lane.watches.push(w, place.Position, &w.index)
	if !w.Lazy {
		p.parked.Add(1)
	}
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
	l.watches.remove(w.index)
	if len(l.watches) == 0 {
		p.schedule.remove(l.index)
		delete(p.lanes, l.stream)
	}
}

func (p *Poller) run(sleeper *sleep.Sleeper) {
	defer sleeper.Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	for woke := false; len(p.schedule) > 0; {
		now := time.Since(p.epoch)
		l, due := p.schedule[0].item, p.schedule[0].key
		if due <= now {
			woke = p.visit(l) || woke
			continue
		}
		p.wakesAt = due
		p.mu.Unlock()
		sleeper.Sleep(due-now, woke)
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
		// A watch that has left the lane, or belongs in another, says nothing about the next.
		if w := l.watches[0].item; p.poll(w) {
			finished++
		} else if w.lane == l && w.Source.Place().Stream == l.stream {
			break
		} else if w.lane == l {
			p.add(w)
		}
	}
	if len(l.watches) > 0 {
		due := time.Since(p.epoch)
		if finished > 0 {
			l.active = due
		}
		if finished < longestVisit {
			due = l.nextDue(due, len(p.schedule))
		}
		p.schedule.setKey(l.index, due)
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
