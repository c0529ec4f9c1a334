package driver

import (
	"github.com/cuevent/cuevent/internal/ccall"
	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/cuda"
)

func funcsOf(h *core.HotCalls) []*ccall.Func {
	return []*ccall.Func{&h.Query, &h.Elapsed, &h.Record, &h.RecordUncaptured, &h.IsCapturing, &h.Synchronize}
}

// findHotCalls returns them bound to no context, or nil if the library lacks one.
func (n *native) findHotCalls() *core.HotCalls {
	find := func(how ccall.How, symbols ...*cuda.Symbol) ccall.Func {
		return ccall.Func{Caller: &n.caller, Address: n.find(symbols...), How: how, GetID: n.find(cuda.CtxGetID)}
	}
	h := &core.HotCalls{
		Query:       find(relaxed, cuda.EventQuery),
		Elapsed:     find(ccall.OutFirst, cuda.EventElapsedTimeV2, cuda.EventElapsedTime),
		Record:      find(0, cuda.EventRecord),
		IsCapturing: find(ccall.OutSecond, cuda.StreamIsCapturing),
		Synchronize: find(relaxed, cuda.EventSynchronize),
	}
	h.Record.Then = h.IsCapturing.Address
	h.RecordUncaptured = h.Record
	h.RecordUncaptured.First = h.IsCapturing.Address
	for _, f := range funcsOf(h) {
		if f.Address == 0 {
			return nil
		}
	}
	return h
}

// bindHotCalls gives c a copy of h, which may be nil, for its context with this ID.
func (c *calls) bindHotCalls(h *core.HotCalls, id uint64) {
	if h == nil {
		return
	}
	bound := *h
	for _, f := range funcsOf(&bound) {
		f.Context, f.ID = uintptr(c.context), id
	}
	c.hot, bound.Fail = &bound, c.failHot
}

// failHot is core.HotCalls.Fail.
func (c *calls) failHot(op *cuda.Symbol, o ccall.Outcome) error {
	if r := Result(o.Result()); r != cuda.ErrorInvalidContext {
		return c.fail(op, r)
	}
	return nil
}
