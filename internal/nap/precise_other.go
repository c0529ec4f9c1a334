//go:build !linux

package nap

import "time"

// Other systems use Go's timers for every sleep.
const hasPrecise = false

type precise struct{}

func (*precise) sleep(time.Duration, <-chan struct{}) {}
func (*precise) wake()                                {}
