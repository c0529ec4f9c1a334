//go:build !linux

package sleep

import "time"

// Other systems use Go's timers for every sleep.
type exact struct{}

const hasExact = false

func (*exact) sleep(time.Duration, bool, <-chan struct{}) {}
func (*exact) wake()                                      {}
