// Package core implements contexts, streams, events, fences, gates and pools on
// top of a table of driver calls.
//
// The public types are defined as the types here, as in "type Stream core.Stream",
// and their methods convert the pointer and call these. So packages can share the
// poller and the free list without exporting a way in to either. The contracts
// are documented on the public methods.
//
// No lock is held across a driver call that can stall. Such a call is made on a
// user's goroutine in a method that may block, or on the context's reaper, or for
// a dropped handle on the collector.
package core
