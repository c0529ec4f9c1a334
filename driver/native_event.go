package driver

import (
	"encoding/binary"
	"math"
	"runtime"
	"slices"

	"github.com/cuevent/cuevent/internal/ccall"
	"github.com/cuevent/cuevent/internal/cuda"
)

func (n *native) bindEvents(api *API) {
	if fn := n.find(cuda.EventCreate); fn != 0 {
		api.EventCreate = func(c RawContext, flags uint32) (RawEvent, Result) {
			return as[RawEvent](n.get(fn, c, current|relaxed, uintptr(flags), 0))
		}
	}
	api.EventDestroy = n.eventCall(cuda.EventDestroy)
	api.EventQuery = n.eventCall(cuda.EventQuery)
	api.EventSynchronize = n.eventCall(cuda.EventSynchronize)

	// Recording and elapsed time harm no capture in any mode.
	if fn := n.find(cuda.EventRecord); fn != 0 {
		api.EventRecord = func(c RawContext, e RawEvent, s RawStream) Result {
			return n.call(fn, c, on(s), uintptr(e), uintptr(s), 0, 0)
		}
	}
	if fn := n.find(cuda.EventRecordWithFlags); fn != 0 {
		api.EventRecordWithFlags = func(c RawContext, e RawEvent, s RawStream, flags uint32) Result {
			return n.call(fn, c, on(s), uintptr(e), uintptr(s), uintptr(flags), 0)
		}
	}
	if fn := n.find(cuda.EventElapsedTimeV2, cuda.EventElapsedTime); fn != 0 {
		api.EventElapsedTime = func(c RawContext, start, end RawEvent) (float32, Result) {
			bits, r := n.get(fn, c, 0, uintptr(start), uintptr(end))
			return math.Float32frombits(uint32(bits)), r
		}
	}

	if fn := n.find(cuda.IpcGetEventHandle); fn != 0 {
		api.IpcGetEventHandle = func(c RawContext, e RawEvent) ([cuda.IPCHandleSize]byte, Result) {
			f := ccall.Acquire()
			defer f.Release()
			clear(f.Bytes())
			r := n.callIn(f, fn, c, f.Out(0), uintptr(e))
			return [cuda.IPCHandleSize]byte(f.Bytes()), r
		}
	}
	if fn := n.find(cuda.IpcOpenEventHandle); fn != 0 {
		api.IpcOpenEventHandle = func(c RawContext, handle [cuda.IPCHandleSize]byte) (RawEvent, Result) {
			f := ccall.Acquire()
			defer f.Release()
			r := n.callIn(f, fn, c, ipcOpenArguments(f, handle)...)
			return RawEvent(f.Word(0)), r
		}
	}
}

// eventCall binds a function whose one parameter is an event.
func (n *native) eventCall(sym *cuda.Symbol) func(RawContext, RawEvent) Result {
	fn := n.find(sym)
	if fn == 0 {
		return nil
	}
	return func(c RawContext, e RawEvent) Result { return n.call(fn, c, relaxed, uintptr(e), 0, 0, 0) }
}

// ipcOpenArguments lays out a pointer to f's first word and a 64-byte struct that
// is passed by value.
func ipcOpenArguments(f *ccall.Frame, handle [cuda.IPCHandleSize]byte) []uintptr {
	if runtime.GOARCH == "amd64" && runtime.GOOS != "windows" {
		// System V puts it on the stack, which starts after the sixth argument.
		args := []uintptr{f.Out(0), 0, 0, 0, 0, 0}
		for word := range slices.Chunk(handle[:], 8) {
			args = append(args, uintptr(binary.LittleEndian.Uint64(word)))
		}
		return args
	}
	// The others pass the address of a copy, which Windows aligns to 16 bytes.
	i := 2
	if f.Out(i)%16 != 0 {
		i++
	}
	args := []uintptr{f.Out(0), f.Out(i)}
	copy(f.Bytes()[8*i:], handle[:])
	return args
}
