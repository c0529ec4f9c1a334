package cuda

import (
	"math"
	"time"
)

// Calls is driver.API for the packages that do not see its types, bound to one
// context. A method is the entry of the same name, with an error for its result. Once the
// context has been reset each gives CheckReset's error instead, except those that release a
// handle, which succeed.
type Calls interface {
	DeviceGetAttribute(ordinal, attribute int) (int, error)
	DeviceGetClock(ordinal int) (mhz int, reasons uint64, err error)
	CtxDo(f func()) error

	StreamCreate(flags uint32, priority int) (uintptr, error)
	StreamDestroy(s uintptr) error
	StreamQuery(s uintptr) (idle bool, err error)
	StreamSynchronize(s uintptr) error
	StreamIsCapturing(s uintptr) (bool, error)
	StreamWaitEvent(s, e uintptr, flags uint32) error
	StreamWaitValue64(s uintptr, address, value uint64) error
	StreamWriteValue64(s uintptr, address, value uint64) error

	StreamBeginCapture(s uintptr) error
	StreamEndCapture(s uintptr) (graph uintptr, err error)
	// StreamGetCaptureInfo gives error 901 if s has no valid capture.
	StreamGetCaptureInfo(s uintptr) (id uint64, graph uintptr, err error)
	GraphRetainUserObject(graph uintptr, released func()) error
	GraphInstantiate(graph uintptr) (exec uintptr, err error)
	GraphDestroy(graph uintptr) error
	GraphLaunch(exec, s uintptr) error
	GraphExecDestroy(exec uintptr) error

	ModuleLoadData(ptx string) (module uintptr, err error)
	ModuleGetFunction(module uintptr, name string) (function uintptr, err error)
	ModuleUnload(module uintptr) error
	LaunchKernel(s, function uintptr, params ...uint64) error

	EventCreate(flags uint32) (uintptr, error)
	EventDestroy(e uintptr) error
	// EventRecord also reports whether s was capturing just afterwards.
	EventRecord(e, s uintptr) (captured bool, err error)
	EventRecordWithFlags(e, s uintptr, flags uint32) error
	EventQuery(e uintptr) (complete bool, err error)
	EventSynchronize(e uintptr) error
	EventElapsedTime(start, end uintptr) (d time.Duration, complete bool, err error)
	IpcGetEventHandle(e uintptr) ([IPCHandleSize]byte, error)
	IpcOpenEventHandle(handle [IPCHandleSize]byte) (uintptr, error)

	MemHostAlloc(n int) (HostWords, error)
	MemFreeHost(host uintptr) error
	MemAlloc(size int) (address uint64, err error)
	MemFree(address uint64) error
	MemsetD8Async(s uintptr, address uint64, value byte, size int) error

	// CheckReset gives error 709 if another library has reset or destroyed the context, and with
	// it every handle. It cannot tell before CUDA 12.
	CheckReset() error
	// WasReset makes no call. It reports whether CheckReset has found a reset.
	WasReset() bool
	// Fault returns CheckReset's error, or the first device fault that any call has given.
	Fault() error
}

// Milliseconds rounds an elapsed time to the nearest nanosecond.
func Milliseconds(ms float32) time.Duration {
	ns := float64(ms) * float64(time.Millisecond)
	return time.Duration(ns + math.Copysign(0.5, ns))
}

// HostWords is driver.HostWords, made safe to use after a reset.
type HostWords struct {
	Host   uintptr
	Device uint64
	Store  func(index int, value uint64)
	// Load reports false if the words are gone. It is nil if the table cannot read them.
	Load func(index int, into []uint64) bool
}

// A Symbol is a driver function. Each returns a CUresult.
type Symbol struct {
	Name   string // exactly as exported
	Since  int    // the first CUDA version that has it, or 0 if every supported one does
	Params string // the C parameter types
}

// Symbols lists every function below.
var Symbols []*Symbol

func declare(name string, since int, params string) *Symbol {
	s := &Symbol{name, since, params}
	Symbols = append(Symbols, s)
	return s
}

