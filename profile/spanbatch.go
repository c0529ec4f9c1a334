package profile

import (
	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/poll"
)

const batchSize = 128

// A batch is spans that ended one after another on a stream, and share one watch.
//
// Reading a span back is slow but touches nothing that Start and End use, and
// publishing it is the opposite. Doing each for many spans at once keeps the poller
// from pulling cache lines away from a goroutine that is queueing work.
type batch struct {
	p      *Profiler
	poller *poll.Poller
	watch  poll.Watch

	// Guarded by p.mu until the batch is sealed. Then spans is the poller's.
	stream   *core.Stream // nil once sealed
	spans    []*spanState
	inFlight int // always guarded by p.mu
}

// readLater has the poller finish a span that has just ended on s.
func (p *Profiler) readLater(sp *spanState, s *core.Stream) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if sp.index < 0 {
		return
	}
	b := p.filling[s]
	if b == nil {
		b = &batch{p: p, poller: s.Poller(), stream: s}
		b.watch = poll.Watch{Source: b, Place: sp.place, Lazy: true}
		p.filling[s] = b
		b.poller.Add(&b.watch)
	}
	sp.batch, b.spans = b, append(b.spans, sp)
	if b.inFlight++; len(b.spans) == batchSize {
		b.seal()
	}
}

// seal sends later spans to a new batch. It is called with p.mu held.
func (b *batch) seal() {
	if b.stream != nil {
		delete(b.p.filling, b.stream)
		b.stream = nil
	}
}

// leave is called with p.mu held, when one of the spans has its result.
func (b *batch) leave() {
	if b.inFlight--; b.inFlight == 0 {
		b.seal()
		b.poller.Remove(&b.watch)
	}
}

// Poll implements poll.Source.
func (b *batch) Poll() bool {
	b.p.mu.Lock()
	b.seal()
	b.p.mu.Unlock()

	var buffer [batchSize]*spanState
	decided := buffer[:0]
	for ; len(b.spans) > 0; b.spans[0], b.spans = nil, b.spans[1:] {
		if sp := b.spans[0]; sp.read(true) {
			decided = append(decided, sp)
		} else if !sp.decided.Load() {
			break
		}
	}
	for _, sp := range decided {
		sp.publish()
	}
	return len(b.spans) == 0
}
