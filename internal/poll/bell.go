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

	// longestSetting is how long a lane's polls wait for a bell to be set, unless that has stalled.
	longestSetting = time.Millisecond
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
	sure      bool // its ring proves the place reached; behind an event that a user may record again, it does not
	setting   bool
	unheard   bool // it is set, and no thread has been asked to wait for it
	overtaken bool
	listening bool // it has a goroutine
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
		} else if other.listening && !other.setting && !other.unheard && !other.retired {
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
	r.place, r.since, r.inStream, r.sure, r.setting, r.overtaken = place, now, inStream, inStream, true, false
	return r
}

// OfferBell is for a wait's place that is about to be recorded. If that wait is expected to be long, it
// calls set to put a bell in the stream itself. There it takes no second queue, and cannot be held up.
// If it reports true, EndOffer must follow.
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

// EndOffer is called once nobody waits for the place. If that was reached before it
// was watched, no thread enters the driver for its bell after the wait has returned.
func (p *Poller) EndOffer(place Place, reached bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r := p.ringerOf(place.Stream); reached && r != nil && r.unheard && r.place == place {
		p.learnUnwatched(r)
		p.overtake(place)
		p.wakeIfNeeded()
	}
	p.listen()
}

// setBellBehind tries to give a lane a bell for its first watch.
func (p *Poller) setBellBehind(l *lane) {
	if lender, ok := l.watches[0].item.Source.(Lender); ok && l.stream != 0 {
		if r := p.takeRinger(Place{l.stream, l.watches[0].key}, false); r != nil {
			_, r.sure = lender.(Marker)
			go func() {
				p.noteSet(r, r.bell.SetBehind(lender))
				p.mu.Lock()
				defer p.mu.Unlock()
				p.listen()
			}()
		}
	}
}

// settingBehind reports whether a lane's bell is making calls. A wait must not end during those,
// since its caller may then reset the device.
func (p *Poller) settingBehind(l *lane) bool {
	r := p.ringerOf(l.stream)
	return r != nil && r.setting && !r.inStream && time.Since(r.since) < longestSetting
}

// noteSet returns set.
func (p *Poller) noteSet(r *ringer, set bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch r.setting, r.unheard = false, set; {
	case set:
	case r.listening:
		r.overtaken, r.retired = true, true
		r.vigil.Dismiss()
	default:
		p.release(r)
	}
	return set
}

// listen gives each bell that is set a thread. That is left until the waiter is about to park, so
// that a new goroutine follows it on its thread, which is much the cheapest way to run one.
func (p *Poller) listen() {
	for _, r := range p.ringers {
		switch {
		case !r.unheard:
		case r.listening:
			r.vigil.Again()
		default:
			r.listening = true
			go p.awaitBell(r)
		}
		r.unheard = false
	}
}

// Dismiss ends the goroutines that are only resting.
func (p *Poller) Dismiss() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range p.ringers {
		r.vigil.Dismiss()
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
	if r.listening = false; !r.setting && !r.unheard {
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
	if l == nil {
		p.learnUnwatched(r)
		return false
	}
	defer p.wakeIfNeeded()
	if rang && r.sure {
		l.reached = max(l.reached, r.place.Position)
	}
	p.visitSoon(l)
	return !p.polling && p.visit(l)
}

// learnUnwatched is for a wait that ended before it was watched, or was given up.
func (p *Poller) learnUnwatched(r *ringer) {
	p.learn(r.place.Stream, estimateEnd(0, time.Since(r.since)))
}

// overtake notes that a place has been seen reached.
func (p *Poller) overtake(place Place) {
	r := p.ringerOf(place.Stream)
	if r == nil || r.place.Position > place.Position {
		return
	}
	if r.unheard && !r.listening {
		p.release(r)
	}
	r.overtaken, r.unheard = true, false
	r.vigil.Rest()
	if l := p.lanes[place.Stream]; l != nil && l.backstop { // a lane made during the poll may count on r
		p.visitSoon(l)
	}
}
