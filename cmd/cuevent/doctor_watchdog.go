package main

import (
	"errors"
	"fmt"
	"time"
)

// defaultTimeout is as long as a report within 30 s allows, since a cold start can be slow.
const defaultTimeout = 25 * time.Second

var errHung = errors.New("no answer")

// A watchdog limits each step of an examination, since a call into the driver cannot be cancelled.
type watchdog struct {
	limit time.Duration
	after func(time.Duration) <-chan time.Time
}

// watch gives errHung if step takes too long, and leaves it running.
func watch[T any](w watchdog, step func() (T, error)) (result T, err error) {
	type outcome struct {
		result T
		err    error
	}
	done := make(chan outcome, 1)
	go func() {
		result, err := step()
		done <- outcome{result, err}
	}()
	select {
	case o := <-done:
		return o.result, o.err
	case <-w.after(w.limit):
		return result, fmt.Errorf("%w after %v", errHung, w.limit)
	}
}
