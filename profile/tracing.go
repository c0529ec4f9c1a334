package profile

import (
	"context"
	"time"

	"github.com/cuevent/cuevent/internal/activity"
	"github.com/cuevent/cuevent/internal/errs"
	"github.com/cuevent/cuevent/profile/internal/export"
	"github.com/cuevent/cuevent/profile/internal/gputime"
	"github.com/cuevent/cuevent/profile/internal/kerneltrace"
)

// Package gpukernels starts tracing through package export, which keeps that out of the public API.
func init() {
	export.NewTracer = func(profiler any, c kerneltrace.Config) (*kerneltrace.Tracer, error) {
		return profiler.(*Profiler).newTracer(c)
	}
}

// newTracer makes a tracer p's own. The caller must start it.
func (p *Profiler) newTracer(c kerneltrace.Config) (*kerneltrace.Tracer, error) {
	const op = "gpukernels.Trace"
	if !p.active() {
		return nil, errs.Unusable(op, "profiler", false)
	}
	p.noteGPUsOf(op, c.Driver)
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.closed:
		return nil, errs.Unusable(op, "profiler", true)
	case p.tracing() != nil:
		return nil, activity.ErrOpen
	}
	t := kerneltrace.New(c, kernelListener{p})
	p.tracer.Store(t)
	return t, nil
}

// tracing returns p's tracer, or nil unless it has one that has not stopped. p may be nil.
func (p *Profiler) tracing() *kerneltrace.Tracer {
	if p != nil {
		if t := p.tracer.Load(); t != nil && !t.Stopped() {
			return t
		}
	}
	return nil
}

// flushKernels queues the kernels that have ended for the sinks, and the records that are held back. It reports false if ctx ends first.
func (p *Profiler) flushKernels(ctx context.Context) bool {
	t := p.tracer.Load()
	return t == nil || t.Flush(ctx.Done())
}

// stopTracing is a step of Close. If the tracer is stalled, it is left to stop by itself.
func (p *Profiler) stopTracing() {
	if t := p.tracer.Swap(nil); t != nil {
		ctx, cancel := context.WithTimeout(context.Background(), kerneltrace.ClosePatience)
		defer cancel()
		_ = t.Stop(ctx.Done()) // it has logged any error, and the function from gpukernels.Trace returns that
	}
}

// A kernelListener is a Profiler as its kerneltrace.Tracer sees it. It keeps these methods out of the public API.
type kernelListener struct{ p *Profiler }

func (l kernelListener) NewIDs(n int) uint64       { return lastRecordID.Add(uint64(n)) - uint64(n) + 1 }
func (l kernelListener) Ran(k kerneltrace.Kernels) { l.p.sendKernels(k) }
func (l kernelListener) WakeSinks()                { l.p.wakeSinks() }
func (l kernelListener) Resumed(at time.Time)      { l.p.tracedSince.Store(&at) }
func (l kernelListener) Stuck()                    { l.p.startWatchdogs() }
func (l kernelListener) CountLost(n uint64)        { l.p.lose(lostKernels, n) }

func (l kernelListener) Abandoned(u kerneltrace.Unfinished) { l.p.logAbandoned(&u) }

func (l kernelListener) ReadSpans() (running []*kerneltrace.Span) {
	l.p.reader.Read()
	l.p.replays.Read()
	for _, run := range l.p.replays.InFlight() {
		if run.Progress == gputime.Running && run.Err == nil {
			rec := &run.Owner.(*capturedSpan).template
			where, reading := placeOf(rec, run)
			running = append(running, kerneltrace.RunningReplay(run.ID, parentName(rec.Name, rec.OverMaxNames), where, reading))
		}
	}
	return running
}

func (l kernelListener) Faulted(err error, suspects []kerneltrace.Suspects) {
	l.p.reportSuspectKernels(err, suspects)
}
