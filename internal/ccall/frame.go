// Package ccall calls driver functions. It sets up the OS thread for a call,
// makes the call and restores the thread, all without the goroutine moving.
//
// On linux/amd64 and linux/arm64 that is one crossing into C, through a short
// assembly routine. Elsewhere, and with the purego build tag, it is a locked
// thread and one purego.SyscallN for each step.
package ccall

import (
	"runtime"
	"sync"
	"unsafe"

	"github.com/cuevent/cuevent/internal/cuda"
)

// A Frame holds the arguments and results of a call. It is always on the heap:
// C may call back into Go and so move the goroutine's stack, after which a
// result written to a frame on that stack would be lost.
type Frame struct {
	fn      uintptr
	args    [4]uintptr
	context uintptr // pushed around the call, unless 0
	popped  uintptr
	relax   bool  // whether the capture mode is relaxed around the call
	mode    int32 // the mode to exchange with the thread's
	result  int32 // of the call, or of the step before it that failed
	restore int32 // of a step after the call that failed

	push, pop, exchange uintptr
	guard               Guard
	id                  uint64 // what guard.GetID gave

	out [32]uint64
}

var frames = sync.Pool{New: func() any { return new(Frame) }}

// Acquire returns a frame for one goroutine to use until Release.
func Acquire() *Frame { return frames.Get().(*Frame) }

// Release gives f back.
func (f *Frame) Release() { frames.Put(f) }

// Out zeroes the i'th word of f's output area and returns its address, to be
// passed as an out-parameter. A narrower value lands in the low bits.
func (f *Frame) Out(i int) uintptr {
	f.out[i] = 0
	return uintptr(unsafe.Pointer(&f.out[i]))
}

// Word returns the i'th word of the output area.
func (f *Frame) Word(i int) uint64 { return f.out[i] }

// Bytes returns the whole output area, which starts at Out(0).
func (f *Frame) Bytes() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&f.out)), unsafe.Sizeof(f.out))
}

// KernelParams lays out a kernel's parameters in the output area, and returns the address of the
// list that cuLaunchKernel takes: a pointer to each.
func (f *Frame) KernelParams(params []uint64) uintptr {
	list := f.Out(0)
	for i, value := range params {
		j := len(params) + i
		f.out[i] = uint64(f.Out(j))
		f.out[j] = value
	}
	return list
}

// MaxKernelParams is the most parameters that KernelParams takes.
const MaxKernelParams = len(Frame{}.out) / 2

// Text returns the address of a C string, which is valid until pin is unpinned.
func Text(pin *runtime.Pinner, s string) uintptr {
	first := &append([]byte(s), 0)[0]
	pin.Pin(first)
	return uintptr(unsafe.Pointer(first))
}

func (f *Frame) prepare(c *Caller, g *Guard, fn, context uintptr, how How) {
	f.guard = *g
	f.fn, f.context, f.relax = fn, context, how&Relaxed != 0
	f.push, f.pop, f.exchange = c.Push, c.Pop, c.Exchange
	f.mode = cuda.StreamCaptureModeRelaxed
	f.result, f.restore = cuda.ErrorUnknown, cuda.Success
}

// outcome is the first failure. "Not ready" is an answer, so it hides none.
func (f *Frame) outcome() int32 {
	if f.restore != cuda.Success && (f.result == cuda.Success || f.result == cuda.ErrorNotReady) {
		return f.restore
	}
	return f.result
}

// Slice views n elements of memory that C allocated.
func Slice[T any](address uintptr, n int) []T {
	// Read as a pointer, not converted: vet cannot know that Go never owned it.
	return unsafe.Slice(*(**T)(unsafe.Pointer(&address)), n)
}
