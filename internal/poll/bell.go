package poll

import (
	"slices"
	"time"

	"github.com/cuevent/cuevent/internal/ccall"
	"github.com/cuevent/cuevent/internal/sleep"
)

// A Bell is an event behind a long wait's work, for which a thread sleeps in the driver. That is far
// cheaper than polling, but it takes a hardware queue, and cannot be called off.
type Bell interface {
	// SetBehind sets it on a stream of its own, which can stall, and reports whether it did.
	SetBehind(Lender) bool
	// Await blocks until it rings, or longer if the vigil says so. It reports false for a failure.
	Await(*ccall.Vigil) bool
	// Release gives it back. It never stalls.
	Release()
}

// Bells supplies a context's bells.
type Bells interface {
	// Take returns nil if there is none at present. It never stalls.
	Take() Bell
	// Queues is how many hardware queues the bells and the streams that are watched may hold
	// between them. It is 0 while no bell may be set.
	Queues() int
}

const (
	// bellFrom is how long a wait must have lasted, or be expected to last, for a bell to be the cheaper.
	bellFrom = 2 * time.Millisecond

	// calm is how long after too many streams were watched they are taken to be idle.
	calm = time.Second
)

// A ringer is a bell that has been taken, and the goroutine that listens for it. If a poll sees its place
// reached first, as an alarm's does, it is overtaken. It then rests, and the next wait can set it again.
type ringer struct {
	bell  Bell
	vigil ccall.Vigil

	// The poller's mu guards these.
	place     Place
	since     time.Time
	inStream  bool
	setting   bool
	overtaken bool
	listening bool
	retired   bool // it could not be set again, so it may be stuck
}

func wantsBell(h *history, age time.Duration) bool {
	length, known := h.soonest(age)
	return age >= bellFrom || known && length-age >= bellFrom
}

// ringerOf returns the one that a stream is waiting for, if any. A stream has only one.
func (p *Poller) ringerOf(stream uint64) *ringer {
	for _, r := range p.ringers {
		if r.place.Stream == stream && !r.overtaken {
			return r
		}
	}
	return nil
}

// takeRinger returns one for the caller to set, or nil unless the place's stream can have a bell.
func (p *Poller) takeRinger(place Place, inStream bool) (r *ringer) {
	if p.Bells == nil || p.ringerOf(place.Stream) != nil || sleep.Saturated() {
		return nil
	}
	now, queues := time.Now(), len(p.schedule)+1
	if p.lanes[place.Stream] == nil {
		queues++
	}
	for _, other := range p.ringers {
		if !other.overtaken {
			queues++
		} else if other.listening && !other.setting && !other.retired {
			r = other
		}
	}
	if queues > p.Bells.Queues() || now.Sub(p.thronged).Abs() < calm {
		return nil
	}
	if r == nil {
		bell := p.Bells.Take()
		if bell == nil {
			return nil
		}
		r = &ringer{bell: bell}
		p.ringers = append(p.ringers, r)
	}
	r.place, r.since, r.inStream, r.setting, r.overtaken = place, now, inStream, true, false
	return r
}

// OfferBell is for a wait's place that is about to be recorded. If that wait is expected to be long, it
// calls set to put a bell in the stream itself. There it takes no second queue, and cannot be held up.
// If it reports true, Add or Listen must follow.
func (p *Poller) OfferBell(place Place, set func(Bell) bool) bool {
	if p.Bells == nil {
		return false
	}
	var r *ringer
	p.mu.Lock()
	if wantsBell(p.histories[place.Stream], 0) {
		r = p.takeRinger(place, true)
	}
	p.mu.Unlock()
	return r != nil && p.noteSet(r, set(r.bell))
}

// setBellBehind tries to give a lane a bell for its first watch.
func (p *Poller) setBellBehind(l *lane) {
	if lender, ok := l.watches[0].item.Source.(Lender); ok && l.stream != 0 {
		if r := p.takeRinger(Place{l.stream, l.watches[0].key}, false); r != nil {
			go func() {
				if p.noteSet(r, r.bell.SetBehind(lender)) {
					p.Listen()
				}
			}()
		}
	}
}

// noteSet reports whether r needs a goroutine.
func (p *Poller) noteSet(r *ringer, set bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch r.setting = false; {
	case set && r.listening:
		r.vigil.Again()
	case r.listening:
		r.overtaken, r.retired = true, true
		r.vigil.Dismiss()
	case !set:
		p.release(r)
	}
	return set && !r.listening
}

// Listen starts the goroutines that bells lack. That is left until the waiter is about to park, so
// that one follows the other on its thread, which is much the cheapest way to run them.
func (p *Poller) Listen() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listen()
}

func (p *Poller) listen() {
	for _, r := range p.ringers {
		if !r.listening && !r.setting {
			r.listening = true
			go p.awaitBell(r)
		}
	}
}

// Dismiss ends the goroutines that are only resting.
func (p *Poller) Dismiss() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range p.ringers {
		r.vigil.Dismiss()
	}
	if len(p.schedule) == 0 {
		p.wake()
	}
}

func (p *Poller) release(r *ringer) {
	p.ringers = slices.DeleteFunc(p.ringers, func(other *ringer) bool { return other == r })
	r.bell.Release()
}

func (p *Poller) awaitBell(r *ringer) {
	rang := r.bell.Await(&r.vigil)
	p.mu.Lock()
	for r.vigil.Wanted() {
		p.mu.Unlock()
		rang = r.bell.Await(&r.vigil)
		p.mu.Lock()
	}
	woke := false
	if r.listening = false; !r.setting {
		p.release(r)
		woke = !r.overtaken && p.answer(r, rang)
	}
	p.mu.Unlock()
	if woke {
		sleep.Yield() // to learn whether the processors are busy, in which case this was late
	}
}

// answer makes the poll that a bell calls for, since waking the poller's thread would take as long again.
// It reports whether that woke anyone.
func (p *Poller) answer(r *ringer, rang bool) bool {
	l := p.lanes[r.place.Stream]
	if l == nil { // it ended before it was watched, or was given up
		p.learn(r.place.Stream, estimateEnd(0, time.Since(r.since)))
		return false
	}
	defer p.wakeIfNeeded()
	if rang && r.inStream { // any other was set behind an event that a user may have been recording again
		l.reached = max(l.reached, r.place.Position)
	}
	l.active, l.backstop = time.Since(p.epoch), false
	p.schedule.setKey(l.index, l.active)
	return !p.polling && p.visit(l)
}

// overtake notes that a poll has seen a place reached.
func (p *Poller) overtake(place Place) {
	if r := p.ringerOf(place.Stream); r != nil && r.place.Position <= place.Position {
		r.overtaken = true
		r.vigil.Rest()
	}
}
