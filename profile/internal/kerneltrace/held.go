package kerneltrace

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/cuevent/cuevent/internal/core"
)

const (
	// patience is the longest that a record is held back for its kernels.
	patience = 5 * time.Second
	// mostHeldBytes bounds what those records point to. Any more go to the sinks at once.
	mostHeldBytes = 64 << 20
)

// An Owner has the record of a Span. Its methods must not block.
type Owner interface {
	// Release queues a record that was held back for the sinks. It is called once.
	Release(Timing)
	// AddLate follows a Release that could not wait for the span's kernels, if they have all been seen since.
	AddLate(busy time.Duration)
}

// A hold is the part of a Span that says whether its record is held back.
type hold struct {
	heldSince time.Time // zero if it never was
	bytes     int
	released  atomic.Bool
}

// Finished tells a core.Backlog to drop sp.
func (sp *Span) Finished() bool { return sp.released.Load() }

// heldSpans are the spans whose records are held back.
type heldSpans struct {
	bytes  atomic.Int64
	newest []*Span // guarded by the tracer's mu

	// releasing is held for each release, so that whoever has had it knows that those before are with the sinks. It guards older.
	releasing sync.Mutex
	older     core.Backlog[*Span]
}

// add reports whether there is room. The tracer's mu is held.
func (h *heldSpans) add(sp *Span, bytes int) bool {
	if h.bytes.Load()+int64(bytes) > mostHeldBytes {
		return false
	}
	h.bytes.Add(int64(bytes))
	sp.heldSince, sp.bytes = time.Now(), bytes
	h.newest = append(h.newest, sp)
	return true
}

// release reports whether sp's record was still held back. The caller has h.releasing.
func (h *heldSpans) release(sp *Span, timing Timing) bool {
	if sp.released.Swap(true) {
		return false
	}
	h.bytes.Add(-int64(sp.bytes))
	sp.Owner.Release(timing)
	return true
}

// releaseHeld stops waiting for the kernels of the records that were held back by a time.
func (t *Tracer) releaseHeld(by time.Time) {
	h := &t.held
	h.releasing.Lock()
	defer h.releasing.Unlock()
	for _, sp := range t.heldInOrder() {
		if sp.heldSince.After(by) {
			break
		}
		h.release(sp, Timing{})
	}
	t.listener.WakeSinks()
}

// heldInOrder returns the spans that are held back, oldest first, among some that have been released. The caller has t.held.releasing.
func (t *Tracer) heldInOrder() []*Span {
	h := &t.held
	t.mu.Lock()
	newest := h.newest
	h.newest = nil
	t.mu.Unlock()
	for _, sp := range newest {
		h.older.Add(sp)
	}
	return h.older.SkipFinished()
}

// Held returns the spans whose records are held back although they had ended by a time, and whether any at all are held back.
func (t *Tracer) Held(endedBy time.Time) (spans []*Span, some bool) {
	t.held.releasing.Lock()
	defer t.held.releasing.Unlock()
	held := t.heldInOrder()
	for _, sp := range held {
		if !sp.Finished() && sp.extent(endedBy).to <= 0 {
			spans = append(spans, sp)
		}
	}
	return spans, len(held) > 0
}

// settle is for a span that has finished, and whose kernels have all come.
func (t *Tracer) settle(sp *Span) {
	sp.settled = true
	if sp.heldSince.IsZero() {
		return
	}
	var timing Timing
	if !sp.spoiled.Load() {
		busy, within := sp.busy.total(t.clip(sp))
		timing = Timing{Traced: true, Busy: busy, Idle: max(sp.reading.Duration-within, 0)}
	}
	sp.busy = busyTime{}
	t.held.releasing.Lock()
	defer t.held.releasing.Unlock()
	if inTime := t.held.release(sp, timing); !inTime && timing.Traced {
		sp.Owner.AddLate(timing.Busy)
	}
}

// clip returns the time after which a span's kernels ran outside it. Only a call can end before they do.
func (t *Tracer) clip(sp *Span) time.Duration {
	if sp.tag == 0 || !sp.measured() {
		return forever
	}
	return sp.extent(t.batch.Epoch).to
}
