package logdiff

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// risk is the chance that any interval of a comparison misses.
const risk = 0.01

// The most figures that are made of a pair of rows, and of each kernel in it.
const (
	figuresOfSpan   = 8
	figuresOfKernel = 6
)

// A Report is the result of [Compare].
type Report struct {
	old, new *Log

	compared   []*spanResult // largest cost first
	went, came []pair        // largest total first
	tooFew     []pair
	failing    []failureResult

	tracedInOne examples // the spans whose kernels cannot be compared, since one log has too few that were traced
	rareKernels examples // those that ran too seldom to be compared, or to say that they came or went
}

type spanResult struct {
	pair
	figures    []figure // none for the kernels outside spans
	allKernels []figure
	kernels    []kernelResult // largest cost first
	cost       float64        // of the span's change or its kernels', whichever is the larger
}

type kernelResult struct {
	name     string
	old, new *kernelRow
	presence string   // "came" or "went", or "" if it ran in both logs
	figures  []figure // those that changed, or else the one that says most
	changed  bool
	cost     float64
}

type failureResult struct {
	pair
	changed bool
}

// Compare compares two logs that have been finished. It returns an error if their options choose nothing.
func Compare(before, after *Log) (*Report, error) {
	if err := checkChoice(before, after); err != nil {
		return nil, err
	}
	pairs := pairRows(before, after)
	figures := 0
	for _, p := range pairs {
		if min(p.old.time.count, p.new.time.count) >= minSamples || p.place == outsideSpans {
			figures += figuresOfSpan + figuresOfKernel*max(len(p.old.kernels), len(p.new.kernels))
		}
	}
	j := judge{newLevel(risk / float64(max(figures, 1))), before.options.Noise}
	r := &Report{old: before, new: after}
	for _, p := range pairs {
		r.add(p, j)
	}
	slices.SortStableFunc(r.compared, func(a, b *spanResult) int { return largerFirst(a.cost, b.cost) })
	for _, only := range [][]pair{r.went, r.came} {
		slices.SortStableFunc(only, func(a, b pair) int { return largerFirst(a.old.time.sum+a.new.time.sum, b.old.time.sum+b.new.time.sum) })
	}
	return r, nil
}

func largerFirst(a, b float64) int { return cmp.Compare(math.Abs(b), math.Abs(a)) }

func checkChoice(before, after *Log) error {
	logs := []*Log{before, after}
	for _, l := range logs {
		if l.spans == 0 && !l.traced {
			return fmt.Errorf("%s has no finished spans", l.path)
		}
	}
	if name := before.options.Name; name != nil && len(before.rows)+len(after.rows) == 0 {
		return fmt.Errorf("-name %s matches no span; %s has %s", name, after.path, &after.names)
	}
	for _, l := range logs {
		if l.groups != nil && len(l.groups.groups) > 0 {
			if err := l.groups.checkKeys(); err != nil {
				return fmt.Errorf("%s: -by: %w", l.path, err)
			}
		}
	}
	return nil
}

func (r *Report) add(p pair, j judge) {
	if p.place == outsideSpans {
		r.addOutsideSpans(p, j)
		return
	}
	switch {
	case p.new.failed.count == 0:
		r.went = append(r.went, p)
		return
	case p.old.failed.count == 0:
		r.came = append(r.came, p)
		return
	case min(p.old.time.count, p.new.time.count) == 0: // all of one log's failed, as the list of failures will say
	case min(p.old.time.count, p.new.time.count) < minSamples:
		r.tooFew = append(r.tooFew, p)
	default:
		r.addSpan(p, j)
	}
	changed := len(changes(j.figures(&p.old.failed, &p.new.failed, 0, failures))) > 0
	if p.old.failed.sum+p.new.failed.sum > 0 {
		r.failing = append(r.failing, failureResult{p, changed})
	}
}

