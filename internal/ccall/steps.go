package ccall

import (
	"runtime"
	"unsafe"

	"github.com/cuevent/cuevent/internal/cuda"
)

// runInSteps does in Go what the assembly routines do in one crossing.
func (f *Frame) runInSteps(args []uintptr) {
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
	f.result = Direct(f.fn, args...)
}

func (f *Frame) undo(fn, arg uintptr) {
	if r := Direct(fn, arg); r != cuda.Success {
		f.restore = r
	}
}
