package bench

import (
	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/cuda"
)

// A cacheFlusher empties a device's L2 cache by writing twice its size.
type cacheFlusher struct {
	c       *core.ContextState
	address uint64
	size    int
}

// newCacheFlusher allocates the memory to write. The caller must keep c open during the call.
func newCacheFlusher(c *core.ContextState) (*cacheFlusher, error) {
	size, err := c.Conn.DeviceGetAttribute(c.Device.Ordinal, cuda.DeviceAttributeL2CacheSize)
	if err != nil {
		return nil, err
	}
	size = max(2*size, 1)
	address, err := c.Conn.MemAlloc(size)
	if err != nil {
		return nil, err
	}
	c.AddRef(core.OpenRef)
	return &cacheFlusher{c, address, size}, nil
}

// flush queues the write on s.
func (f *cacheFlusher) flush(op string, s *core.Stream) error {
	return s.Use(op, func(_, stream uintptr) error { return f.c.Conn.MemsetD8Async(stream, f.address, 0, f.size) })
}

// close frees the memory. The driver first waits for the device to be idle.
func (f *cacheFlusher) close(mode core.ReleaseMode) error {
	return f.c.DropRefAfter(core.OpenRef, mode, func() error { return f.c.Conn.MemFree(f.address) })
}
