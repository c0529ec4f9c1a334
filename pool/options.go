package pool

import "github.com/cuevent/cuevent/event"

const defaultMaxIdle = 1024

// An Option changes what [New] makes.
type Option func(*config)

type config struct {
	flags   event.Flags
	prefill int
	maxIdle *int
}

// Flags sets the flags of the pool's events. By default they have timing.
// [event.Interprocess] is refused, since another process could still be using a
// recycled event.
func Flags(f event.Flags) Option { return func(c *config) { c.flags = f } }

// Prefill makes New create n events, so that Acquire need not. It must not exceed
// a MaxIdle that is given.
func Prefill(n int) Option { return func(c *config) { c.prefill = n } }

// MaxIdle sets how many idle events are kept; any more are destroyed as they come
// back. The default is 1,024, or the prefill if that is larger. There is no limit
// on the events in use.
func MaxIdle(n int) Option { return func(c *config) { c.maxIdle = &n } }
