// Package stress tries to break cuevent: with random programs checked against a
// model, with a failure injected into each driver call in turn, and with a soak.
//
// The soak runs for a second. Raise that with -soak, as in -soak 1h.
package stress
