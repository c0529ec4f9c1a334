package driver

import "github.com/cuevent/cuevent/internal/cuda"

func (n *native) bindStreams(api *API) {
	if fn := n.find(cuda.StreamCreate); fn != 0 {
		api.StreamCreate = func(c RawContext, flags uint32, priority int) (RawStream, Result) {
			return as[RawStream](n.get(fn, c, current|relaxed, uintptr(flags), uintptr(priority)))
		}
	}
	api.StreamDestroy = n.streamCall(cuda.StreamDestroy)
	api.StreamQuery = n.streamCall(cuda.StreamQuery)
	api.StreamSynchronize = n.streamCall(cuda.StreamSynchronize)
	if fn := n.find(cuda.StreamGetCtx); fn != 0 {
		api.StreamGetCtx = func(s RawStream) (RawContext, Result) {
			return as[RawContext](n.getOf(fn, 0, relaxed, uintptr(s)))
		}
	}
	if fn := n.find(cuda.StreamIsCapturing); fn != 0 {
		api.StreamIsCapturing = func(c RawContext, s RawStream) (bool, Result) {
			status, r := n.getOf(fn, c, on(s), uintptr(s))
			return status != cuda.StreamCaptureStatusNone, r
		}
	}
	if fn := n.find(cuda.StreamWaitEvent); fn != 0 {
		api.StreamWaitEvent = func(c RawContext, s RawStream, e RawEvent, flags uint32) Result {
			return n.call(fn, c, relaxed|on(s), uintptr(s), uintptr(e), uintptr(flags), 0)
		}
	}
	if fn := n.find(cuda.StreamWaitValue64); fn != 0 {
		api.StreamWaitValue64 = func(c RawContext, s RawStream, address, value uint64) Result {
			return n.call(fn, c, current|relaxed, uintptr(s), uintptr(address), uintptr(value), cuda.StreamWaitValueGEQ)
		}
	}
	if fn := n.find(cuda.StreamWriteValue64); fn != 0 {
		api.StreamWriteValue64 = func(c RawContext, s RawStream, address, value uint64) Result {
			return n.call(fn, c, current|relaxed, uintptr(s), uintptr(address), uintptr(value), cuda.StreamWriteValueDefault)
		}
	}
}

// streamCall binds a function whose one parameter is a stream.
func (n *native) streamCall(sym *cuda.Symbol) func(RawContext, RawStream) Result {
	fn := n.find(sym)
	if fn == 0 {
		return nil
	}
	return func(c RawContext, s RawStream) Result { return n.call(fn, c, relaxed|on(s), uintptr(s), 0, 0, 0) }
}
