package sim

import (
	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/cuda"
)

// version is the CUDA version that the simulator claims.
const version = 13000

func (g *GPU) table() driver.API {
	return driver.API{
		DriverGetVersion: func() (int, driver.Result) { return version, cuda.Success },

		DeviceGetCount:     func() (int, driver.Result) { return g.devices, cuda.Success },
		DeviceGet:          g.deviceGet,
		DeviceGetAttribute: g.deviceGetAttribute,

		DevicePrimaryCtxRetain:    g.devicePrimaryCtxRetain,
		DevicePrimaryCtxRelease:   g.devicePrimaryCtxRelease,
		CtxCreate:                 g.ctxCreate,
		CtxDestroy:                g.ctxDestroy,
		CtxDo:                     g.ctxDo,
		CtxGetDevice:              g.ctxGetDevice,
		CtxGetID:                  g.ctxGetID,
		CtxGetStreamPriorityRange: g.ctxGetStreamPriorityRange,

		StreamCreate:      g.streamCreate,
		StreamDestroy:     g.streamDestroy,
		StreamGetCtx:      g.streamGetCtx,
		StreamQuery:       g.streamQuery,
		StreamSynchronize: g.streamSynchronize,
		StreamIsCapturing: g.streamIsCapturing,
		StreamWaitEvent:   g.streamWaitEvent,
		StreamWaitValue64: g.streamWaitValue64,

		EventCreate:  g.eventCreate,
		EventDestroy: g.eventDestroy,
		EventRecord: func(c driver.RawContext, e driver.RawEvent, s driver.RawStream) driver.Result {
			return g.eventRecordWithFlags(c, e, s, 0)
		},
		EventRecordWithFlags: g.eventRecordWithFlags,
		EventQuery:           g.eventQuery,
		EventSynchronize:     g.eventSynchronize,
		EventElapsedTime:     g.eventElapsedTime,
		IpcGetEventHandle:    g.ipcGetEventHandle,
		IpcOpenEventHandle:   g.ipcOpenEventHandle,

		MemHostAlloc:  g.memHostAlloc,
		MemFreeHost:   g.memFreeHost,
		MemAlloc:      g.memAlloc,
		MemFree:       g.memFree,
		MemsetD8Async: g.memsetD8Async,
	}
}
