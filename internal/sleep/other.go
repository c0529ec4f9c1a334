//go:build !linux

package sleep

import "time"

// Other systems use Go's timers for every sleep.
type (
	short struct{}
	long  struct{}
)

func (*short) sleep(time.Duration, <-chan struct{})     {}
func (*short) wake()                                    {}
func (*long) sleep(time.Duration, <-chan struct{}) bool { return false }
func (*long) wake()                                     {}
func (*long) close()                                    {}
