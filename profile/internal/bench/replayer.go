package bench

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cuevent/cuevent/driver"
)

// A replay has as many runs as fill replayTime, but no more than mostRuns.
const (
	replayTime = time.Millisecond
	mostRuns   = 256
)

// The four marks of a window, in order. The first only absorbs the cache misses. Nothing lies between emptyMark
// and startMark, so the time between them is a mark's own cost. The runs lie between startMark and endMark.
const (
	_ = iota
	emptyMark
	startMark
	endMark
	marksInWindow
)

// A replayer times work by marks inside a graph.
type replayer struct {
	*sampler
	enqueue       func() error
	windows, runs int           // a replay has so many windows, each with so many runs
	cold          bool          // each window follows a flush
	graph         *driver.Graph // nil until it is captured, and after dropGraph
}

// A replayTimes has the typical times in one replay.
type replayTimes struct {
	run, mark time.Duration // of one run without the marks, and of one mark
	whole     time.Duration // of the whole replay, by events
}

// graphTrial returns the trial of AsGraph, and how many runs it averages. It first replays a single run, to learn
// how many fill replayTime.
//
// Two graphs of the same work can differ by a few nanoseconds, in every replay alike, which a comparison would
// report as a real difference. With recapture each sample has a new graph, so that this becomes noise, which the
// interval allows for.
func (b *sampler) graphTrial(enqueue func() error, recapture bool) (_ trial, runs int, err error) {
	r := b.newReplayer(enqueue, 1, b.flusher != nil)
	one, err := r.replayOnce()
	if err != nil {
		return nil, 0, err
	}
	if r.cold {
		r.windows = runsToFill(one.whole)
	} else {
		r.runs = runsToFill(one.run)
	}
	if r.cold && b.warmMarkCost == 0 {
		bare, err := b.newReplayer(func() error { return nil }, mostRuns, false).replayOnce()
		if err != nil {
			return nil, 0, err
		}
		b.warmMarkCost = bare.mark
	}
	replay := r.replay
	if recapture {
		replay = r.replayOnce
	}
	return func() (time.Duration, error) {
		t, err := replay()
		if r.cold {
			// The flush also evicts what the GPU needs to launch any kernel. That slows the run by as
			// much as it slows a mark, and is no part of the work, so it is taken off.
			t.run -= t.mark - b.warmMarkCost
		}
		return max(t.run, 0), err
	}, r.windows * r.runs, nil
}

func runsToFill(each time.Duration) int { return int(min(max(replayTime/max(each, 1), 1), mostRuns)) }

func (b *sampler) newReplayer(enqueue func() error, windows int, cold bool) *replayer {
	r := &replayer{sampler: b, enqueue: enqueue, windows: windows, runs: 1, cold: cold}
	b.replayers = append(b.replayers, r)
	return r
}

// replayOnce is replay, and then destroys the graph, so that the next one captures the work again.
func (r *replayer) replayOnce() (replayTimes, error) {
	t, err := r.replay()
	return t, cmp.Or(err, r.dropGraph())
}

// replay times one launch of the graph, which it first captures if there is none.
func (r *replayer) replay() (t replayTimes, err error) {
	launch := func() error { return r.graph.Launch(r.stream) }
	if r.graph == nil {
		r.graph, err = r.stream.Capture(r.queueWindows)
		if err != nil {
			return t, cmp.Or(r.ctx.Err(), r.captureFailure(err))
		}
		if err := launch(); err != nil { // not timed, since the first launch also uploads the graph
			return t, err
		}
	}
	t.whole, err = r.timeWindow(launch)
	if err != nil {
		return t, err
	}
	marks, err := r.stopwatch.Read(marksInWindow * r.windows)
	if err != nil {
		return t, err
	}
	var empty, full []time.Duration
	for m := range slices.Chunk(marks, marksInWindow) {
		empty, full = append(empty, m[startMark].Sub(m[emptyMark])), append(full, m[endMark].Sub(m[startMark]))
	}
	t.mark = interquartileMean(empty)
	t.run = (interquartileMean(full) - t.mark) / time.Duration(r.runs)
	return t, nil
}

func (r *replayer) captureFailure(err error) error {
	advice := ""
	if errors.Is(err, driver.ErrCapturing) {
		advice = ", which must only be queued, with any branch joined, and not waited for"
	}
	return fmt.Errorf("cuevent: %s: AsGraph cannot capture the work%s: %w", r.op, advice, err)
}

func (r *replayer) queueWindows() error {
	for window := range r.windows {
		if r.cold {
			if err := r.flush(); err != nil {
				return err
			}
		}
		for mark := range marksInWindow {
			if mark == endMark {
				if err := r.queueRuns(); err != nil {
					return err
				}
			}
			if err := r.stopwatch.Mark(r.op, r.core(), window*marksInWindow+mark); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *replayer) queueRuns() error {
	for range r.runs {
		if err := cmp.Or(r.enqueue(), r.ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (r *replayer) dropGraph() (err error) {
	if r.graph != nil {
		err, r.graph = r.graph.Close(), nil
	}
	return err
}
