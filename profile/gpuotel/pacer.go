package gpuotel

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile"
)

const (
	// window is how many spans the sink ends between two flushes of the provider, less those that the application ended during
	// the first. It is under half of the default batcher's queue, and just under two of its batches.
	window = 1000
	// leastRoom is the part of a window that is the sink's however many spans the application ends.
	leastRoom = 100
	// When the application leaves less than that, the sink rests for restFactor times as long as the flush took, up to maxRest.
	// A flush exports a batch that is not full, and a collector with little to spare needs that long to make up for it.
	restFactor = 4
	maxRest    = 10 * time.Second
	// blindPause stands in for the flush of a provider that has none.
	blindPause = 20 * time.Millisecond
	// patience is how long a collector may take nothing before a profiler's Flush stops waiting for it. It is the SDK's
	// default timeout for an export.
	patience = 30 * time.Second
)

var errCollectorStuck = fmt.Errorf("gpuotel: spans are left to export, and the collector has taken none for %v", patience)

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
// spans, and meanwhile keeps a backlog. What the application ends during a flush may still be in the queue after it, and so
// is taken from the next window.
//
// The pacer flushes on a goroutine of its own, because a Handle that waited for the collector would hold up the
// metrics, and would leave requests behind replays in the profiler's queue.
type pacer struct {
	provider trace.TracerProvider

	leftOut     atomic.Uint64 // spans that never went to the provider, and that no profiler has counted
	unconfirmed atomic.Uint64 // spans that went to it before a flush that failed

	counter  *endCounter // apart from the pacer, since the provider keeps it for good
	counting bool        // the provider has it; belongs to the goroutine that flushes

	mu           sync.Mutex // guards the fields below; never held across a call of the provider
	backlog      [ranks][]completeSpan
	size         int
	added, ended [ranks]uint64
	unflushed    int           // spans since the last flush
	taken        int           // of this window, by the application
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
		if p.unflushed+p.taken == window {
			if p.stuckSince.IsZero() {
				p.stuckSince = time.Now()
			}
			go p.flushAndGoOn(span, p.unflushed)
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

func (p *pacer) flushAndGoOn(next trace.Span, unflushed int) {
	var taken int
	var err error
	began := time.Now()
	guarded(func() { taken, err = p.flushProvider(next) })
	if err != nil {
		p.unconfirmed.Add(uint64(unflushed))
		otel.Handle(fmt.Errorf("gpuotel: export spans: %w", err)) // as the batcher would have, had the export been its own
	}
	p.mu.Lock()
	p.unflushed, p.taken = 0, min(taken, window-leastRoom)
	if err == nil {
		p.stuckSince = time.Time{}
	}
	p.mu.Unlock()
	if taken > window-leastRoom {
		time.Sleep(min(restFactor*time.Since(began), maxRest))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.endBacklog()
}

// flushProvider returns how many spans the application ended meanwhile, or 0 if the provider does not tell. It tries span's own
// provider first. That is the SDK's, even if the sink has the global one or a wrapper.
func (p *pacer) flushProvider(span trace.Span) (others int, err error) {
	for _, provider := range []trace.TracerProvider{span.TracerProvider(), p.provider} {
		f, ok := provider.(interface{ ForceFlush(context.Context) error })
		if !ok {
			continue
		}
		if sdk, ok := provider.(interface{ RegisterSpanProcessor(sdktrace.SpanProcessor) }); ok && !p.counting {
			p.counting = true
			sdk.RegisterSpanProcessor(p.counter)
		}
		p.counter.ended.Store(0)
		// A deadline here would cancel the export, and the batcher has one of its own.
		err = f.ForceFlush(context.Background())
		return int(p.counter.ended.Load()), err
	}
	time.Sleep(blindPause)
	return 0, nil
}

// An endCounter is a span processor that counts the spans that a batcher beside it is given.
type endCounter struct{ ended atomic.Int64 }

func (*endCounter) OnStart(context.Context, sdktrace.ReadWriteSpan) {}
func (*endCounter) ForceFlush(context.Context) error                { return nil }
func (*endCounter) Shutdown(context.Context) error                  { return nil }

func (c *endCounter) OnEnd(span sdktrace.ReadOnlySpan) {
	if span.SpanContext().IsSampled() {
		c.ended.Add(1)
	}
}

// signal wakes the calls of await. p.mu is held.
func (p *pacer) signal() {
	if p.progress != nil {
		close(p.progress)
		p.progress = nil
	}
}

// await returns once the spans so far have been ended. It fails if ctx ends first, or the collector has taken nothing for too long.
func (p *pacer) await(ctx context.Context) error {
	go p.run() // not here, since a processor may export within End, and ctx would not stop that
	p.mu.Lock()
	defer p.mu.Unlock()
	for r, added := range p.added {
		for p.ended[r] < added {
			left := patience
			if !p.stuckSince.IsZero() {
				left -= time.Since(p.stuckSince)
			}
			if left <= 0 {
				return errCollectorStuck
			}
			if err := p.awaitProgress(ctx, left); err != nil {
				return err
			}
		}
	}
	return nil
}

// awaitProgress releases p.mu until the next signal, or for at most d, unless ctx ends.
func (p *pacer) awaitProgress(ctx context.Context, d time.Duration) error {
	if p.progress == nil {
		p.progress = make(chan struct{})
	}
	progress := p.progress
	p.mu.Unlock()
	defer p.mu.Lock()
	select {
	case <-progress:
	case <-time.After(d):
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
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
