package core

import "github.com/cuevent/cuevent/internal/cuda"

// A CacheFlusher empties a device's L2 cache by writing twice its size.
type CacheFlusher struct {
	c       *ContextState
	address uint64
	size    int
}

// NewCacheFlusher allocates the memory to write.
func (s *Stream) NewCacheFlusher(op string) (*CacheFlusher, error) {
	c, err := s.EnterUncaptured(op)
	if err != nil {
		return nil, err
	}
	defer s.Exit()
	size, err := c.Calls.DeviceGetAttribute(c.Device, cuda.DeviceAttributeL2CacheSize)
	if err != nil {
		return nil, err
	}
	size = max(2*size, 1)
	address, err := c.Calls.MemAlloc(size)
	if err != nil {
		return nil, err
	}
	c.AddUser()
	return &CacheFlusher{c, address, size}, nil
}

// Flush queues the write on s.
func (b *CacheFlusher) Flush(op string, s *Stream) error {
	return s.Use(op, func(_, stream uintptr) error { return b.c.Calls.MemsetD8Async(stream, b.address, 0, b.size) })
}

// Close frees the memory, in the background unless wait is set. The driver first
// waits for the device to be idle.
func (b *CacheFlusher) Close(wait bool) error {
	mode := Later
	if wait {
		mode = NowAndWait
	}
	return b.c.Dispose(mode, func(mode ReleaseMode) error {
		return Join(b.c.Calls.MemFree(b.address), b.c.RemoveUser(mode))
	})
}
