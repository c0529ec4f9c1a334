package driver

import (
	"fmt"
	"sync/atomic"

	"github.com/cuevent/cuevent/internal/ccall"
	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/loader"
)

// native makes the calls of the table for a real library.
type native struct {
	lib    *loader.Library
	thread ccall.Thread

	// Drivers are seen to need no current context for calls on an existing handle,
	// which saves a third of the cost, but do not promise it. This is set for good
	// by the first call that proves otherwise.
	needsContext atomic.Bool
}

// needs says what a call needs of its thread.
type needs uint8

const (
	current needs = 1 << iota // its context
	relaxed                   // a capture mode in which it cannot ruin another thread's capture
)

// on adds what a call on s needs: a default stream is the current context's.
func (n needs) on(s RawStream) needs {
	if cuda.IsDefaultStream(uintptr(s)) {
		return n | current
	}
	return n
}

// bind builds the table. An entry whose function is missing stays nil.
func bind(lib *loader.Library) (API, error) {
	n := &native{lib: lib}
	for sym, address := range map[*cuda.Symbol]*uintptr{
		cuda.CtxPushCurrent:                  &n.thread.Push,
		cuda.CtxPopCurrent:                   &n.thread.Pop,
		cuda.ThreadExchangeStreamCaptureMode: &n.thread.Exchange,
	} {
		if *address = n.find(sym); *address == 0 {
			return API{}, fmt.Errorf("%w: %q has no %s, so it is not a CUDA driver", ErrUnavailable, lib.Path(), sym.Name)
		}
	}
	api := API{
		DriverGetVersion: func() (int, Result) { return lib.Version(), cuda.Success },
		Symbol: func(name string) (uintptr, Result) {
			if address, err := lib.Lookup(name); err == nil {
				return address, cuda.Success
			}
			return 0, cuda.ErrorNotFound
		},
	}
	n.bindDevices(&api)
	n.bindContexts(&api)
	n.bindStreams(&api)
	n.bindEvents(&api)
	n.bindMemory(&api)
	return api, nil
}

// find returns the address of the first of the symbols that exists, or 0.
func (n *native) find(symbols ...*cuda.Symbol) uintptr {
	for _, sym := range symbols {
		if address, err := n.lib.Lookup(sym.Name); err == nil {
			return address
		}
	}
	return 0
}

// callIn calls fn with the frame that its out-parameters point into.
func (n *native) callIn(f *ccall.Frame, fn uintptr, c RawContext, need needs, a0, a1, a2, a3 uintptr) Result {
	relax := need&relaxed != 0
	if need&current != 0 || n.needsContext.Load() {
		return Result(f.Call(&n.thread, uintptr(c), relax, fn, a0, a1, a2, a3))
	}
	r := f.Call(&n.thread, 0, relax, fn, a0, a1, a2, a3)
	if r == cuda.ErrorInvalidContext && c != 0 {
		if r = f.Call(&n.thread, uintptr(c), relax, fn, a0, a1, a2, a3); r != cuda.ErrorInvalidContext {
			n.needsContext.Store(true)
		}
	}
	return Result(r)
}

// call calls a function that has no out-parameter.
func (n *native) call(fn uintptr, c RawContext, need needs, a0, a1, a2, a3 uintptr) Result {
	f := ccall.Acquire()
	r := n.callIn(f, fn, c, need, a0, a1, a2, a3)
	f.Release()
	return r
}

// get calls a function whose first parameter is its one out-parameter.
func (n *native) get(fn uintptr, c RawContext, need needs, a1, a2 uintptr) (uint64, Result) {
	f := ccall.Acquire()
	r := n.callIn(f, fn, c, need, f.Out(0), a1, a2, 0)
	v := f.Word(0)
	f.Release()
	return v, r
}

// getOf calls a function whose parameters are a handle and an out-parameter.
func (n *native) getOf(fn uintptr, c RawContext, need needs, handle uintptr) (uint64, Result) {
	f := ccall.Acquire()
	r := n.callIn(f, fn, c, need, handle, f.Out(0), 0, 0)
	v := f.Word(0)
	f.Release()
	return v, r
}

func asInt(v uint64, r Result) (int, Result) { return int(int32(v)), r }
