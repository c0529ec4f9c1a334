//go:build !nocuda && !android && ((linux && (amd64 || arm64)) || (windows && amd64))

package ccall

import "github.com/ebitengine/purego"

// Direct calls fn on whichever thread the goroutine is on. A pointer among args
// must be converted to uintptr in the call expression, or point into a Frame.
//
//go:uintptrescapes
func Direct(fn uintptr, args ...uintptr) int32 {
	r, _, _ := purego.SyscallN(fn, args...)
	return int32(r) // the upper half of the register is not part of a CUresult
}

func newCallback(f func(uintptr) uintptr) uintptr { return purego.NewCallback(f) }
