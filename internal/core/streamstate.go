package core

import (
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/life"
	"github.com/cuevent/cuevent/internal/poll"
	"github.com/cuevent/cuevent/internal/text"
)

// A StreamState is what all the wrappers of one raw stream have in common: above all,
// the order of what has been recorded on it, which is the order in which that will end.
// It outlives them for as long as it has pending fences or spans.
type StreamState struct {
	// Turn is held to record a fence or a span, so that behind a stall one goroutine is in the
	// driver and the rest are parked. Its numbers are the positions in the stream.
	Turn life.Turn

	c          *ContextState
	id         uint64          // never 0, and never used again
	name       string          // as the user gave it
	label      string          // the name, or something to show in its place
	firstOwner streamOwnership // its first wrapper's, kept here to save an allocation
	wrappers   int             // guarded by c.streamsMu

	reached    atomic.Uint64 // the position of a span that has run
	hasReserve atomic.Bool   // one of its fences has an event from the reserve

	mu        sync.Mutex    // guards the fields below; never held across a driver call
	request   *fenceRequest // the one that has yet to begin its record
	fences    backlog[*Fence]
	listed    bool // in c.fences.streams
	spans     backlog[Span]
	spanCount int32       // added and not yet removed
	reader    *spanReader // watched while spanCount is not 0
}

var lastStreamID atomic.Uint64

// addStreamWrapper returns the ownership for one more wrapper of a raw stream. A stream that
// has just been created inherits nothing from an earlier one at its address.
func (c *ContextState) addStreamWrapper(raw uintptr, role Role, name string) (o *streamOwnership) {
	c.streamsMu.Lock()
	defer c.streamsMu.Unlock()
	switch s := c.streams[raw]; {
	case cuda.IsDefaultStream(raw):
		o = &streamOwnership{state: &c.defaultStream}
		c.usesDefault.Store(true)
	case s != nil && role != Created:
		o = &streamOwnership{state: s}
	default:
		s = &StreamState{c: c, id: lastStreamID.Add(1), name: name, label: text.Shorten(name, text.MaxName)}
		if name == "" {
			s.label = string(strconv.AppendUint(append(make([]byte, 0, 32), "stream 0x"...), uint64(raw), 16))
		} else if c.Witness != nil {
			c.Witness.NameStream(raw, s.label)
		}
		c.streams[raw], s.firstOwner.state, o = s, s, &s.firstOwner
	}
	o.c, o.handle, o.role = c, handle{"stream", raw}, role
	o.state.wrappers++
	return o
}

// removeWrapper undoes addStreamWrapper, before the stream is destroyed and its handle reused.
func (s *StreamState) removeWrapper(raw uintptr, destroying bool) {
	s.c.streamsMu.Lock()
	defer s.c.streamsMu.Unlock()
	if s.wrappers--; (s.wrappers == 0 || destroying) && s.c.streams[raw] == s {
		delete(s.c.streams, raw)
	}
}

// At returns the place that has a number from s.Turn.
func (s *StreamState) At(n uint64) poll.Place { return poll.Place{Stream: s.id, Position: n} }

// addFence is called in the turn in which f was recorded.
func (s *StreamState) addFence(f *Fence) {
	s.mu.Lock()
	s.fences.add(f)
	listed := s.listed
	s.listed = true
	s.mu.Unlock()
	if !listed {
		s.c.fences.mu.Lock()
		s.c.fences.streams.add(s)
		s.c.fences.mu.Unlock()
	}
}

// Finished is for c.fences.streams, which must drop s if it reports true: s has no pending
// fence, and its next one will list it again.
func (s *StreamState) Finished() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listed = len(s.fences.fromOldest()) > 0
	return !s.listed
}

// settleFences polls the oldest fences until one is pending or limit have an outcome, which
// gives their events back. It returns their number, and whether it stopped at a pending one.
func (s *StreamState) settleFences(limit int) (settled int, pending bool) {
	for ; settled < limit; settled++ {
		if f := s.oldestFence(); f == nil || !f.Poll() {
			return settled, f != nil
		}
	}
	return settled, false
}

func (s *StreamState) oldestFence() *Fence {
	s.mu.Lock()
	defer s.mu.Unlock()
	if fences := s.fences.fromOldest(); len(fences) > 0 {
		return fences[0]
	}
	return nil
}

// A backlog lists unfinished things, oldest first. Finishing one costs nothing here: it is
// passed over from then on, and dropped when the list next needs room. So the list holds
// at most about four times as many as were ever unfinished at once.
type backlog[T interface{ Finished() bool }] struct {
	entries []T
	first   int // those before it are known to have finished
}

func (b *backlog[T]) add(entry T) {
	if len(b.entries) == cap(b.entries) {
		b.prune()
		b.entries = slices.Grow(b.entries, len(b.entries))
	}
	b.entries = append(b.entries, entry)
}

// fromOldest returns the entries from the oldest unfinished one on, until b next changes.
func (b *backlog[T]) fromOldest() []T {
	for b.first < len(b.entries) && b.entries[b.first].Finished() {
		b.first++
	}
	return b.entries[b.first:]
}

// prune drops the finished entries and returns the others, until b next changes.
func (b *backlog[T]) prune() []T {
	b.entries, b.first = slices.DeleteFunc(slices.Delete(b.entries, 0, b.first), T.Finished), 0
	return b.entries
}
