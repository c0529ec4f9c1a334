package driver

import (
	"github.com/cuevent/cuevent/internal/ccall"
	"github.com/cuevent/cuevent/internal/cuda"
)

// hotCalls are the four entries that cost the driver least, as a library's own Driver makes them:
// the check for a reset, and after a record that for a capture, share the call's crossing. Through
// the table each check is a crossing of its own, which would double the time.
//
// The last two are for created streams, and give the stream's capture status.
type hotCalls struct{ query, elapsed, record, isCapturing ccall.Func }

// findHotCalls returns nil if the library lacks one of them.
func (n *native) findHotCalls() *hotCalls {
	find := func(how ccall.How, symbols ...*cuda.Symbol) ccall.Func {
		return ccall.Func{Caller: &n.caller, Address: n.find(symbols...), How: how, GetID: n.find(cuda.CtxGetID)}
	}
	h := &hotCalls{
		query: find(relaxed, cuda.EventQuery), elapsed: find(ccall.OutFirst, cuda.EventElapsedTimeV2, cuda.EventElapsedTime),
		record: find(0, cuda.EventRecord), isCapturing: find(ccall.OutSecond, cuda.StreamIsCapturing),
	}
	if min(h.query.Address, h.elapsed.Address, h.record.Address, h.isCapturing.Address) == 0 {
		return nil
	}
	h.record.Then = h.isCapturing.Address
	return h
}

// in returns a copy for the context that has this ID. h may be nil.
func (h *hotCalls) in(c RawContext, id uint64) *hotCalls {
	if h == nil {
		return nil
	}
	bound := *h
	for _, f := range []*ccall.Func{&bound.query, &bound.elapsed, &bound.record, &bound.isCapturing} {
		f.Context, f.ID = uintptr(c), id
	}
	return &bound
}

// wantsContext reports whether a hot call must be made again through the table, which learns
// whether the driver needs a current context.
func wantsContext(o ccall.Outcome) bool { return o.Result() == cuda.ErrorInvalidContext }
