// Package bench is the engine of profile.Measure and profile.Compare. It runs work on a stream again and
// again, times each run on the device, and says when the samples are enough.
//
// A window is the work between two points at which the device notes the time. A sampler times one between two
// events. It holds the stream behind a gate until the whole window is queued, so that the host's speed is not
// measured. A replayer times windows inside a graph instead, between marks, which are kernels that write the
// device's clock. [Run] takes samples from either until its [Plan] is met.
package bench

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/core"
)

const (
	emptySamples    = 21 // how many windows with no work are timed, for Result.Empty
	firstNoiseCheck = 50 // the number of samples at which Plan.Noise is first checked
)

// A Plan says how to sample, and when to stop.
type Plan struct {
	WarmUp                 int // runs that are not timed
	MinSamples, MaxSamples int
	Budget                 time.Duration // stop after this long, but not before MinSamples
	Noise                  float64       // stop when the 95% interval is within this fraction either way; 0 for never
	ColdCache, AsGraph     bool
}

// A Result has the samples of each piece of work, and what they have in common.
type Result struct {
	Work  []Samples
	Empty time.Duration // the median of a window with no work in it; 0 with AsGraph
	Held  bool          // each window was queued in full before it began
	Clock ClockSpeeds
}

// Samples are the times of one piece of work.
type Samples struct {
	Times []time.Duration // in the order in which they were taken
	Runs  int             // how many runs each one averages, with AsGraph
}

// A trial takes one sample of some work.
type trial func() (time.Duration, error)

// Run samples one piece of work, or two in pairs. op is the call that its errors name.
func Run(ctx context.Context, op string, s *driver.Stream, plan Plan, work ...func() error) (result Result, err error) {
	b, err := newSampler(ctx, op, s, plan)
	if err != nil {
		return Result{}, err
	}
	complete := false
	defer func() {
		if complete {
			err = b.close(core.Now)
		} else {
			_ = b.close(core.Later) // after an error or a panic, the caller must not be kept waiting for the device
		}
	}()
	result, err = b.run(plan, work)
	complete = err == nil
	return result, err
}

func (b *sampler) run(plan Plan, work []func() error) (r Result, err error) {
	b.clock.readBaseline()
	r.Work = make([]Samples, len(work))
	trials := make([]trial, len(work))
	for i, enqueue := range work {
		if err := b.warmUp(plan.WarmUp, enqueue); err != nil {
			return Result{}, err
		}
		if !plan.AsGraph {
			trials[i] = b.eventTrial(enqueue)
			continue
		}
		trials[i], r.Work[i].Runs, err = b.graphTrial(enqueue, len(work) > 1)
		if err != nil {
			return Result{}, err
		}
	}

	b.clock.start()
	samples, err := b.sample(plan, trials...)
	if err != nil {
		return Result{}, err
	}
	r.Clock, r.Held = b.clock.stop(), b.held
	for i, times := range samples {
		r.Work[i].Times = times
	}

	if !plan.AsGraph {
		empty, err := b.sample(Plan{MinSamples: emptySamples, MaxSamples: emptySamples}, b.eventTrial(func() error { return nil }))
		if err != nil {
			return Result{}, err
		}
		r.Empty = Quantile(Sorted(empty[0]), 0.5)
	}
	return r, nil
}

// sample takes rounds of one sample from each trial, until the plan is met. If it turns out that the
// stream cannot be held, it starts again, so that held and unheld samples are never mixed.
func (b *sampler) sample(p Plan, trials ...trial) ([][]time.Duration, error) {
	samples := make([][]time.Duration, len(trials))
	start, nextNoiseCheck := time.Now(), firstNoiseCheck
	order := rand.New(rand.NewPCG(1, 2)) // a fixed order could let a periodic disturbance always hit the same trial
	for len(samples[0]) < p.MaxSamples {
		held, first := b.held, order.IntN(len(trials))
		for turn := range trials {
			i := (first + turn) % len(trials)
			d, err := trials[i]()
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], d)
		}
		switch n := len(samples[0]); {
		case held && !b.held:
			clear(samples)
			start, nextNoiseCheck = time.Now(), firstNoiseCheck
		case n < p.MinSamples:
		case time.Since(start) >= p.Budget:
			return samples, nil
		case n >= nextNoiseCheck: // judging the noise takes a sort, so it is done less and less often
			nextNoiseCheck += nextNoiseCheck / 4
			if p.Noise > 0 && estimateOf(samples).noise() <= p.Noise {
				return samples, nil
			}
		}
	}
	return samples, nil
}
