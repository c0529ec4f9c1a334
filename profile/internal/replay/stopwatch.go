package replay

import (
	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/errs"
	"github.com/cuevent/cuevent/internal/stamp"
)

// A Stopwatch has the device write its clock to numbered words, in a graph too. It is for measuring, where
// each replay is read before the next, and so no ring is needed. One goroutine may use it at a time.
type Stopwatch struct {
	c      *core.ContextState // to which it has an OpenRef
	kernel uintptr
	words  *core.WordBlock
}

// NewStopwatch can stall until all work on the device has ended. The caller must be using the context.
func NewStopwatch(op string, c *core.ContextState, size int) (*Stopwatch, error) {
	ring := contextRing.Of(c)
	if err := ring.load(op); err != nil {
		return nil, err
	}
	words := core.NewWordBlock(c, size)
	if err := words.AllocateToRead(); err != nil {
		return nil, errs.Join(err, words.Close())
	}
	c.AddRef(core.OpenRef)
	return &Stopwatch{c, ring.nowKernel, words}, nil
}

// Mark queues a kernel that writes the time to a word.
func (w *Stopwatch) Mark(op string, s *core.Stream, word int) error {
	return s.Use(op, func(_, stream uintptr) error { return w.c.Conn.LaunchKernel(stream, w.kernel, w.words.Address(word)) })
}

// Read returns the times in the first n words.
func (w *Stopwatch) Read(n int) ([]stamp.Time, error) {
	words, times := make([]uint64, n), make([]stamp.Time, n)
	if mapped := w.words.Load(0, words); !mapped {
		return nil, w.c.Conn.Fault()
	}
	for i, word := range words {
		times[i] = stamp.Time(word)
	}
	return times, nil
}

// Close frees the words. The driver first waits for the device, so no mark is still to write one.
func (w *Stopwatch) Close(mode core.ReleaseMode) error {
	return w.c.DropRefAfter(core.OpenRef, mode, w.words.Close)
}
