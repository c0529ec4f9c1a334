package ccall

import (
	"runtime"
	"unsafe"

	"github.com/cuevent/cuevent/internal/cuda"
)

// runInSteps does in Go what the assembly routines do in one crossing.
func (f *Frame) runInSteps(args []uintptr) {
	if g := &f.guard; g.GetID != 0 {
		if f.result = Direct(g.GetID, g.Context, uintptr(unsafe.Pointer(&f.id))); f.result != cuda.Success {
			return
		} else if f.id != g.ID {
			f.result = contextReplaced
			return
		}
	}
	if f.context != 0 || f.relax {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
	}
	if f.context != 0 {
		if r := Direct(f.push, f.context); r != cuda.Success {
			f.result = r
			return
		}
		defer f.undo(f.pop, uintptr(unsafe.Pointer(&f.popped)))
	}
	if f.relax {
		mode := uintptr(unsafe.Pointer(&f.mode))
		if r := Direct(f.exchange, mode); r != cuda.Success {
			f.result = r
			return
		}
		defer f.undo(f.exchange, mode)
	}
	if f.result = Direct(f.fn, args...); f.result == cuda.Success && f.guard.Then != 0 {
		f.result = Direct(f.guard.Then, args[1], f.Out(0))
	}
}

func (f *Frame) undo(fn, arg uintptr) {
	if r := Direct(fn, arg); r != cuda.Success {
		f.restore = r
	}
}
