package core

import "github.com/cuevent/cuevent/internal/cuda"

// A Scrubber empties a device's L2 cache by writing twice its size.
type Scrubber struct {
	c       *shared
	address uint64
	size    int
}

// NewScrubber allocates the memory to write.
func (s *Stream) NewScrubber(op string) (*Scrubber, error) {
	c, err := s.enterLive(op)
	if err != nil {
		return nil, err
	}
	defer s.exit()
	size, err := c.calls.Attribute(c.device.Ordinal, cuda.DeviceAttributeL2CacheSize)
	if err != nil {
		return nil, err
	}
	size = max(2*size, 1)
	address, err := c.calls.MemAlloc(c.raw, size)
	if err != nil {
		return nil, err
	}
	c.retain()
	return &Scrubber{c, address, size}, nil
}

// Scrub queues the write on s.
func (b *Scrubber) Scrub(op string, s *Stream) error {
	return s.Use(op, func(c, stream uintptr) error { return b.c.calls.MemClear(c, stream, b.address, b.size) })
}

// Close frees the memory, in the background unless wait is set. The driver first
// waits for the device to be idle.
func (b *Scrubber) Close(wait bool) error {
	at := inCall
	if wait {
		at = inClose
	}
	return b.c.dispose(at, func(at site) error {
		return join(b.c.calls.MemFree(b.c.raw, b.address), b.c.release(at))
	})
}
