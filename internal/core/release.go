package core

import (
	"errors"
	"log/slog"

	"github.com/cuevent/cuevent/internal/worker"
)

// A ReleaseMode says how much the code that lets go of a handle may block.
type ReleaseMode int

const (
	// NowAndWait is for a user's Close. It makes the driver calls, and waits for those
	// that the reaper has still to make in a context that is ending.
	NowAndWait ReleaseMode = iota
	// Now is for the reaper and the collector. It makes the driver calls.
	Now
	// Later is for any other call, and the poller. It leaves the driver calls to the
	// reaper, which logs any failure, so it never stalls and gives no error.
	Later
)

// Dispose runs f, which can stall, at once or on the reaper.
func (c *ContextState) Dispose(mode ReleaseMode, f func(ReleaseMode) error) error {
	if mode != Later {
		return f(mode)
	}
	c.Reaper.Push(func() { c.LogFailure(f(Now)) })
	return nil
}

// collector releases what was dropped, since a cleanup of the runtime must not stall.
// It has at most a job for each live handle.
var collector worker.Queue[worker.Func]

// Collect has the collector run release, for something in c that was dropped.
func (c *ContextState) Collect(release func(ReleaseMode) error) {
	collector.Push(func() { c.LogFailure(release(Now)) })
}

// LogFailure reports an error that has no caller to go to. After a fault every
// release fails in the same way, so that is reported once.
func (c *ContextState) LogFailure(err error) {
	if err != nil && (!errors.Is(err, ErrDeviceFault) || !c.faultLogged.Swap(true)) {
		slog.Error("cuevent: releasing a handle failed", "error", err.Error())
	}
}
