package ccall

import (
	"runtime"
	"unsafe"

	"github.com/cuevent/cuevent/internal/cuda"
)

// inSteps does in Go what the assembly routines do in one crossing. It checks the context's ID, pushes the
// context, relaxes the capture mode, calls First, the function and Then, and restores the thread. It returns the
// first failure, except that a failure to restore the thread replaces "not ready", which the caller would take for
// a normal answer.
func (f *Frame) inSteps(fn *Func, args []uintptr) (result int32) {
	c, scratch := fn.Caller, uintptr(unsafe.Pointer(&f.scratch))
	if fn.GetID != 0 {
		if result = Direct(fn.GetID, fn.Context, scratch); result != cuda.Success {
			return result
		} else if f.scratch != fn.ID {
			return contextReplaced
		}
	}
	undo := func(step, arg uintptr) {
		if r := Direct(step, arg); r != cuda.Success && (result == cuda.Success || result == cuda.ErrorNotReady) {
			result = r
		}
	}
	push, relax := fn.Context != 0 && (fn.How|How(c.needs.Load()))&Current != 0, fn.How&Relaxed != 0
	if push || relax {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
	}
	if push {
		if result = Direct(c.Push, fn.Context); result != cuda.Success {
			return result
		}
		defer undo(c.Pop, scratch)
	}
	if relax {
		f.scratch = cuda.StreamCaptureModeRelaxed
		if result = Direct(c.Exchange, scratch); result != cuda.Success {
			return result
		}
		defer undo(c.Exchange, scratch)
	}
	if fn.First != 0 {
		if result = Direct(fn.First, args[1], f.Out(0)); result != cuda.Success || uint32(f.Word(0)) != 0 {
			return result
		}
	}
	if result = Direct(fn.Address, args...); result == cuda.Success && fn.Then != 0 {
		result = Direct(fn.Then, args[1], f.Out(0))
	}
	return result
}
