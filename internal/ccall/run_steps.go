//go:build !(!nocuda && !purego && !android && linux && (amd64 || arm64))

package ccall

func (f *Frame) run() { f.runInSteps(f.args[:]) }
