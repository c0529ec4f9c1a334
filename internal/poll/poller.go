// Package poll turns "is it done yet?" into waits that park a goroutine.
//
// A Poller's goroutine exists only while something is watched. Watches are kept in lanes,
// one for each stream. Work on a stream ends in order, so asking about the first of a lane answers
// for all of it, and the cost of waiting follows the number of streams rather than the number of waiters.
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

// wakeIfNeeded wakes the goroutine if it would sleep past a visit, or has nothing left to do.
func (p *Poller) wakeIfNeeded() {
	if p.wakesAt != 0 && (len(p.schedule) == 0 || p.schedule[0].key < p.wakesAt) {
		p.wakesAt = 0
		p.sleeper.Wake()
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
		rough := p.mayBeLate()
		p.wakesAt = due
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
