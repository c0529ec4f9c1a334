package conn

import (
	"runtime/debug"

	"github.com/cuevent/cuevent/driver/api"
	"github.com/cuevent/cuevent/internal/cuda"
)

// HostWords is api.HostWords, made safe to use after a reset has unmapped the memory.
type HostWords struct {
	conn  *Conn
	words api.HostWords
}

// MemHostAlloc allocates n zeroed words of host memory that the device can read and write.
func (c *Conn) MemHostAlloc(n int) (HostWords, error) {
	words, err := get(c, cuda.MemHostAlloc, func() (api.HostWords, api.Result) { return c.table.MemHostAlloc(c.context, n) })
	return HostWords{c, words}, err
}

// Address returns the address by which the device knows a word.
func (w HostWords) Address(index int) uint64 { return w.words.Device + 8*uint64(index) }

// Store sets a word, unless the memory is gone.
func (w HostWords) Store(index int, value uint64) {
	w.whileMapped(func() { w.words.Store(index, value) })
}

// Readable reports whether Load may be called. A user's table need not provide it.
func (w HostWords) Readable() bool { return w.words.Load != nil }

// Load copies the words from index on, and reports false if the memory is gone.
func (w HostWords) Load(index int, into []uint64) bool {
	return w.whileMapped(func() { w.words.Load(index, into) })
}

// whileMapped runs access, unless a reset has unmapped the words. A reset may come straight after
// the check, so it also recovers from the memory fault that would follow.
func (w HostWords) whileMapped(access func()) (mapped bool) {
	_ = w.conn.CheckReset()
	if w.conn.WasReset() {
		return false
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		cause := recover()
		if _, unmapped := cause.(interface{ Addr() uintptr }); cause != nil && !unmapped {
			panic(cause)
		}
	}()
	access()
	return true
}

// Free frees the words. The driver first waits for all the work on the device.
func (w HostWords) Free() error {
	c := w.conn
	return c.destroy(cuda.MemFreeHost, func() api.Result { return c.table.MemFreeHost(c.context, w.words.Host) })
}

// MemAlloc allocates device memory.
func (c *Conn) MemAlloc(size int) (address uint64, err error) {
	return get(c, cuda.MemAlloc, func() (uint64, api.Result) { return c.table.MemAlloc(c.context, size) })
}

// MemFree frees device memory. The driver first waits for all the work on the device.
func (c *Conn) MemFree(address uint64) error {
	return c.destroy(cuda.MemFree, func() api.Result { return c.table.MemFree(c.context, address) })
}

// MemsetD8Async queues a fill of device memory on s.
func (c *Conn) MemsetD8Async(s uintptr, address uint64, value byte, size int) error {
	return c.call(cuda.MemsetD8Async, func() api.Result { return c.table.MemsetD8Async(c.context, api.RawStream(s), address, value, size) })
}
