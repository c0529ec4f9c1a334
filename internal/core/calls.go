package core

import "github.com/cuevent/cuevent/internal/cuda"

// Calls is driver.API with plain handles and with errors. The first argument c is
// always the context.
type Calls interface {
	Device(ordinal int) (Device, error)
	Attribute(ordinal, attribute int) (int, error)

	PrimaryRetain(ordinal int) (uintptr, error)
	PrimaryRelease(ordinal int) error
	ContextCreate(ordinal int) (uintptr, error)
	ContextDestroy(c uintptr) error
	ContextDevice(c uintptr) (int, error)
	ContextID(c uintptr) (uint64, error)
	ContextDo(c uintptr, f func()) error
	PriorityRange(c uintptr) (least, greatest int, err error)

	StreamCreate(c uintptr, flags uint32, priority int) (uintptr, error)
	StreamDestroy(c, s uintptr) error
	StreamContext(s uintptr) (uintptr, error)
	StreamQuery(c, s uintptr) (bool, error)
	StreamSynchronize(c, s uintptr) error
	StreamCapturing(c, s uintptr) (bool, error)
	StreamWaitEvent(c, s, e uintptr, flags uint32) error
	StreamWaitValue(c, s uintptr, address, value uint64) error

	EventCreate(c uintptr, flags uint32) (uintptr, error)
	EventDestroy(c, e uintptr) error
	EventRecord(c, e, s uintptr, flags uint32) error
	EventQuery(c, e uintptr) (bool, error)
	EventSynchronize(c, e uintptr) error
	EventElapsed(c, start, end uintptr) (ms float32, ended bool, err error)
	EventExport(c, e uintptr) (IPCHandle, error)
	EventImport(c uintptr, h IPCHandle) (uintptr, error)

	WordsAlloc(c uintptr, n int) (Words, error)
	WordsFree(c, host uintptr) error
	MemAlloc(c uintptr, size int) (uint64, error)
	MemFree(c uintptr, address uint64) error
	MemClear(c, s uintptr, address uint64, size int) error
}

// Device has the fields of driver.Device.
type Device struct {
	Ordinal      int
	Name, UUID   string
	Major, Minor int
}

// Words has the fields of driver.HostWords.
type Words struct {
	Host   uintptr
	Device uint64
	Store  func(index int, value uint64)
}

// An IPCHandle names an event in another process.
type IPCHandle = [cuda.IPCHandleSize]byte
