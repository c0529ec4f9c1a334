package profile

import "time"

// A sample is what statistics need of one span. It is worked out once, for the totals and for the recent ones.
type sample struct {
	failed, onGPU, traced, queued, ranBeforeEnd bool
	duration, queue, hostDelay, busy            time.Duration
}

func sampleOf(rec *Record) sample {
	s := sample{failed: rec.Err != nil, onGPU: rec.Device >= 0, traced: rec.Traced, duration: rec.Duration, hostDelay: rec.HostDelay(), busy: rec.Busy}
	s.ranBeforeEnd = s.onGPU && !s.traced && ranBeforeEnd(rec, s.hostDelay)
	if s.queued = s.onGPU && !rec.Queued.IsZero() && !rec.Start.IsZero(); s.queued {
		s.queue = rec.Start.Sub(rec.Queued)
	}
	return s
}

// A series accumulates one Stats.
type series struct {
	seriesCounts
	duration, queue, hostDelay histogram
}

// A packedSeries is a series that takes less room, and that nothing changes.
type packedSeries struct {
	seriesCounts
	duration, queue, hostDelay packedHistogram
}

type seriesCounts struct {
	failed       uint64
	busy         durationSum // of the spans that were traced
	noKernel     uint64      // counts those of them that had none
	ranBeforeEnd uint64      // counts GPU spans, until one is traced
}

func (s *series) add(span *sample) {
	if span.failed {
		s.failed++
		return
	}
	s.duration.add(span.duration)
	switch {
	case span.traced:
		s.addBusy(span.busy)
		s.hostDelay.add(span.hostDelay)
	case span.onGPU && s.busy.count == 0:
		s.hostDelay.add(span.hostDelay)
		if span.ranBeforeEnd {
			s.ranBeforeEnd++
		}
	}
	if span.queued {
		s.queue.add(span.queue)
	}
}

// addBusy counts a span as traced. The first one discards the host delays so far, which are much looser bounds.
func (s *series) addBusy(busy time.Duration) {
	if s.busy.count == 0 {
		s.hostDelay.reset()
	}
	s.busy.add(busy)
	if busy <= 0 {
		s.noKernel++
	}
}

func (s *series) reset() {
	s.seriesCounts = seriesCounts{}
	s.duration.reset()
	s.queue.reset()
	s.hostDelay.reset()
}

func (s *series) pack() packedSeries {
	return packedSeries{s.seriesCounts, s.duration.pack(), s.queue.pack(), s.hostDelay.pack()}
}

// addPacked leaves s as if it had been given the spans of p too.
func (s *series) addPacked(p *packedSeries) {
	if p.busy.count > 0 && s.busy.count == 0 {
		s.hostDelay.reset()
	}
	if p.busy.count > 0 || s.busy.count == 0 {
		s.hostDelay.addPacked(&p.hostDelay)
	}
	s.duration.addPacked(&p.duration)
	s.queue.addPacked(&p.queue)
	s.busy.addSum(p.busy)
	s.failed, s.noKernel, s.ranBeforeEnd = s.failed+p.failed, s.noKernel+p.noKernel, s.ranBeforeEnd+p.ranBeforeEnd
}

// endLatency is about the longest that an idle stream takes to reach the mark that End has just queued.
const endLatency = 10 * time.Microsecond

// ranBeforeEnd reports whether a GPU span shows next to no work after its End: a twentieth of it at most, or of a short
// span the time that its last mark takes, if that is no more than half. delay is its host delay.
func ranBeforeEnd(rec *Record, delay time.Duration) bool {
	if rec.Ended.IsZero() || rec.Ended.Before(rec.Start.Add(-rec.Uncertainty)) {
		return false
	}
	return rec.Duration-delay <= max(rec.Duration/20, min(endLatency, delay))
}

// workHidden is told whether any kernel has belonged to no span. It asks for no least count of spans, since a single call
// that waits for the GPU is no more the host's fault than a hundred are.
func (s *series) workHidden(strays bool) bool {
	nearlyAll := func(some, all uint64) bool { return some > 0 && some >= all-all/10 }
	if s.busy.count > 0 {
		return strays && nearlyAll(s.noKernel, s.busy.count)
	}
	return nearlyAll(s.ranBeforeEnd, s.duration.count)
}

func (s *series) stats(key seriesKey, strays bool) Stats {
	d := &s.duration
	return Stats{
		Name: key.name, Device: key.device, Host: key.device < 0, Count: d.count, Failed: s.failed,
		Total: d.total(), Mean: d.mean(), P50: d.percentile(50), P95: d.percentile(95), P99: d.percentile(99), Max: d.most,
		Traced: s.busy.count, Busy: s.busy.total(),
		Queued: s.queue.count, QueueMean: s.queue.mean(), QueueP99: s.queue.percentile(99),
		HostDelayMean: s.hostDelay.mean(), HostDelayP99: s.hostDelay.percentile(99), WorkHidden: s.workHidden(strays),
	}
}
