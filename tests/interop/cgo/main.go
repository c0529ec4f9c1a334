//go:build cudart && cgo

// Command cgo passes handles both ways between cuevent and the CUDA runtime, by the
// recipe in docs/interop.md. Build it with -tags cudart, and with CGO_CFLAGS and
// CGO_LDFLAGS that find the runtime's headers and library.
package main

/*
#cgo LDFLAGS: -lcudart
#include <stdint.h>
#include <cuda_runtime_api.h>

static cudaStream_t asStream(uintptr_t handle) { return (cudaStream_t)handle; }
static cudaEvent_t asEvent(uintptr_t handle) { return (cudaEvent_t)handle; }
*/
import "C"

import (
	"context"
	"fmt"
	"log"
	"unsafe"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
)

func main() {
	d := must(driver.Load())
	c := must(d.Primary(0))

	// From C to Go.
	var theirStream C.cudaStream_t
	var theirEvent C.cudaEvent_t
	expect(C.cudaStreamCreate(&theirStream), C.cudaSuccess) //nolint:gocritic // it reads the code that cgo generates
	expect(C.cudaEventCreate(&theirEvent), C.cudaSuccess)   //nolint:gocritic // it reads the code that cgo generates
	borrowed := must(c.BorrowStream(driver.RawStream(unsafe.Pointer(theirStream))))
	adopted := must(event.FromRaw(c, driver.RawEvent(unsafe.Pointer(theirEvent))))

	// From Go to C.
	s, e := must(c.NewStream()), must(event.New(c))
	ourStream, ourEvent := C.asStream(C.uintptr_t(s.Raw())), C.asEvent(C.uintptr_t(e.Raw()))

	gate := must(event.NewGate(s))
	expect(C.cudaEventRecord(ourEvent, ourStream), C.cudaSuccess)
	check(e.WaitAsync(borrowed))
	check(adopted.Record(borrowed))
	expect(C.cudaEventQuery(theirEvent), C.cudaErrorNotReady)
	gate.Open()
	check(adopted.Wait(context.Background()))
	expect(C.cudaEventQuery(ourEvent), C.cudaSuccess)

	for _, closer := range []interface{ Close() error }{adopted, borrowed, e, s} {
		check(closer.Close())
	}
	expect(C.cudaStreamDestroy(theirStream), C.cudaSuccess)
	check(c.Close())
	fmt.Println("handles passed both ways")
}

func expect(got, want C.cudaError_t) {
	if got != want {
		log.Panicf("the runtime gave %s, and should give %s", C.GoString(C.cudaGetErrorName(got)), C.GoString(C.cudaGetErrorName(want)))
	}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
