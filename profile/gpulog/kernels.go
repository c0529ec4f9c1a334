package gpulog

import (
	"container/list"
	"slices"
	"time"

	"github.com/cuevent/cuevent/internal/logfile"
	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile"
)

const (
	// maxHeldBytes bounds the kernels that wait to learn whether their span was slow, and maxHeldOfSpan those of one span, which keeps its last.
	maxHeldBytes, maxHeldOfSpan = 32 << 20, 4096
	// maxRows bounds the sums that wait for the tick.
	maxRows = 1 << 14

	// A group that has had no kernel for staleAfter is probably of a span whose record has been lost, or has come already.
	staleAfter = time.Minute

	// These are about the sizes of a kernelGroup, and of a profile.Record or a slog.Attr without what it points to.
	groupBytes, recordBytes, attrBytes = 256, 320, 40

	// leastSlowKernel is how long a kernel must take to be slow by itself, which is asked if it has no span's record to go by.
	leastSlowKernel = time.Millisecond
)

// A kernelHold sums kernels by span, and keeps them until it is known whether that was slow or failed.
type kernelHold struct {
	out    *outbox
	groups map[groupKey]*kernelGroup
	byAge  list.List      // of the groups, by lastUsed
	last   *kernelGroup   // that a kernel has gone to, or nil; they come in runs
	summed []*kernelGroup // those that have had rows since the sums were last written
	spare  []*kernelGroup
	rows   int
	bytes  int
	slow   slowJudge
	isUsed bool // it has had a kernel
}

// A groupKey has the ID of a span, or else only a ParentName.
type groupKey struct {
	parent uint64
	name   string
}

// A kernelGroup has the kernels of one span, or all those of one ParentName that have no Parent.
type kernelGroup struct {
	key        groupKey
	parentName string
	source     profile.Source
	lastUsed   time.Time // as of the last tick
	element    *list.Element
	sums       logfile.SumTable
	isListed   bool // in summed

	held   []profile.Record // from oldest on and wrapping round, once it is full
	oldest int
	bytes  int
	// wanted is how many more kernels are written as they come, because the span is known to be slow or has failed.
	wanted   int
	wasShown bool
}

func (h *kernelHold) init(out *outbox) {
	*h = kernelHold{out: out, groups: map[groupKey]*kernelGroup{}}
}

// add takes a kernel, a copy or a fill.
func (h *kernelHold) add(source profile.Source, rec *profile.Record) {
	if rec.Err != nil || rec.State != profile.StateFinished { // it is not a run, so it is in no sum
		h.out.addRecord(source, rec)
		return
	}
	h.isUsed = true
	rec.Name, rec.ParentName = text.Shorten(rec.Name, text.MaxName), text.Shorten(rec.ParentName, text.MaxName)
	key := groupKey{parent: rec.Parent}
	if rec.Parent == 0 {
		key.name = rec.ParentName
	}
	g := h.groupOf(key)
	h.sum(g, source, rec)
	switch {
	case rec.Parent == 0:
		if h.slow.judge(rec, leastSlowKernel) {
			h.out.addSummedKernel(rec)
		}
	case g.wanted > 0:
		g.wanted--
		h.out.addSummedKernel(rec)
	default:
		h.hold(g, rec)
	}
	h.trim()
}

func (h *kernelHold) groupOf(key groupKey) *kernelGroup {
	if h.last != nil && h.last.key == key {
		return h.last
	}
	g := h.groups[key]
	if g == nil {
		if n := len(h.spare); n > 0 {
			g, h.spare = h.spare[n-1], h.spare[:n-1]
		} else {
			g = new(kernelGroup)
		}
		g.key, g.lastUsed, g.element, g.bytes = key, time.Now(), h.byAge.PushBack(g), groupBytes+len(key.name)
		h.groups[key], h.bytes = g, h.bytes+g.bytes
	}
	h.last = g
	return g
}

func (h *kernelHold) sum(g *kernelGroup, source profile.Source, rec *profile.Record) {
	if g.parentName != rec.ParentName || g.source.Profiler() != source.Profiler() { // a line has one of each
		h.writeSumsOf(g)
		g.parentName, g.source = rec.ParentName, source
	}
	d := max(rec.Duration, 0)
	if isNew := g.sums.Add(&profile.KernelStats{Name: rec.Name, Kind: rec.Kind, Device: rec.Device, Count: 1, Total: d, Max: d}); isNew {
		h.rows++
	}
	if !g.isListed {
		g.isListed, h.summed = true, append(h.summed, g)
	}
}

