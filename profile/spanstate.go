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
	values   guardedValues
	context  *core.ContextState // of which it is a user, unless its stream was closed or it has none
	index    int                // in p.open; guarded by p.mu
	onDevice bool

	ending  atomic.Bool // End has been called
	ended   atomic.Bool // End has finished, so the events can be read
	ran     atomic.Bool // the work has ended, but its reading was provisional
	decided atomic.Bool // someone is writing, or has written, the result

	// life is closed once the result is in record and with the sinks. Until then
	// it guards device.
	life   life.Life
	record Record
	device gputime.Measurement
	ctx    context.Context // for the sinks; set with the result
}

// begin finishes what Profiler.start began, which has entered sp.life.
func (sp *spanState) begin(s *core.Stream) *Span {
	defer sp.exit()
	handle := &Span{span: sp}
	if sp.onDevice {
		const op = "Profiler.Start"
		if sp.context == nil {
			sp.fail(s.Unusable(op))
			return handle
		}
		if err := sp.device.Begin(op, s, sp.record.Queued); err != nil {
			sp.failOnDevice(err)
			return handle
		}
	}
	// A cleanup runs outside any synctest bubble, and may not wake what is in one.
	if !sleep.InBubble(sp.record.Queued) {
		handle.guard.Store(sp.newGuard())
	}
	return handle
}

func (sp *spanState) exit() {
	if sp.life.Exit() {
		sp.release()
	}
}

// release follows Publish, once no call is in flight.
func (sp *spanState) release() {
	if sp.context != nil {
		sp.device.Release()
		sp.context.RemoveLeavingUser()
	}
}

func (sp *spanState) end() {
	if sp.ending.Swap(true) || !sp.life.Enter() {
		return
	}
	defer sp.exit()
	if !sp.onDevice {
		sp.finish(gputime.Reading{Start: sp.record.Queued, Duration: time.Since(sp.record.Queued)}, nil)
		return
	}
	if err := sp.device.End("Span.End", sp); err != nil {
		sp.failOnDevice(err)
		return
	}
	sp.ended.Store(true)
}

// Finished, Read and Publish implement core.Span.
func (sp *spanState) Finished() bool { return sp.decided.Load() }

func (sp *spanState) Read() bool { return sp.read(true) }

// read decides an ended span if its work has run, and reports whether the caller
// must then publish it. If patient, it leaves a provisional reading for later.
func (sp *spanState) read(patient bool) bool {
	if !sp.ended.Load() || !sp.life.Enter() {
		return false
	}
	defer sp.exit()
	r, ran, err := sp.device.Read(sp.record.Queued)
	if err != nil {
		sp.failOnDevice(err)
	}
	if ran && patient && r.Provisional {
		sp.ran.Store(true)
		return false
	}
	return ran && sp.decide(r, nil)
}

// failOnDevice fails sp with an error from its context. After a fault it also fails that context's
// other spans, and the host's, which may be timing its work.
func (sp *spanState) failOnDevice(err error) {
	if !sp.fail(err) || !errors.Is(err, driver.ErrDeviceFault) {
		return
	}
	for _, other := range sp.p.inFlight() {
		if !other.onDevice || other.context == sp.context {
			other.fail(err)
		}
	}
}

// fail makes err the result, and reports whether sp had none. It does not block.
func (sp *spanState) fail(err error) bool {
	return sp.finish(gputime.Reading{Start: sp.record.Queued}, err)
}

func (sp *spanState) finish(r gputime.Reading, err error) bool {
	first := sp.decide(r, err)
	if first {
		sp.Publish()
	}
	return first
}

// decide reports whether sp had no result. If so, the caller must publish it.
func (sp *spanState) decide(r gputime.Reading, err error) bool {
	if sp.decided.Swap(true) {
		return false
	}
	rec, values := &sp.record, sp.values.take()
	sp.ctx, rec.Attrs = values.ctx, values.attrs
	rec.Start, rec.Uncertainty, rec.Duration, rec.Err = r.Start, r.Uncertainty, r.Duration, err
	return true
}

func (sp *spanState) Publish() {
	if sp.context != nil {
		sp.context.BeginLeaving()
	}
	// Flush looks at the spans in flight and then at the queues, so this order
	// lets it miss none.
	for _, o := range sp.p.queues {
		o.send(sp)
	}
	sp.p.remove(sp)
	if sp.life.Close() {
		sp.release()
	}
}

// wait parks until sp has its result. Its stream reads spans only every few milliseconds, so
// it adds a watch of its own.
func (sp *spanState) wait(ctx context.Context) error {
	if sp.life.Closed() {
		return nil
	}
	if sp.ended.Load() {
		poller := &sp.context.Poller
		if poller.Spin(ctx, sp.Poll) {
			return nil
		}
		eager := &poll.Watch{Source: sp}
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

// Poll and Place implement poll.Source.
func (sp *spanState) Poll() bool {
	if sp.read(true) {
		sp.Publish()
	}
	return sp.life.Closed()
}

func (sp *spanState) Place() poll.Place {
	if sp.ran.Load() || sp.decided.Load() {
		return poll.Place{} // what is left to wait for is not the stream
	}
	return sp.device.Place()
}
