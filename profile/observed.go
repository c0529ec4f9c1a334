package profile

import (
	"sync"
	"sync/atomic"
	"weak"
)

// Observe makes a Recorder an [Observer]: from now on it reports the losses and the spans in
// flight of p. [New] calls it for each Recorder among its sinks, and for each sink that embeds one.
// Behind any other sink, a Recorder finds p as the [Source] of its first record; pass this call on to have that sooner. It returns nil.
func (r *Recorder) Observe(p *Profiler) (flushed func()) {
	if r != nil && p.active() {
		r.observed.add(p)
	}
	return nil
}

// observeSource observes a profiler that has sent a record through another sink.
func (r *Recorder) observeSource(p *Profiler) {
	if r.observed.latest.Load() != p.lost {
		r.observed.add(p)
	}
	r.noteTracingOf(p)
}

// observedProfilers are the profilers that feed a Recorder. It does not keep them alive, but it keeps their counts
// of losses after they are gone. The zero value has none.
type observedProfilers struct {
	latest atomic.Pointer[lossCounts] // of the last profiler to be given to add

	mu        sync.Mutex
	losses    map[weak.Pointer[Profiler]]*lossCounts
	collected lossCounts // the sum for the profilers that the garbage collector has taken
}

// add starts to observe p, unless it has. It also forgets the profilers that have been collected, so that a program
// that makes one for each job does not fill the map.
func (o *observedProfilers) add(p *Profiler) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.latest.Store(p.lost)
	self := weak.Make(p)
	if o.losses[self] != nil {
		return
	}
	for key, lost := range o.losses {
		if key.Value() == nil {
			o.collected.add(lost)
			delete(o.losses, key)
		}
	}
	if o.losses == nil {
		o.losses = map[weak.Pointer[Profiler]]*lossCounts{}
	}
	o.losses[self] = p.lost
}

func (o *observedProfilers) alive() (profilers []*Profiler) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for key := range o.losses {
		if p := key.Value(); p != nil {
			profilers = append(profilers, p)
		}
	}
	return profilers
}

func (o *observedProfilers) addLossesTo(sum *lossCounts) {
	o.mu.Lock()
	defer o.mu.Unlock()
	sum.add(&o.collected)
	for _, lost := range o.losses {
		sum.add(lost)
	}
}