func (h *kernelHold) hold(g *kernelGroup, rec *profile.Record) {
	bytes := sizeOf(rec)
	if len(g.held) < maxHeldOfSpan {
		g.held = append(g.held, *rec)
	} else {
		bytes -= sizeOf(&g.held[g.oldest])
		g.held[g.oldest], g.oldest = *rec, (g.oldest+1)%maxHeldOfSpan
	}
	g.bytes, h.bytes = g.bytes+bytes, h.bytes+bytes
}

func sizeOf(rec *profile.Record) int {
	return recordBytes + len(rec.Name) + text.AttrBytes(rec.Attrs, attrBytes, maxHeldBytes)
}

// trim keeps h within its limits.
func (h *kernelHold) trim() {
	if h.rows >= maxRows || len(h.summed) >= maxRows {
		h.writeSums()
	}
	for h.bytes > maxHeldBytes {
		h.remove(h.byAge.Front().Value.(*kernelGroup))
	}
}

// endSpan writes what comes before the record of a span: its sums, and its kernels too if it was slow or failed.
func (h *kernelHold) endSpan(rec *profile.Record) {
	key := groupKey{parent: rec.ID}
	if rec.ID == 0 || !h.isUsed && rec.Err == nil {
		return
	}
	g := h.groups[key]
	if g == nil && rec.Traced { // it has none
		return
	}
	isShown := rec.Err != nil || h.slow.judge(rec, 0)
	switch {
	case isShown && !rec.Traced: // its kernels may be still to come
		g = h.groupOf(key)
		h.show(g)
		h.writeSumsOf(g)
		h.trim()
	case isShown:
		h.show(g)
		h.remove(g)
	case g != nil:
		h.remove(g)
	}
}

// notePending writes the kernels of a span that is slow already, since it may never get a record.
func (h *kernelHold) notePending(rec *profile.Record) {
	if rec.Kind != profile.KindSpan || rec.Duration == 0 {
		return
	}
	if g := h.groups[groupKey{parent: rec.ID}]; g != nil && !g.wasShown && h.slow.judgeSoFar(rec) {
		h.show(g)
	}
}

// show writes the kernels that g holds. The first time, it has those to come written too, up to as many as it could hold.
func (h *kernelHold) show(g *kernelGroup) {
	for i := range g.held {
		h.out.addSummedKernel(&g.held[(g.oldest+i)%len(g.held)])
	}
	if !g.wasShown {
		g.wasShown, g.wanted = true, maxHeldOfSpan-len(g.held)
	}
	h.bytes -= g.bytes - groupBytes
	g.held, g.oldest, g.bytes = nil, 0, groupBytes
}

func (h *kernelHold) remove(g *kernelGroup) {
	const mostSpare, mostKept = 64, 256
	h.writeSumsOf(g)
	h.byAge.Remove(g.element)
	delete(h.groups, g.key)
	h.bytes, h.last = h.bytes-g.bytes, nil
	held := g.held
	*g = kernelGroup{sums: g.sums, isListed: g.isListed}
	if len(h.spare) < mostSpare && cap(held) <= mostKept {
		clear(held)
		g.held, h.spare = held[:0], append(h.spare, g)
	}
}

func (h *kernelHold) writeSumsOf(g *kernelGroup) {
	if len(g.sums.Rows) > 0 {
		h.out.addSums(g.source, logfile.Sums{Parent: g.key.parent, ParentName: g.parentName, Kernels: g.sums.Rows})
		h.rows -= len(g.sums.Rows)
		g.sums.Reset()
	}
}

// writeSums writes all the sums so far, so that a crash does not take those of a long span.
func (h *kernelHold) writeSums() {
	now := time.Now()
	for _, g := range h.summed {
		h.writeSumsOf(g)
		g.isListed, g.source = false, profile.Source{} // which would keep its profiler alive
		if g.element != nil {                          // or else it has been removed
			g.lastUsed = now
			h.byAge.MoveToBack(g.element)
		}
	}
	h.summed = slices.Delete(h.summed, 0, len(h.summed))
	for e := h.byAge.Front(); e != nil && now.Sub(e.Value.(*kernelGroup).lastUsed) > staleAfter; e = h.byAge.Front() {
		h.remove(e.Value.(*kernelGroup))
	}
}
