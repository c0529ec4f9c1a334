package profile

import "time"

// A recorderClock gives a Recorder's times as durations that are never negative. They go by the monotonic clock where
// records have one, so that setting the wall clock does not age them. The zero value is ready for use.
type recorderClock struct {
	epoch   time.Time     // set at the first use
	latest  time.Duration // that at has given
	stopped bool          // the records are from a log, so the present is the latest of them
}

// clockRange is how far from its epoch a recorderClock reaches: about 73 years each way.
const clockRange time.Duration = 1 << 61

// at returns t on the clock, or if t is zero the present.
func (c *recorderClock) at(t time.Time) time.Duration {
	if t.IsZero() {
		return c.now()
	}
	if c.epoch.IsZero() {
		c.epoch = time.Now()
	}
	at := min(max(t.Sub(c.epoch), -clockRange), clockRange) + clockRange
	c.latest = max(c.latest, at)
	return at
}

func (c *recorderClock) now() time.Duration {
	if !c.stopped {
		c.at(time.Now())
	}
	return c.latest
}

// time returns the present, for an output to show.
func (c *recorderClock) time() time.Time {
	if c.stopped && !c.epoch.IsZero() {
		return c.epoch.Round(0).Add(c.latest - clockRange)
	}
	return time.Now()
}

// endOf returns when rec ended. A failed one does not say when it failed, and may have hung for long before that. So
// if it is fresh from a profiler it ended now, and otherwise at the latest moment that it tells of.
func (c *recorderClock) endOf(rec *Record, fresh bool) time.Duration {
	switch {
	case rec.Err != nil && fresh:
		return c.now()
	case rec.Err != nil, rec.Start.IsZero():
		return c.at(later(rec.Start, rec.Ended))
	}
	return c.at(endOf(rec))
}
