package web

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// outboxBytes is the most that a handler holds for clients that are still
	// reading. A larger response is sent when it is the only one.
	outboxBytes = 64 << 20
	// readingGrace is how long a client may take over a response before it can
	// be cut off to make room for another.
	readingGrace = 5 * time.Second
)

var errOutboxFull = errors.New("stalled clients hold all the memory for responses, " +
	"and cannot be cut off because the ResponseWriter has no SetWriteDeadline or Unwrap method")

// An outbox accounts for the responses that are being sent.
type outbox struct {
	mu      sync.Mutex // guards sending, and keeps a writer from being used after its handler returns
	sending []*response
}

// A response is a body that a client has yet to finish reading.
type response struct {
	w     http.ResponseWriter
	bytes int
	since time.Time
	gone  chan struct{} // closed when it leaves the outbox
}

// admit waits until there is room for a response of so many bytes, and cuts off
// the clients that have been reading longest to make it. The caller must remove
// the response before its handler returns. Calls must not overlap.
func (o *outbox) admit(ctx context.Context, w http.ResponseWriter, bytes int) (*response, error) {
	r := &response{w: w, bytes: bytes, gone: make(chan struct{})}
	for {
		oldest := o.add(r)
		if oldest == nil {
			return r, nil
		}
		if err := o.evict(ctx, oldest); err != nil {
			return nil, err
		}
	}
}

// add adds r if it fits, and otherwise returns the oldest response.
func (o *outbox) add(r *response) (oldest *response) {
	o.mu.Lock()
	defer o.mu.Unlock()
	total := r.bytes
	for _, other := range o.sending {
		total += other.bytes
	}
	if total > outboxBytes && len(o.sending) > 0 {
		return o.sending[0]
	}
	r.since = time.Now()
	o.sending = append(o.sending, r)
	return nil
}

// evict returns once r has left, which it is made to when its grace is over.
func (o *outbox) evict(ctx context.Context, r *response) error {
	grace := time.NewTimer(time.Until(r.since.Add(readingGrace)))
	defer grace.Stop()
	for {
		select {
		case <-r.gone:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-grace.C:
			if !o.cutOff(r) {
				return errOutboxFull
			}
		}
	}
}

// cutOff makes r's write fail, and reports whether its writer allows that.
func (o *outbox) cutOff(r *response) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !slices.Contains(o.sending, r) {
		return true
	}
	err := http.NewResponseController(r.w).SetWriteDeadline(time.Unix(1, 0))
	return !errors.Is(err, http.ErrNotSupported) // any other error is of a closed connection
}

func (o *outbox) remove(r *response) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sending = slices.DeleteFunc(o.sending, func(other *response) bool { return other == r })
	close(r.gone)
}
