// Package poll turns "is it done yet?" into waits that hold no thread.
//
// A Poller's goroutine exists only while something is watched. Watches are kept
// in lanes, one for each stream. Work on a stream ends in order, so asking about
// the first of a lane answers for all of it, and the cost of waiting follows the
// number of streams rather than the number of waiters.
//
// Two things spare a long wait most of its polls: a Bell, and an alarm for the
// time at which the stream's history says that it will end.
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

// A Marker is a Source that stands for nothing but its place, so others can answer for it.
type Marker interface {
	// Reached reports whether it has finished by being reached.
	Reached() bool
	// Pass says that its place has been reached, which saves the next Poll a query.
	Pass()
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
	index   int32                   // in the schedule

	active   time.Duration // when a watch last arrived or finished
	began    time.Duration // when the first watch came first
	pending  time.Duration // when that was last seen unfinished
	reached  uint64        // a position that is known to have been, or 0
	lazy     bool
	backstop bool // its next visit is only in case its bell does not ring
}

// A Poller serves one CUDA context. It holds one entry for each wait in progress.
// The zero value is ready.
type Poller struct {
	Bells Bells // may be nil; set before any other use

	checking, spinning atomic.Int32 // goroutines in Check and in Spin
	parked             atomic.Int32 // watches that are not lazy

	mu       sync.Mutex                    // guards the fields below, and every lane; never held during a Poll
	lanes    map[uint64]*lane              // by stream
	schedule minHeap[time.Duration, *lane] // by when each is due
	sleeper  *sleep.Sleeper                // nil unless the goroutine is running
	epoch    time.Time                     // all times count from here
	wakesAt  time.Duration
	rough    bool // it sleeps only for backstops
	polling  bool
	polled   life.Signal // fires after each Poll

	histories map[uint64]*history // by stream
	ringers   []*ringer
	thronged  time.Time // when the lanes last left no hardware queue for a bell
}

// Add has w's source polled until it finishes or w is removed. Adding it again moves
// it if its place has changed, and counts as activity, which quickens the polling.
func (p *Poller) Add(w *Watch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.add(w)
	p.listen()
}

func (p *Poller) add(w *Watch) {
	if p.sleeper == nil {
		p.sleeper, p.epoch, p.wakesAt = sleep.New(), time.Now(), 0
		go p.run(p.sleeper)
	}
	now := time.Since(p.epoch)
	if place := w.Source.Place(); w.lane == nil || w.lane.stream != place.Stream {
		p.remove(w)
		p.insert(w, place, now)
	}
	l := w.lane
	l.active = now
	due, backstop := p.schedule[l.index].key, l.backstop
	if next := p.nextDue(l, now); next < due {
		p.schedule.setKey(l.index, next)
	} else {
		l.backstop = backstop
	}
	p.wakeIfNeeded()
}

// Remove ends a watch, if it is added. It does not wait for a Poll in progress.
func (p *Poller) Remove(w *Watch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.remove(w)
	p.wakeIfNeeded()
}

// Drain waits for the Poll in progress, if there is one. After that, a watch that
// had been removed is not touched again. A Source must not call it.
func (p *Poller) Drain() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.polling {
		p.awaitPoll()
	}
}

// awaitPoll is called with p.mu held, and lets go of it meanwhile.
func (p *Poller) awaitPoll() {
	polled := p.polled.Next()
	p.mu.Unlock()
	defer p.mu.Lock()
	<-polled
}

// wakeIfNeeded wakes the goroutine if it would sleep past a visit, or has nothing left to do. If that sleep
// is for backstops it is left to run out, since the next wait will probably want the same.
func (p *Poller) wakeIfNeeded() {
	if idle := len(p.schedule) == 0; idle && !p.rough || !idle && p.schedule[0].key < p.wakesAt {
		p.wake()
	}
}

func (p *Poller) wake() {
	if p.wakesAt != 0 {
		p.wakesAt = 0
		p.sleeper.Wake()
	}
}

func (p *Poller) insert(w *Watch, place Place, now time.Duration) {
	if w.lane = p.lanes[place.Stream]; w.lane == nil {
		w.lane = &lane{stream: place.Stream, lazy: w.Lazy}
		p.schedule.push(w.lane, never, &w.lane.index)
		if place.Stream != 0 {
			if p.lanes == nil {
				p.lanes = map[uint64]*lane{}
			}
			p.lanes[place.Stream] = w.lane
		}
		if p.Bells != nil && len(p.schedule) >= p.Bells.Queues() {
			p.thronged = p.epoch.Add(now)
		}
	}
	if w.lane.watches.push(w, place.Position, &w.index); w.index == 0 {
		w.lane.began, w.lane.pending = now-p.histories[place.Stream].takeSpun(), now
	}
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
	p.mu.Lock()
	defer p.mu.Unlock()
	for woke := false; p.polling || len(p.schedule) > 0; {
		if p.polling { // for a bell
			p.awaitPoll()
			continue
		}
		now := time.Since(p.epoch)
		l, due := p.schedule[0].item, p.schedule[0].key
		if due <= now {
			woke = p.visit(l) || woke
			continue
		}
		rough := p.onlyBackstopsDue()
		p.wakesAt, p.rough = due, rough
		p.mu.Unlock()
		if rough {
			sleeper.SleepRoughly(due - now)
		} else {
			sleeper.Sleep(due-now, woke)
		}
		p.mu.Lock()
		p.wakesAt, woke = 0, false
	}
	p.sleeper = nil
}

// visit polls from the front of a lane until a watch is unfinished, and reports whether
// any has finished.
func (p *Poller) visit(l *lane) bool {
	finished, start := 0, time.Since(p.epoch)
	for len(l.watches) > 0 && finished < longestVisit {
		first := l.watches[0]
		if marker, ok := first.item.Source.(Marker); ok && first.key <= l.reached {
			marker.Pass()
		}
		// A watch that has left the lane, or belongs in another, says nothing about the next.
		if p.poll(first.item) {
			if finished++; finished == 1 {
				end := estimateEnd(l.pending, start)
				p.learn(l.stream, max(end-l.began, 0))
				l.began = end
			}
			if p.overtake(Place{l.stream, first.key}); finished == burst && len(l.watches) > burst {
				p.lookAhead(l)
			}
		} else if w := first.item; w.lane == l && w.Source.Place().Stream == l.stream {
			break
		} else if w.lane == l {
			p.add(w)
		}
	}
	if len(l.watches) > 0 {
		due := time.Since(p.epoch)
		if l.pending = start; finished > 0 {
			l.active = due
		}
		if finished < longestVisit {
			due = p.nextDue(l, due)
		}
		p.schedule.setKey(l.index, due)
	}
	return finished > 0
}

// lookAhead polls a late watch. If that has been reached too, the markers before it need no query.
func (p *Poller) lookAhead(l *lane) {
	late := l.watches[len(l.watches)-1]
	if marker, ok := late.item.Source.(Marker); ok && late.key > l.reached && p.poll(late.item) && marker.Reached() {
		l.reached = max(l.reached, late.key)
	}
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
