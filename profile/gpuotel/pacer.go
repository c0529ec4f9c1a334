package gpuotel

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile"
)

const (
	// window is how many spans are ended between two flushes of the provider. It is under half of the default batcher's
	// queue, which leaves the rest to the application, and just under two of its batches.
	window = 1000
	// blindPause stands in for the flush of a provider that has none.
	blindPause = 20 * time.Millisecond
	// patience is how long a collector may take nothing before a profiler's Flush stops waiting for it. It is the SDK's
	// default timeout for an export.
	patience = 30 * time.Second
)

// A rank says how soon a span is exported, and how late it is left out, when the collector is behind.
type rank int

const (
	hostRank rank = iota
	gpuRank
	replayRank
	ranks
)

// maxBacklog is, for each rank, the bytes of the whole backlog from which its spans are left out.
var maxBacklog = [ranks]int{hostRank: 128 << 20, gpuRank: 112 << 20, replayRank: 96 << 20}

// A completeSpan lacks only its End.
type completeSpan struct {
	trace.Span
	end  time.Time
	rank rank
	size int
}

// A pacer ends spans no faster than the collector takes them.
//
// The SDK's batcher drops what does not fit in its queue, the application's spans included, and does not say how full
// that is. But its ForceFlush returns when the queue has been exported. So the pacer calls that after each window of
// spans, and meanwhile keeps a backlog. It does so on a goroutine of its own, because a Handle that waited for the
// collector would hold up the metrics, and would leave requests behind replays in the profiler's queue.
type pacer struct {
	provider trace.TracerProvider

	leftOut     atomic.Uint64 // spans that never went to the provider, and that no profiler has counted
	unconfirmed atomic.Uint64 // spans that went to it before a flush that failed

	mu           sync.Mutex // guards the fields below; never held across a call of the provider
	backlog      [ranks][]completeSpan
	size         int
	added, ended [ranks]uint64
	unflushed    int           // spans since the last flush
	running      bool          // some goroutine is working through the backlog
	stuckSince   time.Time     // since when it has been flushing without success, or zero
	progress     chan struct{} // closed at the next change, or nil if nobody waits for one
}

func (p *pacer) hasRoom(r rank) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.size < maxBacklog[r]
}

// countLeftOut counts a record that gets no span: in the losses of its profiler, if ctx leads to that.
func (p *pacer) countLeftOut(ctx context.Context) {
	if source := profile.SourceOf(ctx); source.Profiler() != nil {
		source.CountUndelivered()
	} else {
		p.leftOut.Add(1)
	}
}

// add puts span in the backlog. A call of run must follow.
func (p *pacer) add(span completeSpan) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.backlog[span.rank] = append(p.backlog[span.rank], span)
	p.added[span.rank]++
	p.size += span.size
}

// run ends the spans that fit in the window, and leaves any others to a goroutine. It does not wait for a flush.
func (p *pacer) run() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.running {
		p.running = true
		p.endBacklog()
	}
}

// endBacklog is run for the goroutine that has set p.running. p.mu is held, except while a span is ended.
func (p *pacer) endBacklog() {
	defer p.signal()
	for r := hostRank; r < ranks; {
		if len(p.backlog[r]) == 0 {
			p.backlog[r] = nil // so that the array of a burst is freed
			r++
			continue
		}
		span := p.backlog[r][0]
		if p.unflushed == window {
			if p.stuckSince.IsZero() {
				p.stuckSince = time.Now()
			}
			go p.flushAndGoOn(span)
			return
		}
		p.backlog[r][0], p.backlog[r] = completeSpan{}, p.backlog[r][1:]
		p.mu.Unlock()
		if ok := guarded(func() { span.End(trace.WithTimestamp(span.end)) }); !ok {
			p.countLeftOut(context.Background())
		}
		p.mu.Lock()
		p.size, p.unflushed = p.size-span.size, p.unflushed+1
		p.ended[r]++
		r = hostRank
	}
	p.running, p.stuckSince = false, time.Time{}
}

func (p *pacer) flushAndGoOn(next trace.Span) {
	var err error
	guarded(func() { err = p.flushProvider(next) })
	if err != nil {
		p.unconfirmed.Add(window)
		otel.Handle(fmt.Errorf("gpuotel: export spans: %w", err)) // as the batcher would have, had the export been its own
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.unflushed = 0; err == nil {
		p.stuckSince = time.Time{}
	}
	p.endBacklog()
}

// flushProvider tries span's own provider first. That is the SDK's, even if the sink has the global one or a wrapper.
func (p *pacer) flushProvider(span trace.Span) error {
	for _, provider := range []trace.TracerProvider{span.TracerProvider(), p.provider} {
		if f, ok := provider.(interface{ ForceFlush(context.Context) error }); ok {
			// A deadline here would cancel the export, and the batcher has one of its own.
			return f.ForceFlush(context.Background())
		}
	}
	time.Sleep(blindPause)
	return nil
}

// signal wakes the calls of await. p.mu is held.
func (p *pacer) signal() {
	if p.progress != nil {
		close(p.progress)
		p.progress = nil
	}
}

// await returns once the spans so far have been ended, or the collector has taken nothing for too long.
func (p *pacer) await() {
	p.run()
	p.mu.Lock()
	defer p.mu.Unlock()
	for r, added := range p.added {
		for p.ended[r] < added {
			left := patience
			if !p.stuckSince.IsZero() {
				left -= time.Since(p.stuckSince)
			}
			if left <= 0 {
				return
			}
			p.awaitProgress(left)
		}
	}
}

// awaitProgress releases p.mu until the next signal, or for at most d.
func (p *pacer) awaitProgress(d time.Duration) {
	if p.progress == nil {
		p.progress = make(chan struct{})
	}
	progress := p.progress
	p.mu.Unlock()
	defer p.mu.Lock()
	select {
	case <-progress:
	case <-time.After(d):
	}
}

// guarded calls f, which runs the application's samplers, processors or exporters, and reports whether it returned.
// A panic there must not lose the other spans of a burst, nor end the process from one of the sink's goroutines.
func guarded(f func()) (ok bool) {
	defer func() {
		if cause := recover(); cause != nil {
			otel.Handle(fmt.Errorf("gpuotel: the tracer provider panicked: %s", text.Value(cause)))
		}
	}()
	f()
	return true
}
