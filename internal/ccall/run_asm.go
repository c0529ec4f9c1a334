//go:build !nocuda && !purego && !android && linux && (amd64 || arm64)

package ccall

import "unsafe"

// The addresses of the assembly routines, which follow the C calling convention.
var sequenceAddress, plainAddress uintptr

// The runtime keeps cgocall linkable for purego. Without cgo it works only
// because purego, which direct.go imports, has set the runtime up.
//
//go:linkname cgocall runtime.cgocall
//go:noescape
func cgocall(fn uintptr, arg unsafe.Pointer) int32

func (f *Frame) run() { cgocall(sequenceAddress, unsafe.Pointer(f)) }

// plain keeps its arguments on the stack. If C calls back into Go and that moves, nothing is
// lost: they have been read by then, and the result comes back in a register.
func plain(fn, a0, a1 uintptr) int32 {
	return cgocall(plainAddress, unsafe.Pointer(&[3]uintptr{fn, a0, a1}))
}
