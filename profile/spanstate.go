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
//
// Much of a span's cost is in allocating this. So it holds no Record, which is made when needed.
type spanState struct {
	p        *Profiler
	values   guardedValues
	context  *core.ContextState // of which it is a user, unless its stream was closed or it has none
	captured *graphSpan         // in place of device, if its stream was capturing
	task     *tracerTask        // if Go's execution tracer was on

	// These are fixed once it is in flight.
	name, stream string
	id, streamID uint64
	queued       time.Time
	stack        []uintptr
	ordinal      int16 // of its GPU
	onDevice     bool

	state                         int8  // of the result, as are the times and err
	index                         int32 // in p.open; guarded by p.mu
	waited, uncertainty, duration time.Duration
	err                           error

	endedAfter atomic.Int64 // one more than the nanoseconds from queued to Ended, or notEnded, neverEnded or ending
	begun      atomic.Bool  // it has its first mark
	ended      atomic.Bool  // End has finished, so the events can be read
	ran        atomic.Bool  // the work has ended, but its reading was provisional
	decided    atomic.Bool  // someone is writing, or has written, the result

	// life is closed once the result is with the sinks. Until then it guards device.
	life   life.Life
	device gputime.Measurement
}

const (
	notEnded   = -iota
	neverEnded // the result came before End
	ending     // End has been called, and may be stalled in the driver
)

// begin finishes what Profiler.start began, which has entered sp.life and may have met an error.
func (sp *spanState) begin(s *core.Stream, before *Span, err error) *Span {
	defer sp.exit()
	handle := &Span{span: sp, stream: s}
	followed := before != nil && before.end(sp)
	if err == nil && !followed && sp.onDevice {
		err = sp.markStart(s)
	}
	if err != nil {
		sp.failOnDevice(err)
		return handle
	}
	sp.begun.Store(true)
	// A cleanup runs outside any synctest bubble, and may not wake what is in one.
	if !sleep.InBubble(sp.queued) {
		handle.guard.Store(sp.newGuard())
	}
	return handle
}

func (sp *spanState) markStart(s *core.Stream) error {
	const op = "Profiler.Start"
	switch {
	case sp.context == nil:
		return s.Unusable(op)
	case sp.captured != nil:
		return sp.captured.markStart(op, sp.p, s)
	}
	return sp.device.Begin(op, s, sp.queued, sp.p.breadcrumbs)
}

func (sp *spanState) exit() {
	if sp.life.Exit() {
		release(sp)
	}
}

// end makes the second mark, and reports whether that is also the first of next, which may be nil.
func (sp *spanState) end(next *spanState, s *core.Stream) (followed bool) {
	const op = "Span.End"
	if !sp.endedAfter.CompareAndSwap(notEnded, ending) {
		return false
	}
	if sp.task.end(); !sp.life.Enter() {
		return false
	}
	defer sp.exit()
	var err error
	switch {
	case !sp.onDevice:
		lasted := time.Since(sp.queued)
		if next != nil {
			lasted = next.queued.Sub(sp.queued)
		}
		sp.setEnded(lasted)
		sp.finish(gputime.Reading{Start: sp.queued, Duration: lasted}, StateFinished, nil)
		return false
	case sp.captured != nil:
		if err = sp.captured.markEnd(op, s); err == nil {
			sp.leaveToGraph()
		}
	default:
		err = sp.device.End(op, sp)
		sp.setEnded(time.Since(sp.queued))
		sp.ended.Store(err == nil)
		defer sp.context.WarnOfSharedQueues()
	}
	if err != nil {
		sp.failOnDevice(err)
	}
	return err == nil && next != nil && next.follow(sp, s)
}

// follow begins sp at the mark that before has just ended at. If it cannot, sp makes its own.
func (sp *spanState) follow(before *spanState, s *core.Stream) bool {
	switch {
	case sp.context == nil, (sp.captured == nil) != (before.captured == nil):
		return false
	case sp.captured != nil:
		sp.captured.follow(before.captured)
		return true
	}
	return sp.device.Follow(s, &before.device) == nil
}

// leaveToGraph ends a captured span without a record of its own: its replays give those.
func (sp *spanState) leaveToGraph() {
	if sp.decide(gputime.Reading{Start: sp.queued}, StateQueued, nil) {
		sp.captured.activate(sp.asStarted())
		retire(false, sp)
	}
}

// setEnded fixes the Ended of a span that is ending.
func (sp *spanState) setEnded(after time.Duration) {
	sp.endedAfter.CompareAndSwap(ending, int64(max(after, 0))+1)
}

