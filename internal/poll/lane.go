package poll

import "time"

// A lane holds the watches of one stream, or one that has no place. It exists only while it has some.
type lane struct {
	stream  uint64
	watches minHeap[uint64, *Watch] // by position
	index   int32                   // in the schedule

	active   time.Duration // when a watch last arrived or finished
	began    time.Duration // when the first watch came first
	pending  time.Duration // when that was last seen unfinished
	reached  uint64        // a position that is known to have been, or 0
	lazy     bool
	backstop bool // its next visit is only in case its bell does not ring
}

func (p *Poller) insert(w *Watch, place Place, now time.Duration) {
	if w.lane = p.lanes[place.Stream]; w.lane == nil {
		w.lane = &lane{stream: place.Stream, lazy: w.Lazy}
		p.schedule.push(w.lane, never, &w.lane.index)
		if place.Stream != 0 {
			if p.lanes == nil {
				p.lanes = map[uint64]*lane{}
			}
			p.lanes[place.Stream] = w.lane
		}
		if p.Bells != nil && len(p.schedule) >= p.Bells.Queues() {
			p.thronged = p.epoch.Add(now)
		}
	}
	if w.lane.watches.push(w, place.Position, &w.index); w.index == 0 {
		w.lane.began, w.lane.pending = now-p.histories[place.Stream].takeSpun(), now
	}
	if !w.Lazy {
		p.parked.Add(1)
	}
}

func (p *Poller) remove(w *Watch) {
	l := w.lane
	if l == nil {
		return
	}
	w.lane = nil
	if !w.Lazy {
		p.parked.Add(-1)
	}
	l.watches.remove(w.index)
	if len(l.watches) == 0 {
		p.schedule.remove(l.index)
		delete(p.lanes, l.stream)
	}
}

// visitSoon is for a lane that can count on its bell no longer.
func (p *Poller) visitSoon(l *lane) {
	l.active, l.backstop = time.Since(p.epoch), false
	p.schedule.setKey(l.index, l.active)
}

// visit polls from the front of a lane until a watch is unfinished, and reports whether
// any has finished.
func (p *Poller) visit(l *lane) bool {
	finished, start := 0, time.Since(p.epoch)
	if p.settingBehind(l) {
		p.schedule.setKey(l.index, start+shortestStep)
		return false
	}
	for len(l.watches) > 0 && finished < longestVisit {
		first := l.watches[0]
		if marker, ok := first.item.Source.(Marker); ok && first.key <= l.reached {
			marker.Pass()
		}
		// A watch that has left the lane, or belongs in another, says nothing about the next.
		if p.poll(first.item) {
			if finished++; finished == 1 {
				end := estimateEnd(l.pending, start)
				p.learn(l.stream, max(end-l.began, 0))
				l.began = end
			}
			if p.overtake(Place{l.stream, first.key}); finished == burst && len(l.watches) > burst {
				p.lookAhead(l)
			}
		} else if w := first.item; w.lane == l && w.Source.Place().Stream == l.stream {
			break
		} else if w.lane == l {
			p.add(w)
		}
	}
	if len(l.watches) > 0 {
		due := time.Since(p.epoch)
		if l.pending = start; finished > 0 {
			l.active = due
		}
		if finished < longestVisit {
			due = p.nextDue(l, due)
		}
		p.schedule.setKey(l.index, due)
	}
	return finished > 0
}

// lookAhead polls a late watch. If that has been reached too, the markers before it need no query.
func (p *Poller) lookAhead(l *lane) {
	late := l.watches[len(l.watches)-1]
	if marker, ok := late.item.Source.(Marker); ok && late.key > l.reached && p.poll(late.item) && marker.Reached() {
		l.reached = max(l.reached, late.key)
	}
}
