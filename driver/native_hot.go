package driver

import (
	"math"

	"github.com/cuevent/cuevent/internal/ccall"
	"github.com/cuevent/cuevent/internal/cuda"
)

// hotCalls are the four entries that cost the driver least, as a library's own Driver makes them:
// the check for a reset, and after a record that for a capture, share the call's crossing. Through
// the table each check is a crossing of its own, which would double the time.
type hotCalls struct {
	caller                              *ccall.Caller
	query, record, elapsed, isCapturing uintptr
	guard                               ccall.Guard
}

// findHotCalls returns nil if the library lacks one of them.
func (n *native) findHotCalls() *hotCalls {
	h := &hotCalls{
		caller: &n.caller, query: n.find(cuda.EventQuery), record: n.find(cuda.EventRecord),
		elapsed: n.find(cuda.EventElapsedTimeV2, cuda.EventElapsedTime), isCapturing: n.find(cuda.StreamIsCapturing),
		guard: ccall.Guard{GetID: n.find(cuda.CtxGetID)},
	}
	if min(h.query, h.record, h.elapsed, h.isCapturing) == 0 {
		return nil
	}
	return h
}

// in returns a copy for the context that has this ID. h may be nil.
func (h *hotCalls) in(c RawContext, id uint64) *hotCalls {
	if h == nil {
		return nil
	}
	bound := *h
	bound.guard.Context, bound.guard.ID = uintptr(c), id
	return &bound
}

func (h *hotCalls) eventQuery(e uintptr) Result {
	_, r := h.caller.CallGuarded(&h.guard, h.query, h.guard.Context, relaxed, e, 0, 0, 0)
	return Result(r)
}

// eventRecord is for a created stream.
func (h *hotCalls) eventRecord(e, s uintptr) (captured bool, _ Result) {
	guard := h.guard
	guard.Then = h.isCapturing
	status, r := h.caller.CallGuarded(&guard, h.record, h.guard.Context, 0, e, s, 0, 0)
	return status != cuda.StreamCaptureStatusNone, Result(r)
}

func (h *hotCalls) eventElapsedTime(start, end uintptr) (float32, Result) {
	bits, r := h.caller.CallGuarded(&h.guard, h.elapsed, h.guard.Context, ccall.OutFirst, 0, start, end, 0)
	return math.Float32frombits(uint32(bits)), Result(r)
}

// streamIsCapturing is for a created stream.
func (h *hotCalls) streamIsCapturing(s uintptr) (bool, Result) {
	status, r := h.caller.CallGuarded(&h.guard, h.isCapturing, h.guard.Context, ccall.OutSecond, s, 0, 0, 0)
	return status != cuda.StreamCaptureStatusNone, Result(r)
}
