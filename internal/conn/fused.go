package conn

import (
	"github.com/cuevent/cuevent/driver/api"
	"github.com/cuevent/cuevent/internal/ccall"
	"github.com/cuevent/cuevent/internal/cuda"
)

// fusedCalls are the few functions of a real library for which 50 ns matter. Each is bound together
// with the checks around it, so that they all share one crossing into C. Through the table each
// check is a crossing of its own, which would double the time of a query.
//
// A method that has a fused call tries that first, and otherwise takes the same steps through the
// table. They leave out the default stream, which needs its context to be current.
type fusedCalls struct {
	query, elapsed, synchronize ccall.Func
	streamQuery, isCapturing    ccall.Func
	record                      ccall.Func // gives the stream's capture status afterwards
	recordUncaptured            ccall.Func // the same, but it records only if that status was "none" before
}

func (f *fusedCalls) all() []*ccall.Func {
	return []*ccall.Func{&f.query, &f.elapsed, &f.synchronize, &f.streamQuery, &f.isCapturing, &f.record, &f.recordUncaptured}
}

// findFusedCalls returns them bound to no context, or nil if the library lacks one.
func (n *native) findFusedCalls() *fusedCalls {
	find := func(how ccall.How, symbols ...*cuda.Symbol) ccall.Func {
		return ccall.Func{Caller: &n.caller, Address: n.find(symbols...), How: how, GetID: n.find(cuda.CtxGetID)}
	}
	f := &fusedCalls{
		query:       find(relaxed, cuda.EventQuery),
		elapsed:     find(ccall.OutFirst, cuda.EventElapsedTimeV2, cuda.EventElapsedTime),
		synchronize: find(relaxed, cuda.EventSynchronize),
		streamQuery: find(relaxed, cuda.StreamQuery),
		isCapturing: find(ccall.OutSecond, cuda.StreamIsCapturing),
		record:      find(0, cuda.EventRecord),
	}
	f.record.Then = f.isCapturing.Address
	f.recordUncaptured = f.record
	f.recordUncaptured.First = f.isCapturing.Address
	for _, call := range f.all() {
		if call.Address == 0 {
			return nil
		}
	}
	return f
}

// forContext returns a copy of f, which may be nil, whose calls check that the context still has this ID.
func (f *fusedCalls) forContext(context api.RawContext, id uint64) *fusedCalls {
	if f == nil {
		return nil
	}
	bound := *f
	for _, call := range bound.all() {
		call.Context, call.ID = uintptr(context), id
	}
	return &bound
}

// failFused returns the error for a fused call that has failed. It returns nil if the driver only
// wanted a current context. The call must then be made through the table, which finds that out too,
// and from then on has every call make its context current.
func (c *Conn) failFused(op *cuda.Symbol, o ccall.Outcome) error {
	if r := api.Result(o.Result()); r != cuda.ErrorInvalidContext {
		return c.fail(op, r)
	}
	return nil
}
