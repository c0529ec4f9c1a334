package poll

import (
	"slices"
	"time"

	"github.com/cuevent/cuevent/internal/sleep"
)

// A Bell is an event behind a long wait's work, for which a thread sleeps in the driver. That is far
// cheaper than polling, but it takes a hardware queue, and cannot be called off. It only prompts a
// poll, so one that rings early, late or not at all makes no answer wrong.
type Bell interface {
	// SetBehind sets it on a stream of its own, which can stall, and reports whether it did.
	SetBehind(Lender) bool
	// Await blocks until it rings, if it was set. Then it gives it back.
	Await(set bool)
}

// Bells supplies a context's bells.
type Bells interface {
	// Take returns nil if there is none at present. It never stalls.
	Take() Bell
	// Queues is how many hardware queues the bells and the streams that are watched may hold between them.
	Queues() int
}

// A Lender is a Source that a bell can be set behind.
type Lender interface {
	// Lend calls use with the source's event, unless that no longer stands for its place.
	Lend(use func(event uintptr))
}

const (
	// bellFrom is how long a wait must have lasted, or be expected to last, for a bell to be the cheaper.
	bellFrom = 2 * time.Millisecond

	// calm is how long after too many streams were watched they are taken to be idle.
	calm = time.Second
)

// A ringing is a bell that has been taken, as the poller knows it.
type ringing struct {
	place     Place
	inStream  bool
	set       bool
	overtaken bool // a poll has seen its place reached, so it is about to ring, or is stuck behind another stream
}

func wantsBell(h *history, age time.Duration) bool {
	length, known := h.soonest(age)
	return age >= bellFrom || known && length-age >= bellFrom
}

// bellOf returns the bell that a stream is waiting for, if any. A stream has only one.
func (p *Poller) bellOf(stream uint64) *ringing {
	for _, r := range p.ringing {
		if r.place.Stream == stream && !r.overtaken {
			return r
		}
	}
	return nil
}

// takeBell returns nil unless the place's stream can have a bell.
func (p *Poller) takeBell(place Place) (Bell, *ringing) {
	if p.Bells == nil || p.bellOf(place.Stream) != nil || sleep.Saturated() || time.Since(p.thronged).Abs() < calm {
		return nil, nil
	}
	queues := len(p.schedule) + 1
	if p.lanes[place.Stream] == nil {
		queues++
	}
	for _, r := range p.ringing {
		if !r.overtaken {
			queues++
		}
	}
	if queues > p.Bells.Queues() {
		return nil, nil
	}
	bell := p.Bells.Take()
	if bell == nil {
		return nil, nil
	}
	r := &ringing{place: place}
	p.ringing = append(p.ringing, r)
	return bell, r
}

// OfferBell is for a wait's place that has just been recorded. If that wait is expected to be long, it
// calls set to put a bell in the stream itself. There it takes no second queue, and cannot be held up.
func (p *Poller) OfferBell(place Place, set func(Bell) bool) {
	if p.Bells == nil {
		return
	}
	var (
		bell Bell
		r    *ringing
	)
	p.mu.Lock()
	if wantsBell(p.histories[place.Stream], 0) {
		bell, r = p.takeBell(place)
	}
	p.mu.Unlock()
	if bell != nil {
		r.inStream = true // nobody reads that until it is set
		go p.awaitBell(bell, r, p.noteSet(r, set(bell)))
	}
}

// setBellBehind tries to give a lane a bell for its first watch.
func (p *Poller) setBellBehind(l *lane) {
	if lender, ok := l.watches[0].item.Source.(Lender); ok && l.stream != 0 {
		if bell, r := p.takeBell(Place{l.stream, l.watches[0].key}); bell != nil {
			go func() { p.awaitBell(bell, r, p.noteSet(r, bell.SetBehind(lender))) }()
		}
	}
}

func (p *Poller) noteSet(r *ringing, set bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	r.set = set
	return set
}

// awaitBell makes the poll itself, since waking the poller's thread would take as long again.
func (p *Poller) awaitBell(bell Bell, r *ringing, set bool) {
	start := time.Now()
	bell.Await(set)
	p.mu.Lock()
	defer p.mu.Unlock()
	heard := set && !r.overtaken
	r.overtaken = true
	switch l := p.lanes[r.place.Stream]; {
	case !heard:
	case l == nil: // it ended before it was watched, or was given up
		p.learn(r.place.Stream, estimateEnd(0, time.Since(start)))
	case p.polling:
		l.active = time.Since(p.epoch)
		p.schedule.setKey(l.index, l.active)
	default:
		l.active = time.Since(p.epoch)
		if p.visit(l) {
			p.mu.Unlock()
			sleep.Yield() // the waiter gets this thread at once, and the rest is done on another
			p.mu.Lock()
		}
	}
	p.ringing = slices.DeleteFunc(p.ringing, func(other *ringing) bool { return other == r })
	p.wakeIfNeeded()
}

// overtake notes that a poll has seen a place reached.
func (p *Poller) overtake(place Place) {
	if r := p.bellOf(place.Stream); r != nil && r.place.Position <= place.Position {
		r.overtaken = true
	}
}
