package profile

import "time"

// A recorderClock gives a Recorder's times as durations that are never negative. They go by the monotonic clock where
// records have one, so that setting the wall clock does not age them. The zero value is ready for use.
type recorderClock struct {
	epoch   time.Time     // set at the first use
	latest  time.Duration // the present, when it was last asked for
	stopped bool          // the records are from a log, so the present is the latest of them
}

// clockRange is how far from its epoch a recorderClock reaches: about 73 years each way.
const clockRange time.Duration = 1 << 61

// at returns t on the clock, or the present if t is zero. A time that is still to come moves a stopped clock on, and on any other is
// taken as the present, so that one wrong record cannot make all the rest old.
func (c *recorderClock) at(t time.Time) time.Duration {
	if t.IsZero() {
		return c.now()
	}
	at := c.sinceEpoch(t)
	switch {
	case at <= c.latest:
	case c.stopped:
		c.latest = at
	default:
		at = min(at, c.now())
	}
	return at
}

func (c *recorderClock) now() time.Duration {
	if !c.stopped {
		c.latest = max(c.latest, c.sinceEpoch(time.Now()))
	}
	return c.latest
}

func (c *recorderClock) sinceEpoch(t time.Time) time.Duration {
	if c.epoch.IsZero() {
		c.epoch = time.Now()
	}
	return min(max(t.Sub(c.epoch), -clockRange), clockRange) + clockRange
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
