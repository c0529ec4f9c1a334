package driver

import (
	"fmt"

	"github.com/cuevent/cuevent/internal/ccall"
	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/loader"
)

// native makes the calls of the table for a real library.
type native struct {
	lib    *loader.Library
	caller ccall.Caller
}

const (
	current = ccall.Current
	relaxed = ccall.Relaxed
)

// on says what a call on s needs: a default stream is that of the current context.
func on(s RawStream) ccall.How {
	if cuda.IsDefaultStream(uintptr(s)) {
		return current
	}
	return 0
}

// bind builds the table. An entry whose function is missing stays nil.
func (n *native) bind() (API, error) {
	lib := n.lib
	for sym, address := range map[*cuda.Symbol]*uintptr{
		cuda.CtxPushCurrent:                  &n.caller.Push,
		cuda.CtxPopCurrent:                   &n.caller.Pop,
		cuda.ThreadExchangeStreamCaptureMode: &n.caller.Exchange,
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
	n.bindClock(&api)
	n.bindContexts(&api)
	n.bindStreams(&api)
	n.bindEvents(&api)
	n.bindMemory(&api)
	n.bindGraphs(&api)
	n.bindKernels(&api)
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

// call calls a function that has no out-parameter.
func (n *native) call(fn uintptr, c RawContext, how ccall.How, a0, a1, a2, a3 uintptr) Result {
	_, r := n.caller.Call(fn, uintptr(c), how, a0, a1, a2, a3)
	return Result(r)
}

// get calls a function whose first parameter is its one out-parameter.
func (n *native) get(fn uintptr, c RawContext, how ccall.How, a1, a2 uintptr) (uint64, Result) {
	v, r := n.caller.Call(fn, uintptr(c), how|ccall.OutFirst, 0, a1, a2, 0)
	return v, Result(r)
}

// getOf calls a function whose parameters are a handle and an out-parameter.
func (n *native) getOf(fn uintptr, c RawContext, how ccall.How, handle uintptr) (uint64, Result) {
	v, r := n.caller.Call(fn, uintptr(c), how|ccall.OutSecond, handle, 0, 0, 0)
	return v, Result(r)
}

// callIn calls a function whose arguments point into f.
func (n *native) callIn(f *ccall.Frame, fn uintptr, c RawContext, args ...uintptr) Result {
	return Result(n.caller.CallIn(f, fn, uintptr(c), relaxed, args...))
}

// as converts an out-parameter.
func as[T ~uintptr](v uint64, r Result) (T, Result) { return T(v), r }

func asInt(v uint64, r Result) (int, Result) { return int(int32(v)), r }
