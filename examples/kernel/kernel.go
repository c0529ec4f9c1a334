// Package kernel is the part of the examples that cuevent leaves to you: pinned
// memory and a kernel, through [driver.Driver.Symbol] and purego.
package kernel

import (
	_ "embed"
	"errors"
	"fmt"
	"runtime"
	"time"
	"unsafe"

	"github.com/cuevent/cuevent/driver"
)

//go:embed add.ptx
var ptx string

// A Kernel adds one to each word of a buffer, or copies one. Its methods may run
// concurrently, except for Close.
type Kernel struct {
	c                *driver.Context
	module, function uintptr

	// Nothing checks these signatures, so they must match cuda.h exactly.
	moduleLoadData    func(module *uintptr, image string) driver.Result
	moduleGetFunction func(function *uintptr, module uintptr, name string) driver.Result
	moduleUnload      func(module uintptr) driver.Result
	memHostAlloc      func(p **uint32, size uintptr, flags uint32) driver.Result
	memFreeHost       func(p *uint32) driver.Result
	launchKernel      func(function uintptr, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes uint32,
		s driver.RawStream, params, extra *unsafe.Pointer) driver.Result
}

// Load compiles the kernel for c, which must stay open until Close.
func Load(c *driver.Context) (*Kernel, error) {
	k, d := &Kernel{c: c}, c.Driver()
	err := errors.Join(
		bind(d, &k.moduleLoadData, "cuModuleLoadData"),
		bind(d, &k.moduleGetFunction, "cuModuleGetFunction"),
		bind(d, &k.moduleUnload, "cuModuleUnload"),
		bind(d, &k.memHostAlloc, "cuMemHostAlloc"),
		bind(d, &k.memFreeHost, "cuMemFreeHost"),
		bind(d, &k.launchKernel, "cuLaunchKernel"),
	)
	if err != nil {
		return nil, err
	}
	err = k.call("cuModuleLoadData", func() driver.Result { return k.moduleLoadData(&k.module, ptx) })
	if err != nil {
		return nil, err
	}
	err = k.call("cuModuleGetFunction", func() driver.Result {
		return k.moduleGetFunction(&k.function, k.module, "add_words")
	})
	if err != nil {
		return nil, errors.Join(err, k.Close())
	}
	return k, nil
}

// Alloc returns n words of pinned memory, which the caller must Free. The GPU
// sees them at the same address, which is not true of Go's own memory.
func (k *Kernel) Alloc(n int) ([]uint32, error) {
	const deviceMap = 2 // CU_MEMHOSTALLOC_DEVICEMAP
	var p *uint32
	err := k.call("cuMemHostAlloc", func() driver.Result { return k.memHostAlloc(&p, 4*uintptr(n), deviceMap) })
	if err != nil {
		return nil, err
	}
	return unsafe.Slice(p, n), nil
}

// Free releases words from Alloc, once the GPU has finished with them.
func (k *Kernel) Free(words []uint32) error {
	return k.call("cuMemFreeHost", func() driver.Result { return k.memFreeHost(unsafe.SliceData(words)) })
}

// Launch queues the kernel on s, and returns before it has run. The words must
// come from Alloc. The kernel idles for delay first, to stand for a longer one.
func (k *Kernel) Launch(s *driver.Stream, words []uint32, delay time.Duration) error {
	return k.add(s, words, words, 1, delay)
}

// Copy is like Launch, but has the kernel copy src to dst, which must be as long.
func (k *Kernel) Copy(s *driver.Stream, dst, src []uint32, delay time.Duration) error {
	if len(dst) != len(src) {
		return fmt.Errorf("cannot copy %d words to a buffer of %d", len(src), len(dst))
	}
	return k.add(s, dst, src, 0, delay)
}

// add queues the kernel, to set each word of dst to that of src plus addend.
func (k *Kernel) add(s *driver.Stream, dst, src []uint32, addend uint32, delay time.Duration) error {
	const block = 256
	// The driver takes a pointer to each parameter, of the size that the PTX declares.
	to, from, n, ns := unsafe.SliceData(dst), unsafe.SliceData(src), uint32(len(dst)), uint64(delay)
	params := []unsafe.Pointer{
		unsafe.Pointer(&to), unsafe.Pointer(&from), unsafe.Pointer(&n), unsafe.Pointer(&addend), unsafe.Pointer(&ns),
	}

	// C may only follow Go pointers that are pinned. It copies the values before it returns.
	var pinner runtime.Pinner
	defer pinner.Unpin()
	for _, p := range params {
		pinner.Pin(p)
	}
	return k.call("cuLaunchKernel", func() driver.Result {
		return k.launchKernel(k.function, (n+block-1)/block, 1, 1, block, 1, 1, 0, s.Raw(), &params[0], nil)
	})
}

// Close unloads the kernel, once its launches have ended.
func (k *Kernel) Close() error {
	return k.call("cuModuleUnload", func() driver.Result { return k.moduleUnload(k.module) })
}

// call runs f inside Do, because CUDA's current context belongs to a thread and
// goroutines move between threads.
func (k *Kernel) call(name string, f func() driver.Result) error {
	if err := k.c.Do(func() error { return f().Err() }); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