// endedAt returns when End made its mark, the present while it is at that, or else the zero time.
func (sp *spanState) endedAt() time.Time {
	switch after := sp.endedAfter.Load(); {
	case after > 0:
		return sp.queued.Add(time.Duration(after - 1))
	case after == ending:
		return time.Now()
	}
	return time.Time{}
}

// Finished and Read implement core.Span.
func (sp *spanState) Finished() bool { return sp.decided.Load() }

func (sp *spanState) Read() bool { return sp.read(true) }

// read decides an ended span if its work has run, and reports whether the caller
// must then publish it. If patient, it leaves a provisional reading for later.
func (sp *spanState) read(patient bool) bool {
	if !sp.ended.Load() || !sp.life.Enter() {
		return false
	}
	defer sp.exit()
	r, ran, err := sp.device.Read(sp.queued)
	if err != nil {
		sp.failOnDevice(err)
	}
	if ran && patient && r.Provisional {
		sp.ran.Store(true)
		return false
	}
	return ran && sp.decide(r, StateFinished, nil)
}

// failOnDevice fails sp with an error from its context, and after a fault much else.
func (sp *spanState) failOnDevice(err error) {
	if !sp.decided.Load() && errors.Is(err, driver.ErrDeviceFault) {
		sp.p.failContext(sp.context, err)
	}
	sp.fail(err)
}

// fail makes err the result, if sp has none. It does not block.
func (sp *spanState) fail(err error) { sp.failAt(StateUnknown, err) }

func (sp *spanState) failAt(state State, err error) {
	sp.finish(gputime.Reading{Start: sp.queued}, state, err)
}

func (sp *spanState) finish(r gputime.Reading, state State, err error) {
	if sp.decide(r, state, err) {
		retire(true, sp)
	}
}

// decide reports whether sp had no result. If so, the caller must publish it.
func (sp *spanState) decide(r gputime.Reading, state State, err error) bool {
	if sp.decided.Swap(true) {
		return false
	}
	sp.values.reclaim()
	if sp.endedAfter.CompareAndSwap(notEnded, neverEnded) {
		sp.task.end()
	} else if sp.endedAfter.Load() == ending {
		sp.setEnded(time.Since(sp.queued))
	}
	sp.waited, sp.uncertainty, sp.duration, sp.state, sp.err = r.Start.Sub(sp.queued), r.Uncertainty, r.Duration, int8(state), err
	return true
}

// asStarted returns a queued record, from the fields that a result does not change.
func (sp *spanState) asStarted() Record { return sp.recordWith(sp.values.peek()) }

func (sp *spanState) recordWith(values spanValues, links []uint64) Record {
	return Record{
		Name: sp.name, Attrs: values.attrs, ID: sp.id, Links: links, Device: int(sp.ordinal), Stream: sp.stream, StreamID: sp.streamID,
		Queued: sp.queued, Ended: sp.endedAt(), Start: sp.queued, Stack: sp.stack, State: StateQueued,
	}
}

// outcome implements finished, once the result has been written.
func (sp *spanState) outcome() (context.Context, Record) {
	values, links := sp.values.peek()
	rec := sp.recordWith(values, links)
	rec.Start, rec.Uncertainty, rec.Duration = sp.queued.Add(sp.waited), sp.uncertainty, sp.duration
	rec.State, rec.Err = State(sp.state), sp.err
	return values.ctx, rec
}

// await is wait for Span.Result.
func (sp *spanState) await(ctx context.Context) (Record, error) {
	if err := sp.wait(ctx); err != nil {
		return Record{}, err
	}
	if sp.captured != nil && sp.err == nil {
		rec, err := sp.captured.awaitFirst(ctx)
		if err == nil {
			sp.p.revealSpans()
		}
		return rec, err
	}
	if sp.err == nil {
		sp.device.Reveal()
	}
	_, rec := sp.outcome()
	return rec, nil
}

// wait parks until sp has its result. Its stream reads spans only every few milliseconds, so
// it adds a watch of its own.
func (sp *spanState) wait(ctx context.Context) error {
	if sp.life.Closed() {
		return nil
	}
	if sp.ended.Load() {
		poller := &sp.context.Poller
		if poller.Spin(ctx, sp.Place().Stream, sp.Poll) {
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
		retire(true, sp)
	}
	return sp.life.Closed()
}

func (sp *spanState) Place() poll.Place {
	if sp.ran.Load() || sp.decided.Load() {
		return poll.Place{} // what is left to wait for is not the stream
	}
	return sp.device.Place()
}
