package core

import (
	"log/slog"
	"sync/atomic"
)

// A queueUse notices when more of a context's streams have spans than it has hardware queues. A timed event
// holds its queue until the work before it has ended, so streams that share a queue then run one after another.
type queueUse struct {
	count   int32        // of hardware queues
	streams atomic.Int32 // that have ended spans with no result
	shared  atomic.Bool  // there have been more streams than queues
	warned  atomic.Bool
}

func (u *queueUse) addStream() {
	if u.streams.Add(1) > u.count {
		u.shared.Store(true)
	}
}

func (u *queueUse) removeStream() { u.streams.Add(-1) }

// WarnOfSharedQueues logs once, when [StreamState.AddSpan] has found too many streams. It runs the user's log
// handler, so the caller must hold no lock or turn.
func (c *ContextState) WarnOfSharedQueues() {
	if u := &c.queues; u.shared.Load() && !u.warned.Load() && !u.warned.Swap(true) {
		slog.Warn("cuevent: more streams have spans in flight than there are hardware queues, which can make them run one after another",
			"device", c.Device, "queues", u.count,
			"remedy", "set "+envHardwareQueues+" (at most 32) before CUDA starts, or have spans on fewer streams at once, as with profile.Sample")
	}
}
