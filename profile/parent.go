package profile

import (
	"context"
	"sync/atomic"

	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/profile/internal/replay"
)

// NewContext returns a context in which s is the parent. A span that any profiler starts with it has the ID of s as its
// [Record.Parent], and is kept by [Sample] if and only if s was. It may be on any stream or on the host, and may begin or
// end after s has ended. A span from [Span.Next] has the parent of the one before it.
//
// If s was refused by [MaxInFlight], its children get the parent that it would have had. If s is nil, or its profiler is nil or
// closed, NewContext returns ctx.
//
// In each replay, a span in a graph is a child of its parent's record, if that was captured in the same graph. Otherwise it is a
// child of the span of [Profiler.Launch], if there is one: the span that was open during the capture has nothing to do with later replays.
func NewContext(ctx context.Context, s *Span) context.Context {
	if ctx == nil {
		ctx = context.Background() //nolint:contextcheck // there is none to inherit from
	}
	var l *lineage
	switch {
	case s == nil:
	case s.state != nil:
		l = s.state.lineage()
	case s.refusal != nil:
		l = s.refusal.lineage
	}
	if l == nil {
		return ctx
	}
	return context.WithValue(ctx, lineageKey{}, l)
}

type lineageKey struct{}

// A lineage is what a span hands down to its children. It leads to no span's state, since that has a context, which may
// hold a child's Span. The garbage collector could then never find that the child was dropped.
type lineage struct {
	id       uint64       // the children's Parent
	sampling sampling     // of the children
	captured *replay.Span // the nearest span of the line that is in a graph, or nil
	up       *lineage     // or nil
	depth    int          // how many are above it

	// gpus has the gpuBit of each GPU on which the span has a descendant, or a span that it is linked with.
	gpus atomic.Uint64
}

// deepestLineage bounds what is kept alive by a loop that makes each span a child of the one before.
const deepestLineage = 64

// A sampling says whether spans are kept.
type sampling int8

const (
	sampleEach sampling = iota // nothing has decided for them
	keepAll
	dropAll
)

var (
	noLineage        = new(lineage) // is never marked with a GPU
	unsampledLineage = &lineage{sampling: dropAll}
)

// lineageOf returns the lineage of the parent in ctx, or noLineage. ctx may be nil.
func lineageOf(ctx context.Context) *lineage {
	if ctx != nil {
		if l, found := ctx.Value(lineageKey{}).(*lineage); found {
			return l
		}
	}
	return noLineage
}

// below returns the lineage of a child of l that has no record, so that its own children take its place.
func (l *lineage) below() *lineage {
	child := &lineage{id: l.id, sampling: l.sampling, captured: l.captured}
	if l != noLineage && l != unsampledLineage && l.depth < deepestLineage {
		child.up, child.depth = l, l.depth+1
	}
	return child
}

// lineage returns what sp hands down, and makes that if it has not been needed before. Its Start must have returned.
func (sp *spanState) lineage() *lineage {
	if l := sp.childLineage.Load(); l != nil {
		return l
	}
	l := sp.parent.below()
	if sp.captured != nil {
		l.captured = sp.captured.marks
	} else {
		l.id, l.sampling = sp.id, keepAll
	}
	sp.childLineage.CompareAndSwap(nil, l)
	return sp.childLineage.Load()
}

// gpuBit returns the bit of a context's GPU, which is its own unless the process has had over 64.
func gpuBit(c *core.ContextState) uint64 { return 1 << (c.GPUNumber % 64) }

// noteWorkOn says that the span of l, and so each of its ancestors, has work on c's GPU.
func (l *lineage) noteWorkOn(c *core.ContextState) {
	for bit := gpuBit(c); l != nil && l != noLineage && l.gpus.Load()&bit == 0; l = l.up {
		l.gpus.Or(bit)
	}
}

// noteLinkedWith follows a link in either direction. A host span has work wherever the other span is.
func (sp *spanState) noteLinkedWith(other *spanState) {
	if !sp.onDevice && other.gpu != nil {
		sp.lineage().noteWorkOn(other.gpu)
	}
}

// mayHaveWorkOn is for a host span. It is false only if the span is known to have work on other GPUs and none on c's. A span
// with no known work of its own goes by its nearest ancestor that has some.
func (sp *spanState) mayHaveWorkOn(c *core.ContextState) bool {
	l := sp.childLineage.Load()
	if l == nil {
		l = sp.parent
	}
	for ; l != nil; l = l.up {
		if gpus := l.gpus.Load(); gpus != 0 {
			return gpus&gpuBit(c) != 0
		}
	}
	return true
}
