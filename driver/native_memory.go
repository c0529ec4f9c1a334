package driver

import (
	"sync/atomic"

	"github.com/cuevent/cuevent/internal/ccall"
	"github.com/cuevent/cuevent/internal/cuda"
)

func (n *native) bindMemory(api *API) {
	const need = current | relaxed
	alloc, toDevice, free := n.find(cuda.MemHostAlloc), n.find(cuda.MemHostGetDevicePointer), n.find(cuda.MemFreeHost)
	if alloc != 0 && toDevice != 0 && free != 0 {
		api.MemFreeHost = func(c RawContext, host uintptr) Result { return n.call(free, c, need, host, 0, 0, 0) }
		api.MemHostAlloc = func(c RawContext, count int) (HostWords, Result) {
			host, r := n.get(alloc, c, need, uintptr(8*count), cuda.MemHostAllocDeviceMap)
			if r != cuda.Success {
				return HostWords{}, r
			}
			device, r := n.get(toDevice, c, need, uintptr(host), 0)
			if r != cuda.Success {
				_ = n.call(free, c, need, uintptr(host), 0, 0, 0) // the first failure is the one to report
				return HostWords{}, r
			}
			return zeroedWords(uintptr(host), device, count), r
		}
	}
	if fn := n.find(cuda.MemAlloc); fn != 0 {
		api.MemAlloc = func(c RawContext, size int) (uint64, Result) { return n.get(fn, c, need, uintptr(size), 0) }
	}
	if fn := n.find(cuda.MemFree); fn != 0 {
		api.MemFree = func(c RawContext, address uint64) Result { return n.call(fn, c, need, uintptr(address), 0, 0, 0) }
	}
	if fn := n.find(cuda.MemsetD8Async); fn != 0 {
		api.MemsetD8Async = func(c RawContext, s RawStream, address uint64, value byte, size int) Result {
			return n.call(fn, c, need, uintptr(address), uintptr(value), uintptr(size), uintptr(s))
		}
	}
}

func zeroedWords(host uintptr, device uint64, count int) HostWords {
	words := ccall.Slice[atomic.Uint64](host, count)
	clear(words)
	return HostWords{
		Host: host, Device: device,
		Store: func(index int, value uint64) { words[index].Store(value) },
		Load: func(index int, into []uint64) {
			for i := range into {
				into[i] = words[index+i].Load()
			}
		},
	}
}
