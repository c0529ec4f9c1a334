package gpuotel

import (
	"container/list"
	"context"
	"slices"
	"time"

	"github.com/cuevent/cuevent/profile"
)

// A parent that is in flight is started early once it has been waited for during earlyAfter, and whenever the held
// records have grown by earlyAfterSize. Its own record is the better source, since only that has its context.
// Any other relative is given up after maxWait, or to keep the held records within maxHeldSize.
const (
	earlyAfter     = 5 * time.Second
	earlyAfterSize = 8 << 20
	maxWait        = 10 * time.Second
	maxHeldSize    = 80 << 20 // which has room for the largest replay
	tickInterval   = time.Second
)

// A wait has the records that are held until one ID has a span.
type wait struct {
	id                uint64
	since             time.Time
	children, linking []*node
	element           *list.Element // in tree.oldestFirst

	firstQueued time.Time      // of the first record to wait, for tree.rankOf
	source      profile.Source // of the same
}

// waitFor holds n for id, and returns the wait that the caller must add it to.
func (t *tree) waitFor(id uint64, n *node) *wait {
	w := t.waits[id]
	if w == nil {
		w = &wait{id: id, since: time.Now(), firstQueued: n.rec.Queued, source: profile.SourceOf(n.ctx)}
		t.waits[id], w.element = w, t.oldestFirst.PushBack(w)
	}
	n.awaited++
	t.keepTicking()
	return w
}

func (t *tree) keepTicking() {
	if !t.ticking && len(t.waits) > 0 {
		t.ticking = true
		time.AfterFunc(tickInterval, t.tick)
	}
}

// tick applies the limits of time.
func (t *tree) tick() {
	defer t.out.run()
	t.mu.Lock()
	defer t.mu.Unlock()
	l := lookout{tree: t}
	for _, w := range t.waitsOlderThan(earlyAfter) {
		if time.Since(w.since) < maxWait {
			l.startParent(w, false)
		} else {
			l.giveUp(w)
		}
	}
	t.ticking = false
	t.keepTicking()
}

// keepWithinSize applies the limits of size.
func (t *tree) keepWithinSize() {
	l := lookout{tree: t}
	if t.heldSize > t.lookedAtSize+earlyAfterSize {
		for _, w := range t.waitsOlderThan(0) {
			l.startParent(w, false)
		}
		t.lookedAtSize = t.heldSize
	}
	if t.heldSize > maxHeldSize {
		// Going well below the limit spreads the cost of the look over many records.
		for t.heldSize > maxHeldSize-earlyAfterSize {
			l.giveUp(t.oldestFirst.Front().Value.(*wait))
		}
	}
}

// flush gives the pacer every held record, since the program may be about to exit. The exception is one whose
// relative may be on its way, having ended on another goroutine while the profiler was being flushed.
func (t *tree) flush() {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := lookout{tree: t}
	for _, w := range t.waitsOlderThan(0) {
		top := t.firstMissing(w)
		l.startParent(top, false)
		if t.waits[w.id] != w {
			continue
		}
		// Children that still wait for a running parent are waiting for an ancestor of that.
		if _, running := l.findRunning(top.id); running && len(top.children) == 0 || !top.source.MoreToCome() {
			l.giveUp(w)
		}
	}
}

// firstMissing returns w, unless its record has come and is held for its own parent. Then it returns the wait for the
// first ancestor that has not come.
func (t *tree) firstMissing(w *wait) *wait {
	for range len(t.parentOf) { // hand-made records can be their own ancestors
		parent, hasCome := t.parentOf[w.id]
		if !hasCome {
			break
		}
		w = t.waits[parent]
	}
	return w
}

func (t *tree) waitsOlderThan(age time.Duration) (waits []*wait) {
	now := time.Now()
	for e := t.oldestFirst.Front(); e != nil && now.Sub(e.Value.(*wait).since) >= age; e = e.Next() {
		waits = append(waits, e.Value.(*wait))
	}
	return waits
}

// A lookout ends waits before their records have come. It asks the profilers what they have in flight at most once, and
// lasts only while the tree is locked.
type lookout struct {
	*tree
	running map[uint64]profile.Record // nil until it has asked
}

// giveUp ends w: with the span that it waits for, if that can still be had, and otherwise without.
func (l *lookout) giveUp(w *wait) {
	for l.waits[w.id] == w {
		top := l.firstMissing(w)
		l.startParent(top, true)
		l.endWait(top.id, relative{})
	}
}

// startParent lets w's children go on, if their parent is running. With orOrphan it does so even if that parent's own
// parent cannot be found.
func (l *lookout) startParent(w *wait, orOrphan bool) {
	if l.waits[w.id] != w || len(w.children) == 0 {
		return
	}
	parent, running := l.findRunning(w.id)
	if !running {
		return
	}
	var inside []*node
	w.children = slices.DeleteFunc(w.children, func(n *node) bool {
		if hasSpanInside(n.ctx, &parent) {
			inside = append(inside, n)
			return true
		}
		return false
	})
	for _, n := range inside {
		n.rec.Parent = 0 // the application's span is the nearer parent
		l.start(n, relative{})
		l.release(n)
	}
	if len(w.children) > 0 {
		l.startEarly(w.children[0].ctx, parent, orOrphan)
	} else if len(w.linking) == 0 {
		l.endWait(w.id, relative{})
	}
}

// startEarly starts the span of a record that is running, and first those of its running ancestors. InFlight does
// not give its context, so ctx is a descendant's, which as a rule was derived from that.
func (l *lookout) startEarly(ctx context.Context, rec profile.Record, orOrphan bool) {
	if above, running := l.findRunning(rec.Parent); running && hasSpanInside(ctx, &above) {
		rec.Parent = 0
	} else if running {
		l.startEarly(ctx, above, orOrphan)
	} else if heldFor, hasCome := l.parentOf[rec.Parent]; hasCome && orOrphan {
		l.giveUp(l.waits[heldFor])
	}
	parent, found := l.find(rec.Parent)
	if !found && rec.Parent != 0 && !orOrphan {
		return
	}
	n := &node{ctx: ctx, rec: rec}
	ctx, n.orphan = n.contextUnder(parent)
	if n.startSpan(ctx, l.tracer); n.span == nil {
		return
	}
	r := n.asRelative(n.span.SpanContext())
	r.open = n
	l.early[rec.ID] = r
	l.endWait(rec.ID, r)
}

// hasSpanInside reports whether ctx has a span of the application's that is known to have started after rec.
func hasSpanInside(ctx context.Context, rec *profile.Record) bool {
	start, known := startOfSpanIn(ctx)
	return known && start.After(rec.Queued)
}

// findRunning returns the record with this ID, if it is running, and has neither come nor been started.
// A queued one has no start time.
func (l *lookout) findRunning(id uint64) (rec profile.Record, running bool) {
	_, hasCome := l.parentOf[id]
	if _, found := l.find(id); found || hasCome || id == 0 {
		return profile.Record{}, false
	}
	if l.running == nil {
		l.look()
	}
	rec, running = l.running[id]
	return rec, running
}

func (l *lookout) look() {
	l.running = map[uint64]profile.Record{}
	for _, rec := range l.inFlight() {
		if rec.State == profile.StateRunning && rec.Err == nil {
			l.running[rec.ID] = rec
		}
	}
	// The record of an early span that is no longer running comes soon, or was lost on its way and has been counted.
	// So the span goes to a table that forgets it in time.
	for id, r := range l.early {
		if _, running := l.running[id]; !running {
			delete(l.early, id)
			l.others.put(id, r)
		}
	}
}
