//go:build !(!nocuda && !purego && !android && linux && (amd64 || arm64))

package ccall

func (f *Frame) run() { f.runInSteps(f.args[:]) }

func plain(fn, a0, a1 uintptr) int32 { return Direct(fn, a0, a1) }