// The functions behind driver.API.
var (
	Init             = declare("cuInit", 0, "unsigned int")
	DriverGetVersion = declare("cuDriverGetVersion", 0, "int *")

	DeviceGetCount     = declare("cuDeviceGetCount", 0, "int *")
	DeviceGet          = declare("cuDeviceGet", 0, "CUdevice *, int")
	DeviceGetName      = declare("cuDeviceGetName", 0, "char *, int, CUdevice")
	DeviceGetUUID      = declare("cuDeviceGetUuid", 0, "CUuuid *, CUdevice")
	DeviceGetUUIDV2    = declare("cuDeviceGetUuid_v2", 11040, "CUuuid *, CUdevice")
	DeviceGetAttribute = declare("cuDeviceGetAttribute", 0, "int *, CUdevice_attribute, CUdevice")

	DevicePrimaryCtxRetain    = declare("cuDevicePrimaryCtxRetain", 0, "CUcontext *, CUdevice")
	DevicePrimaryCtxRelease   = declare("cuDevicePrimaryCtxRelease_v2", 0, "CUdevice")
	CtxCreate                 = declare("cuCtxCreate_v2", 0, "CUcontext *, unsigned int, CUdevice")
	CtxDestroy                = declare("cuCtxDestroy_v2", 0, "CUcontext")
	CtxPushCurrent            = declare("cuCtxPushCurrent_v2", 0, "CUcontext")
	CtxPopCurrent             = declare("cuCtxPopCurrent_v2", 0, "CUcontext *")
	CtxGetDevice              = declare("cuCtxGetDevice", 0, "CUdevice *")
	CtxGetID                  = declare("cuCtxGetId", 12000, "CUcontext, unsigned long long *")
	CtxGetStreamPriorityRange = declare("cuCtxGetStreamPriorityRange", 0, "int *, int *")

	ThreadExchangeStreamCaptureMode = declare("cuThreadExchangeStreamCaptureMode", 0, "CUstreamCaptureMode *")

	StreamCreate       = declare("cuStreamCreateWithPriority", 0, "CUstream *, unsigned int, int")
	StreamDestroy      = declare("cuStreamDestroy_v2", 0, "CUstream")
	StreamGetCtx       = declare("cuStreamGetCtx", 0, "CUstream, CUcontext *")
	StreamQuery        = declare("cuStreamQuery", 0, "CUstream")
	StreamSynchronize  = declare("cuStreamSynchronize", 0, "CUstream")
	StreamIsCapturing  = declare("cuStreamIsCapturing", 0, "CUstream, CUstreamCaptureStatus *")
	StreamWaitEvent    = declare("cuStreamWaitEvent", 0, "CUstream, CUevent, unsigned int")
	StreamWaitValue64  = declare("cuStreamWaitValue64_v2", 11070, "CUstream, CUdeviceptr, cuuint64_t, unsigned int")
	StreamWriteValue64 = declare("cuStreamWriteValue64_v2", 11070, "CUstream, CUdeviceptr, cuuint64_t, unsigned int")

	StreamBeginCapture   = declare("cuStreamBeginCapture_v2", 0, "CUstream, CUstreamCaptureMode")
	StreamEndCapture     = declare("cuStreamEndCapture", 0, "CUstream, CUgraph *")
	StreamGetCaptureInfo = declare("cuStreamGetCaptureInfo_v2", 11030,
		"CUstream, CUstreamCaptureStatus *, cuuint64_t *, CUgraph *, const CUgraphNode **, size_t *")
	UserObjectCreate      = declare("cuUserObjectCreate", 11030, "CUuserObject *, void *, CUhostFn, unsigned int, unsigned int")
	UserObjectRelease     = declare("cuUserObjectRelease", 11030, "CUuserObject, unsigned int")
	GraphRetainUserObject = declare("cuGraphRetainUserObject", 11030, "CUgraph, CUuserObject, unsigned int, unsigned int")
	GraphInstantiate      = declare("cuGraphInstantiateWithFlags", 11040, "CUgraphExec *, CUgraph, unsigned long long")
	GraphDestroy          = declare("cuGraphDestroy", 0, "CUgraph")
	GraphLaunch           = declare("cuGraphLaunch", 0, "CUgraphExec, CUstream")
	GraphExecDestroy      = declare("cuGraphExecDestroy", 0, "CUgraphExec")

	ModuleLoadData    = declare("cuModuleLoadData", 0, "CUmodule *, const void *")
	ModuleGetFunction = declare("cuModuleGetFunction", 0, "CUfunction *, CUmodule, const char *")
	ModuleUnload      = declare("cuModuleUnload", 0, "CUmodule")
	LaunchKernel      = declare("cuLaunchKernel", 0, "CUfunction, unsigned int, unsigned int, unsigned int, "+
		"unsigned int, unsigned int, unsigned int, unsigned int, CUstream, void **, void **")

	EventCreate          = declare("cuEventCreate", 0, "CUevent *, unsigned int")
	EventDestroy         = declare("cuEventDestroy_v2", 0, "CUevent")
	EventRecord          = declare("cuEventRecord", 0, "CUevent, CUstream")
	EventRecordWithFlags = declare("cuEventRecordWithFlags", 11010, "CUevent, CUstream, unsigned int")
	EventQuery           = declare("cuEventQuery", 0, "CUevent")
	EventSynchronize     = declare("cuEventSynchronize", 0, "CUevent")
	EventElapsedTime     = declare("cuEventElapsedTime", 0, "float *, CUevent, CUevent")
	EventElapsedTimeV2   = declare("cuEventElapsedTime_v2", 12080, "float *, CUevent, CUevent")
	IpcGetEventHandle    = declare("cuIpcGetEventHandle", 0, "CUipcEventHandle *, CUevent")
	IpcOpenEventHandle   = declare("cuIpcOpenEventHandle", 0, "CUevent *, CUipcEventHandle")

	MemHostAlloc            = declare("cuMemHostAlloc", 0, "void **, size_t, unsigned int")
	MemHostGetDevicePointer = declare("cuMemHostGetDevicePointer_v2", 0, "CUdeviceptr *, void *, unsigned int")
	MemFreeHost             = declare("cuMemFreeHost", 0, "void *")
	MemAlloc                = declare("cuMemAlloc_v2", 0, "CUdeviceptr *, size_t")
	MemFree                 = declare("cuMemFree_v2", 0, "CUdeviceptr")
	MemsetD8Async           = declare("cuMemsetD8Async", 0, "CUdeviceptr, unsigned char, size_t, CUstream")
)

// The functions that only the demo and the tests call.
var (
	MemcpyHtoDAsync = declare("cuMemcpyHtoDAsync_v2", 0, "CUdeviceptr, const void *, size_t, CUstream")
	MemcpyDtoHAsync = declare("cuMemcpyDtoHAsync_v2", 0, "void *, CUdeviceptr, size_t, CUstream")
)