func (r *Report) addSpan(p pair, j judge) {
	// A cost is for as many spans as the new log has, at either speed, so that a longer log costs nothing by itself.
	spans := float64(p.new.time.count)
	s := &spanResult{pair: p, figures: j.figures(&p.old.time, &p.new.time, spans, mean, p50, p10, p95, p99)}
	if changed := changes(s.figures); len(changed) > 0 {
		s.cost = changed[0].cost
	}
	switch {
	case len(p.old.kernels)+len(p.new.kernels) == 0:
	case min(p.old.kernelTime.count, p.new.kernelTime.count) < minSamples:
		r.tracedInOne.add(p.name)
	default:
		s.allKernels = j.figures(&p.old.kernelTime, &p.new.kernelTime, spans, perSpan, medianPerSpan)
		r.addKernels(s, func(k *kernelResult) bool { return j.compareInSpans(k, p) })
	}
	r.compared = append(r.compared, s)
}

func (r *Report) addOutsideSpans(p pair, j judge) {
	if !r.old.traced || !r.new.traced {
		r.tracedInOne.add(p.name)
		return
	}
	s := &spanResult{pair: p}
	r.addKernels(s, j.compareOutsideSpans)
	r.compared = append(r.compared, s)
}

// addKernels gives s a result for each of its kernels. compare fills one in, or reports that the kernel is too rare.
func (r *Report) addKernels(s *spanResult, compare func(*kernelResult) bool) {
	var cost float64
	for _, name := range s.kernelNames() {
		k := kernelResult{name: name, old: s.old.kernels[name], new: s.new.kernels[name]}
		switch {
		case k.old == nil:
			k.old, k.presence = emptyKernelRow(), "came"
		case k.new == nil:
			k.new, k.presence = emptyKernelRow(), "went"
		}
		if !compare(&k) {
			r.rareKernels.add(name)
			continue
		}
		if k.changed {
			for _, f := range k.figures {
				k.cost += f.cost
			}
		}
		s.kernels, cost = append(s.kernels, k), cost+k.cost
	}
	slices.SortStableFunc(s.kernels, func(a, b kernelResult) int { return largerFirst(a.cost, b.cost) })
	if math.Abs(cost) > math.Abs(s.cost) {
		s.cost = cost
	}
}

func emptyKernelRow() *kernelRow { return newKernelRow(new(uint64)) }

// compareInSpans compares a kernel by its count and its length in the traced spans of p, or failing those by their product.
func (j judge) compareInSpans(k *kernelResult, p pair) bool {
	k.old.padTo(p.old.kernelTime.count)
	k.new.padTo(p.new.kernelTime.count)
	spans := float64(p.new.time.count)
	if k.presence != "" {
		before, after := k.old.time.mean(), k.new.time.mean()
		k.figures, k.changed = []figure{{measure: perSpan, old: before, new: after, cost: (after - before) * spans}}, true
		return j.isMissed(k.old, k.new) || j.isMissed(k.new, k.old)
	}
	// The costs of the two add up to that of the product.
	counts := j.figures(&k.old.count, &k.new.count, k.old.length.mean()*spans, count, medianCount)
	lengths := j.figures(&k.old.length, &k.new.length, k.new.count.mean()*spans, length, medianLength, lowLength)
	k.figures = append(firstChange(counts), firstChange(lengths)...)
	if k.changed = len(k.figures) > 0; !k.changed {
		k.figures = j.figures(&k.old.time, &k.new.time, spans, perSpan)
		k.changed = k.figures[0].changed()
	}
	return true
}

// isMissed reports whether a kernel ran so regularly in one log that it would have been seen in the spans of the other.
func (j judge) isMissed(ran, other *kernelRow) bool {
	share := float64(ran.length.count) / float64(ran.count.count)
	return share >= 0.5 || share*float64(other.count.count) > -math.Log(j.level.risk) && meanOf(&ran.count, &other.count, j.level).low > 0
}

// compareOutsideSpans compares a kernel by its length alone, since there are no spans to count it by.
func (j judge) compareOutsideSpans(k *kernelResult) bool {
	if k.presence != "" {
		k.figures, k.changed = []figure{{measure: length, old: k.old.length.mean(), new: k.new.length.mean()}}, true
		return max(k.old.length.count, k.new.length.count) >= minSamples
	}
	lengths := j.figures(&k.old.length, &k.new.length, k.new.count.sum, length, medianLength, lowLength)
	k.figures = firstChange(lengths)
	if k.changed = len(k.figures) > 0; !k.changed && len(lengths) > 0 {
		k.figures = lengths[:1]
	}
	return len(k.figures) > 0
}

func firstChange(figures []figure) []figure {
	changed := changes(figures)
	return changed[:min(len(changed), 1)]
}
