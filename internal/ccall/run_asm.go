//go:build !nocuda && !purego && !android && linux && (amd64 || arm64)

package ccall

import "unsafe"

// The address of the assembly routine, which follows the C calling convention.
var sequenceAddress uintptr

// The runtime keeps cgocall linkable for purego. Without cgo it works only
// because purego, which direct.go imports, has set the runtime up.
//
//go:linkname cgocall runtime.cgocall
//go:noescape
func cgocall(fn uintptr, arg unsafe.Pointer) int32

func (f *Frame) run() { cgocall(sequenceAddress, unsafe.Pointer(f)) }
