package web

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// maxHeldBytes is the most that a handler holds for clients that are still
	// reading. A larger body is held when it is the only one.
	maxHeldBytes = 64 << 20
	// readingGrace is how long a client may take over a body before it can be dropped to make room.
	readingGrace = 5 * time.Second
)

var errDropped = errors.New("web: the response was dropped to make room for another")

// A body is a response that has been built. It is copied to the client a piece at a time, so a
// stalled write holds only that piece, and dropping the body frees the rest at once.
type body struct {
	size   int
	unread atomic.Pointer[bytes.Reader] // nil once dropped

	grace    context.Context // done after readingGrace, or once dropped
	endGrace context.CancelFunc
}

func newBody(content []byte) *body {
	b := &body{size: len(content)}
	b.unread.Store(bytes.NewReader(content))
	b.grace, b.endGrace = context.WithTimeout(context.Background(), readingGrace)
	return b
}

func (b *body) Read(p []byte) (int, error) {
	if unread := b.unread.Load(); unread != nil {
		return unread.Read(p)
	}
	return 0, errDropped
}

// drop frees b's content. It may be called again, and during a Read.
func (b *body) drop() {
	b.unread.Store(nil)
	b.endGrace()
}

func (b *body) dropped() bool { return b.unread.Load() == nil }

// makeRoom drops the oldest of the bodies being sent, each when its grace is over, until size more
// bytes fit. The caller must hold h.building.
func (h *handler) makeRoom(ctx context.Context, size int) error {
	for {
		h.sending = slices.DeleteFunc(h.sending, (*body).dropped)
		total := size
		for _, b := range h.sending {
			total += b.size
		}
		if total <= maxHeldBytes || len(h.sending) == 0 {
			return nil
		}
		select {
		case <-h.sending[0].grace.Done():
			h.sending[0].drop()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
