package core

import (
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/cuevent/cuevent/internal/cuda"
)

// maxGates is the most gates that may be closed at once in a context.
const maxGates = 4096

// A Gate holds a stream until it is opened.
type Gate struct {
	latch   *gateWord
	cleanup runtime.Cleanup
}

// A gateWord is a word of host memory and the value that a stream waits for it to
// reach. Values only grow, so a word can serve the next gate as soon as this one
// is open, even if the stream has yet to come to it.
type gateWord struct {
	c      *ContextState
	index  int
	value  uint64
	opened atomic.Bool
}

// gateWords is a context's block of words.
type gateWords struct {
	setup sync.Mutex // guards words until it is set; Open does not need it
	words cuda.HostWords

	mu     sync.Mutex // guards the fields below
	values []uint64   // of each word that has been used
	unused []int      // indexes into values
}

// NewGate queues a wait on s.
func (s *Stream) NewGate(op string) (*Gate, error) {
	c, err := s.EnterUncaptured(op)
	if err != nil {
		return nil, err
	}
	defer s.Exit()
	l, err := c.latches.take(op, c)
	if err != nil {
		return nil, err
	}
	g := &Gate{latch: l}
	// No driver call may follow this one. It could stall behind the gate, which
	// nobody can open until it has been returned.
	err = c.Calls.StreamWaitValue64(s.claim.raw, c.latches.words.Device+8*uint64(l.index), l.value)
	if err != nil {
		g.Open()
		return nil, err
	}
	g.cleanup = runtime.AddCleanup(g, (*gateWord).openDropped, l)
	return g, nil
}

// Open releases the stream.
func (g *Gate) Open() {
	if g != nil && g.latch != nil && g.latch.open() {
		g.cleanup.Stop()
		_ = g.latch.c.release(Later) // the reaper logs any failure
	}
}

// openDropped opens at once, since the collector may be stalled behind this gate.
func (l *gateWord) openDropped() {
	if l.open() {
		collector.Push(func() {
			slog.Warn("cuevent: opened a gate that was dropped without Open", "device", l.c.device)
			l.c.logFailure(l.c.release(Now))
		})
	}
}

// open reports whether this is the first call.
func (l *gateWord) open() bool {
	if l.opened.Swap(true) {
		return false
	}
	all := &l.c.latches
	all.words.Store(l.index, l.value)
	all.mu.Lock()
	defer all.mu.Unlock()
	all.unused = append(all.unused, l.index)
	return true
}

// take returns a closed latch, which is a user of c.
func (all *gateWords) take(op string, c *ContextState) (*gateWord, error) {
	if err := all.allocate(c); err != nil {
		return nil, err
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	index := len(all.values)
	switch last := len(all.unused) - 1; {
	case last >= 0:
		index, all.unused = all.unused[last], all.unused[:last]
	case index == maxGates:
		return nil, Fail(op, fmt.Sprintf("%d gates are closed in this context, which is the limit", maxGates))
	default:
		all.values = append(all.values, 0)
	}
	all.values[index]++
	c.retain()
	return &gateWord{c: c, index: index, value: all.values[index]}, nil
}

func (all *gateWords) allocate(c *ContextState) error {
	all.setup.Lock()
	defer all.setup.Unlock()
	if all.words.Store != nil {
		return nil
	}
	words, err := c.Calls.MemHostAlloc(maxGates)
	if err == nil {
		all.words = words
	}
	return err
}

// free may be called before a stream has passed an open gate, since the driver
// first waits for the device.
func (all *gateWords) free(c *ContextState) error {
	if all.words.Store == nil {
		return nil
	}
	return c.Calls.MemFreeHost(all.words.Host)
}
