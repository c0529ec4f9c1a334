//go:build !nocuda && !purego && !android && linux && (amd64 || arm64)

package ccall

import (
	"syscall"
	"time"
	"unsafe"

	"github.com/cuevent/cuevent/internal/cuda"
)

// The addresses of the assembly routines, which follow the C calling convention.
var sequenceAddress, standbyAddress uintptr

// The runtime keeps cgocall linkable for purego. Without cgo it works only
// because purego, which direct.go imports, has set the runtime up.
//
//go:linkname cgocall runtime.cgocall
//go:noescape
func cgocall(fn uintptr, arg unsafe.Pointer) int32

// A request is on the goroutine's stack, so the routine reads all of it before it calls anything.
type request struct {
	f      *Func
	a0, a1 uintptr
}

// For the routines.
const (
	notReady    = cuda.ErrorNotReady            //nolint:unused // by the assembly
	relaxedMode = cuda.StreamCaptureModeRelaxed //nolint:unused // the same

	sysFutex         = syscall.SYS_FUTEX
	futexWaitPrivate = 128
	futexWakePrivate = 129
)

// Call calls f. An OutFirst goes before both arguments. If the driver gives INVALID_CONTEXT, it is for the caller to try Caller.Call.
func (f *Func) Call(a0, a1 uintptr) Outcome {
	return Outcome(cgocall(sequenceAddress, unsafe.Pointer(&request{f, a0, a1})))
}

// longestStay is well within the time that a check for leaked goroutines allows.
const longestStay = 100 * time.Millisecond

type standbyCall struct {
	request request
	timeout syscall.Timespec
}

// Call calls f, and goes on as the state says. It returns the last outcome. s must be on the heap.
func (s *Standby) Call(f *Func, a0 uintptr) Outcome {
	s.standbyCall = standbyCall{request{f: f, a0: a0}, syscall.Timespec{Nsec: int64(longestStay)}}
	return Outcome(cgocall(standbyAddress, unsafe.Pointer(s)))
}

func (s *Standby) wake() {
	_, _, _ = syscall.RawSyscall(sysFutex, uintptr(unsafe.Pointer(&s.state)), futexWakePrivate, 1)
}
