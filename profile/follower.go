package profile

import (
	"cmp"
	"slices"
	"time"

	"github.com/cuevent/cuevent/profile/internal/export"
	"github.com/cuevent/cuevent/profile/internal/gputime"
)

// Package gpulog follows profilers through package export, which keeps that out of the public API.
func init() {
	export.NewFollower = func(sink any, wake func()) any { return &follower{sink: sink.(Sink), wake: wake} }
	export.Freeze = func(record any) { record.(*Record).freeze() }
}

// A follower implements export.Follower.
type follower struct {
	sink     Sink
	wake     func()
	observed observedProfilers

	gpus  []export.GPU
	found []spanInFlight // is empty, and kept for the next survey
}

// A followedBy is one of a profiler's followers.
type followedBy struct {
	*follower
	route export.Route
}

func (p *Profiler) currentFollowers() []followedBy {
	if all := p.followers.Load(); all != nil {
		return *all
	}
	return nil
}

// routeFrom returns the route from p to f's sink, or the most guarded one if f does not follow p yet.
func (f *follower) routeFrom(p *Profiler) (route export.Route, follows bool) {
	for _, by := range p.currentFollowers() {
		if by.follower == f {
			return by.route, true
		}
	}
	return export.Unannounced, false
}

func (f *follower) Follow(profiler any, observed bool) (route export.Route, isNew bool) {
	p := profiler.(*Profiler)
	if !p.active() {
		return export.Direct, false
	}
	if route, follows := f.routeFrom(p); follows {
		return route, false
	}
	f.observed.add(p)
	p.mu.Lock()
	defer p.mu.Unlock()
	route, follows := f.routeFrom(p)
	if follows {
		return route, false
	}
	if slices.ContainsFunc(p.queues, func(q *sinkQueue) bool { return q.sink == f.sink }) {
		route = export.Direct
	} else if observed {
		route = export.Announced
	}
	all := append(slices.Clip(p.currentFollowers()), followedBy{f, route})
	p.followers.Store(&all)
	return route, true
}

func (f *follower) Losses() Losses {
	var all lossCounts
	f.observed.addLossesTo(&all)
	return all.read()
}

func (f *follower) Survey(s export.Survey[Record]) (busy bool) {
	for _, p := range f.observed.alive() {
		// A span goes from being in flight to being held back, so this order misses none.
		route, _ := f.routeFrom(p)
		inFlight := f.surveySpans(p, route, s)
		busy = p.surveyTracer(route, s) || inFlight || busy
	}
	if !busy {
		f.found = nil
	}
	return busy
}

// surveySpans is like InFlight, but costs nothing for each span that is young, and has those that have finished and are still unread.
func (f *follower) surveySpans(p *Profiler, route export.Route, s export.Survey[Record]) (busy bool) {
	old, found := s.Now.Add(-s.Age), f.found
	if busy = !p.replays.Idle(); busy {
		p.replays.Read()
		found = append(found, p.replaysInFlight()...)
	}
	p.mu.Lock()
	spans := p.open.advance(new(openCursor), old)
	busy = busy || p.open.length > 0
	p.mu.Unlock()
	if slices.ContainsFunc(spans, (*spanState).awaitsDelivery) {
		p.reader.Read() // which is cheaper than asking about each
	}
	survey := gputime.Survey{}
	for _, sp := range spans {
		if rec, open := sp.inspect(survey); open && !sp.hasResult.Load() {
			found = append(found, sp.inFlightAs(rec))
		}
	}
	for span := range withDurations(found, s.Now) {
		since := cmp.Or(span.Queued, span.Start)
		if span.State == StateFinished {
			since = span.Start.Add(span.Duration)
		}
		if !since.After(old) {
			s.Found(&span.Record, route)
		}
	}
	clear(found)
	f.found = found[:0]
	return busy
}

// surveyTracer finds the records that are held back for their kernels, and the kernels that streams are stuck in.
func (p *Profiler) surveyTracer(route export.Route, s export.Survey[Record]) (busy bool) {
	t := p.tracing()
	if t == nil {
		return false
	}
	held, busy := t.Held(s.Now.Add(-s.Age))
	var rec Record
	for _, span := range held {
		if !s.KnownFinished(span.ID) {
			_, rec = span.Owner.(*tracedSpan).held.span.result()
			s.Found(&rec, route)
		}
	}
	// What the tracer knows of these can be a round old.
	const round = 50 * time.Millisecond
	for _, rec = range p.unfinishedKernels() {
		if busy = true; rec.Duration >= s.Age-round {
			s.Found(&rec, route)
		}
	}
	return busy
}
