package core

import "github.com/cuevent/cuevent/internal/cuda"

// Calls is driver.API with plain handles and with errors. The first argument c is
// always the context.
type Calls interface {
	DeviceGet(ordinal int) (Device, error)
	DeviceGetAttribute(ordinal, attribute int) (int, error)

	DevicePrimaryCtxRetain(ordinal int) (uintptr, error)
	DevicePrimaryCtxRelease(ordinal int) error
	CtxCreate(ordinal int) (uintptr, error)
	CtxDestroy(c uintptr) error
	CtxGetDevice(c uintptr) (int, error)
	CtxGetID(c uintptr) (uint64, error)
	CtxDo(c uintptr, f func()) error
	CtxGetStreamPriorityRange(c uintptr) (least, greatest int, err error)

	StreamCreate(c uintptr, flags uint32, priority int) (uintptr, error)
	StreamDestroy(c, s uintptr) error
	StreamGetCtx(s uintptr) (uintptr, error)
	StreamQuery(c, s uintptr) (bool, error)
	StreamSynchronize(c, s uintptr) error
	StreamIsCapturing(c, s uintptr) (bool, error)
	StreamWaitEvent(c, s, e uintptr, flags uint32) error
	StreamWaitValue64(c, s uintptr, address, value uint64) error

	EventCreate(c uintptr, flags uint32) (uintptr, error)
	EventDestroy(c, e uintptr) error
	EventRecord(c, e, s uintptr, flags uint32) error
	EventQuery(c, e uintptr) (bool, error)
	EventSynchronize(c, e uintptr) error
	EventElapsedTime(c, start, end uintptr) (ms float32, ended bool, err error)
	IpcGetEventHandle(c, e uintptr) (IPCHandle, error)
	IpcOpenEventHandle(c uintptr, h IPCHandle) (uintptr, error)

	MemHostAlloc(c uintptr, n int) (HostWords, error)
	MemFreeHost(c, host uintptr) error
	MemAlloc(c uintptr, size int) (uint64, error)
	MemFree(c uintptr, address uint64) error
	MemsetD8Async(c, s uintptr, address uint64, size int) error
}

// Device has the fields of driver.Device.
type Device struct {
	Ordinal      int
	Name, UUID   string
	Major, Minor int
}

// HostWords has the fields of driver.HostWords.
type HostWords struct {
	Host   uintptr
	Device uint64
	Store  func(index int, value uint64)
}

// An IPCHandle names an event in another process.
type IPCHandle = [cuda.IPCHandleSize]byte
