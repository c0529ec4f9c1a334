//go:build !nocuda && !purego && !android && linux && (amd64 || arm64)

package ccall

import (
	"unsafe"

	"github.com/cuevent/cuevent/internal/cuda"
)

// The address of the assembly routine, which follows the C calling convention.
var sequenceAddress uintptr

// The runtime keeps cgocall linkable for purego. Without cgo it works only
// because purego, which direct.go imports, has set the runtime up.
//
//go:linkname cgocall runtime.cgocall
//go:noescape
func cgocall(fn uintptr, arg unsafe.Pointer) int32

// A request is on the goroutine's stack, so the routine reads all of it before it calls anything.
type request struct {
	f              *Func
	a0, a1, a2, a3 uintptr
}

// For the routine.
const (
	notReady    = cuda.ErrorNotReady
	relaxedMode = cuda.StreamCaptureModeRelaxed
)

// Call calls f. If the driver gives INVALID_CONTEXT, it is for the caller to try Caller.Call.
func (f *Func) Call(a0, a1, a2, a3 uintptr) Outcome {
	return Outcome(cgocall(sequenceAddress, unsafe.Pointer(&request{f, a0, a1, a2, a3})))
}
