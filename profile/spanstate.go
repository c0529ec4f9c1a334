package profile

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/life"
	"github.com/cuevent/cuevent/internal/poll"
	"github.com/cuevent/cuevent/internal/sleep"
	"github.com/cuevent/cuevent/profile/internal/gputime"
)

// A spanState is the part of a Span that the profiler holds on to. Keeping them apart
// lets the garbage collector find a Span that will never be ended.
type spanState struct {
	p        *Profiler
	ctx      context.Context
	onDevice bool

	// Guarded by p.mu.
	index int // in p.open, or -1 once it has left
	batch *batch

	ending  atomic.Bool // End has been called
	ended   atomic.Bool // End has finished, so the window can be read
	decided atomic.Bool // someone is writing, or has written, the result

	// life is closed once the result is in record and with the sinks. Until then
	// it guards the window's events.
	life   life.Life
	record Record
	events gputime.EventPair
	place  poll.Place
	poller atomic.Pointer[poll.Poller] // of the window's context, once it has begun
}

// begin ends the call that start entered.
func (sp *spanState) begin(s *core.Stream) *Span {
	defer sp.exit()
	handle := &Span{span: sp}
	if sp.onDevice {
		if err := sp.events.Begin("Profiler.Start", s, sp.record.Queued); err != nil {
			sp.failBy(err, s.Poller())
			return handle
		}
		sp.poller.Store(s.Poller())
	}
	// A cleanup runs outside any synctest bubble, and may not wake what is in one.
	if !sleep.InBubble(sp.record.Queued) {
		t := guards.Get().(*life.DropGuard[spanState])
		t.Guard(sp)
		handle.guard.Store(t)
	}
	return handle
}

func (sp *spanState) exit() {
	if sp.life.Exit() {
		sp.release()
	}
}

func (sp *spanState) release() {
	if sp.poller.Load() != nil {
		sp.events.Release()
	}
}

func (sp *spanState) end() {
	if sp.ending.Swap(true) || !sp.life.Enter() {
		return
	}
	defer sp.exit()
	if !sp.onDevice {
		queued := sp.record.Queued
		sp.finish(gputime.Reading{Start: queued, Duration: time.Since(queued)}, nil)
		return
	}
	s, place, err := sp.events.End("Span.End")
	if err != nil {
		sp.failBy(err, sp.poller.Load())
		return
	}
	sp.place = place
	sp.ended.Store(true)
	sp.p.readLater(sp, s)
}

// Poll implements poll.Source.
func (sp *spanState) Poll() bool {
	if sp.read(true) {
		sp.publish()
	}
	return sp.life.Closed()
}

// read decides an ended span if its work has run, and reports whether the caller
// must then publish it. If patient, it may wait for a better place on the clock.
func (sp *spanState) read(patient bool) bool {
	if !sp.ended.Load() || !sp.life.Enter() {
		return false
	}
	defer sp.exit()
	r, ran, err := sp.events.Read(patient)
	if err != nil {
		sp.failBy(err, sp.poller.Load())
	}
	return ran && sp.decide(r, nil)
}

// failBy fails sp with an error from the context that has this poller. A fault
// takes that context's other spans with it, and the host's, which may be timing it.
func (sp *spanState) failBy(err error, in *poll.Poller) {
	if !sp.fail(err) || !errors.Is(err, driver.ErrDeviceFault) {
		return
	}
	for _, other := range sp.p.inFlight() {
		if !other.onDevice || other.poller.Load() == in {
			other.fail(err)
		}
	}
}

func (sp *spanState) fail(err error) bool {
	return sp.finish(gputime.Reading{Start: sp.record.Queued}, err)
}

// finish gives sp its result, and reports whether it had none. It does not block.
func (sp *spanState) finish(r gputime.Reading, err error) bool {
	first := sp.decide(r, err)
	if first {
		sp.publish()
	}
	return first
}

// decide reports whether sp had no result. If so, the caller must publish it.
func (sp *spanState) decide(r gputime.Reading, err error) bool {
	if sp.decided.Swap(true) {
		return false
	}
	rec := &sp.record
	rec.Start, rec.Uncertainty, rec.Duration, rec.Err = r.Start, r.Uncertainty, r.Duration, err
	return true
}

func (sp *spanState) publish() {
	// Flush looks at the spans in flight and then at the queues, so this order
	// lets it miss none.
	for _, o := range sp.p.queues {
		o.send(sp)
	}
	sp.p.retire(sp)
	if sp.life.Close() {
		sp.release()
	}
}

// wait parks until sp has its result. Spans are polled lazily, so it adds a watch
// of its own.
func (sp *spanState) wait(ctx context.Context) error {
	if sp.life.Closed() {
		return nil
	}
	if poller := sp.poller.Load(); poller != nil && sp.ended.Load() {
		if poller.Spin(ctx, sp.Poll) {
			return nil
		}
		eager := &poll.Watch{Source: sp, Place: sp.place}
		poller.Add(eager)
		defer poller.Remove(eager)
	}
	select {
	case <-sp.life.Done():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
