// Package pool recycles CUDA events.
//
// Creating and destroying an event takes a lock that the whole process shares, and
// stalls while any goroutine is blocked on a full stream. A [Pool] avoids both:
//
//	p, err := pool.New(c, pool.Prefill(64))
//	defer p.Close()
//
//	e, err := p.Acquire()
//	defer e.Close() // gives it back
//
// An acquired event acts like a new one. Nothing of its last holder shows, and the
// last holder's wrapper stays closed. It comes back whether it was recorded or
// not, and closed or dropped, except that an event whose Raw handle was taken, or
// that another library's graph uses, must be closed. One that a driver.Graph uses comes
// back when that has gone too. An event may outlive its pool.
//
// Fences and profiler spans recycle their own events and need no Pool.
package pool
