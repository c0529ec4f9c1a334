package replay

import (
	"time"

	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/profile/internal/gputime"
)

// A Launch is a launch of a driver.Graph, to which the runs of its replay are tied.
type Launch struct {
	core.Launch
	Owner     LaunchOwner // nil unless a profiler made it
	at        time.Time   // just before the launch
	unsampled bool
}

// A LaunchOwner is the profiler's side of a Launch. It is what the profiler gives to core.Graph.Launch. No method may stall.
type LaunchOwner interface {
	// Queued returns a time just before the launch.
	Queued() time.Time
	// Sampled says whether the replay is to give results.
	Sampled() bool
	// Timing returns what is known of the span around the launch. It is Unknown if there is none, or if that has failed.
	Timing() (gputime.Progress, gputime.Reading)
}

// addLaunch notes a launch that is about to be made. The calls must come in the order of the launches.
func (g *graph) addLaunch(made core.Launch) {
	l := &Launch{Launch: made}
	if owner, ok := made.Owner.(LaunchOwner); ok {
		l.Owner, l.at, l.unsampled = owner, owner.Queued(), !owner.Sampled()
	} else {
		l.at, l.unsampled = time.Now(), !g.tracker.listener.Sample()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.launches.add(l)
}

// withdrawLaunch undoes the last addLaunch, whose launch has failed.
func (g *graph) withdrawLaunch() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.launches.withdraw(g.own.Launches() + 1)
}

// compare says whether a stamp came before the launch's span on the device, -1, or after it, +1.
// It gives 0 if the clocks allow it to be inside.
func (l *Launch) compare(s timedStamp) int {
	at, uncertainty := s.place(time.Time{})
	progress, span := gputime.Unknown, gputime.Reading{}
	if l.Owner != nil {
		progress, span = l.Owner.Timing()
	}
	if progress == gputime.Unknown { // all that is known is that it began after it was queued
		progress, span = gputime.Running, gputime.Reading{Start: l.at}
	}
	uncertainty += span.Uncertainty
	switch {
	case progress == gputime.Queued, span.Start.Sub(at) > uncertainty:
		return -1
	case progress == gputime.Finished && at.Sub(span.Start) > span.Duration+uncertainty:
		return +1
	}
	return 0
}

// A launchQueue has the launches of a graph whose replays have yet to be seen, oldest first.
//
// Replays run in the order of their launches, so the n'th launch has the n'th replay. That ends once another
// library has the graph's handle, since its launches have no number. From then on a launch has the first
// replay that is not too early by its number, and that lies within its span.
type launchQueue struct{ waiting []*Launch }

func (q *launchQueue) add(l *Launch) {
	if len(q.waiting) == RingSize { // far more than a device can have pending
		q.dropOldest()
	}
	q.waiting = append(q.waiting, l)
}

func (q *launchQueue) dropOldest() { q.waiting[0], q.waiting = nil, q.waiting[1:] }

func (q *launchQueue) withdraw(number uint32) {
	if last := len(q.waiting) - 1; last >= 0 && q.waiting[last].Number == number {
		q.waiting[last], q.waiting = nil, q.waiting[:last]
	}
}

// take removes and returns the launch of the replay whose first stamp is s, or returns nil. It also
// drops the earlier launches, whose replays were lost.
func (q *launchQueue) take(s timedStamp) *Launch {
	for len(q.waiting) > 0 {
		l := q.waiting[0]
		order := int(int32(s.replay - l.Number))
		if l.Shared && order >= 0 {
			order = l.compare(s)
		}
		if order < 0 {
			break
		}
		q.dropOldest()
		if order == 0 {
			return l
		}
	}
	return nil
}
