// Package pprofbuild makes the pprof profile of package gpupprof, whose comment has the rules. It can also make one of a log, which
// has kernels as sums.
package pprofbuild

import (
	"io"
	"math"
	"strconv"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile"
)

// Indexes of a sample's values.
const (
	spanCount = iota
	failedCount
	hostTime
	gpuTime
	kernelCount
	valueCount
)

// A Builder sums spans and kernels into a profile. Its tables have at most two entries for
// each record, or one for each Go frame of one.
type Builder struct {
	stacks stackTable

	out         *pprof.Profile
	samples     map[sampleKey]*pprof.Sample
	frames      map[*stack][]*pprof.Location // innermost first
	locations   map[place]*pprof.Location
	functions   map[function]*pprof.Function
	first, last time.Time
	sawGPU      bool
	notes       notes
}

type sampleKey struct {
	stack *stack
	labels
}

// labels say where the work of a sample ran. The host is device -1.
type labels struct {
	process string
	device  int
	stream  string
	// anyStream says that the stream is not known, as for a sum of kernels.
	anyStream bool
}

func (s *span) labels() labels { return labels{process: s.Process, device: s.Device, stream: s.Stream} }

// New returns an empty Builder. With byStack, each span's name is below the Go code that started it.
func New(byStack bool) *Builder {
	return &Builder{
		out: &pprof.Profile{
			SampleType: []*pprof.ValueType{
				spanCount:   {Type: "spans", Unit: "count"},
				failedCount: {Type: "failed", Unit: "count"},
				hostTime:    {Type: "host", Unit: "nanoseconds"},
				gpuTime:     {Type: "gpu", Unit: "nanoseconds"},
				kernelCount: {Type: "kernels", Unit: "count"},
			},
			// The period means nothing here, but merging profiles compares it.
			PeriodType: &pprof.ValueType{Type: "spans", Unit: "count"},
			Period:     1,
			// These flags keep pprof from looking for a binary.
			Mapping: []*pprof.Mapping{{ID: 1, HasFunctions: true, HasFilenames: true, HasLineNumbers: true}},
		},
		stacks:    stackTable{withCallers: byStack, stacks: map[stackKey]*stack{}, callers: map[origin][]place{}},
		frames:    map[*stack][]*pprof.Location{},
		samples:   map[sampleKey]*pprof.Sample{},
		locations: map[place]*pprof.Location{},
		functions: map[function]*pprof.Function{},
	}
}

// AddRecords adds spans and kernels, but for those that are notable, which would give the slowest too much weight.
func (b *Builder) AddRecords(records []profile.Record) { b.addAll(spansOf(records)) }

// Write writes the profile, compressed with gzip. Nothing may be added afterwards.
func (b *Builder) Write(w io.Writer) error { return b.finish().Write(w) }

// addAll makes one tree of spans and kernels, and counts each of them.
func (b *Builder) addAll(spans, kernels []*span) {
	onStreams := nestOnStreams(spans)
	for _, s := range buildTree(spans, onStreams) {
		s.stack = b.stacks.findOrAdd(s)
		s.noteInOuters()
	}
	b.notes.overlap = placeKernels(kernels, onStreams)
	for _, k := range kernels {
		k.stack = b.stacks.findOrAddKernel(k)
		k.noteInOuters()
		creditKernel(k)
	}
	b.notes.count(spans, kernels)

	for _, s := range spans {
		b.addSpan(s)
	}
	for _, k := range kernels {
		b.add(k.labels(), k.stack, kernelCount, 1)
		b.add(k.labels(), k.stack, gpuTime, int64(k.length))
		b.cover(k)
	}
}

func (b *Builder) addSpan(s *span) {
	if s.Err != nil {
		b.add(s.labels(), s.stack, failedCount, 1)
	} else {
		b.add(s.labels(), s.stack, spanCount, 1)
	}
	b.addSums(s)
	switch own := int64(max(s.ownTime()-s.summedTime(), 0)); {
	case s.onHost():
		b.add(s.labels(), s.stack, hostTime, own)
	case own > 0 && b.notes.tracing && !s.hasAllKernels():
		// Beside spans that have their kernels, a flat time would read as time in which none ran.
		leaf := b.stacks.findOrAddKey(stackKey{outer: s.stack, name: text.Name(s.Name) + kernelsUnknown})
		b.add(s.labels(), leaf, gpuTime, own)
	default:
		b.add(s.labels(), s.stack, gpuTime, own)
	}
	b.cover(s)
}

// add adds n to one value of the sample for this stack and these labels. The sum stops at the largest int64.
func (b *Builder) add(where labels, under *stack, index int, n int64) {
	values := b.findOrAddSample(where, under).Value
	values[index] += min(n, math.MaxInt64-values[index])
	b.sawGPU = b.sawGPU || index == gpuTime
}

// cover widens the profile's range of time to hold s.
func (b *Builder) cover(s *span) {
	if !s.placed {
		return
	}
	if b.first.IsZero() || s.Start.Before(b.first) {
		b.first = s.Start
	}
	if s.end().After(b.last) {
		b.last = s.end()
	}
}

func (b *Builder) finish() *pprof.Profile {
	shown := gpuTime
	if !b.sawGPU && len(b.samples) > 0 {
		shown = hostTime
	}
	b.out.DefaultSampleType = b.out.SampleType[shown].Type
	if !b.notes.tracing { // a count of 0 would say that no kernel ran
		b.out.SampleType = b.out.SampleType[:kernelCount]
		for _, sample := range b.out.Sample {
			sample.Value = sample.Value[:kernelCount]
		}
	}
	if !b.first.IsZero() {
		b.out.TimeNanos, b.out.DurationNanos = b.first.UnixNano(), int64(b.last.Sub(b.first))
	}
	b.out.Comments = b.notes.comments(b.stacks.shortened)
	return b.out
}

func (b *Builder) findOrAddSample(where labels, under *stack) *pprof.Sample {
	key := sampleKey{under, where}
	if found := b.samples[key]; found != nil {
		return found
	}
	sample := &pprof.Sample{Value: make([]int64, valueCount), Location: b.findOrAddFrames(under), Label: map[string][]string{}}
	if where.process != "" {
		sample.Label["process"] = []string{text.Printable(where.process)}
	}
	if where.device >= 0 {
		sample.Label["device"] = []string{"gpu" + strconv.Itoa(where.device)}
	}
	if where.device >= 0 && !where.anyStream {
		sample.Label["stream"] = []string{text.Name(where.stream)}
	}
	b.samples[key] = sample
	b.out.Sample = append(b.out.Sample, sample)
	return sample
}

func (b *Builder) findOrAddFrames(s *stack) []*pprof.Location {
	frames := b.frames[s]
	if frames != nil || s == nil {
		return frames
	}
	for _, p := range s.ownPlaces() {
		frames = append(frames, b.findOrAddLocation(p))
	}
	frames = append(frames, b.findOrAddFrames(s.outer)...)
	b.frames[s] = frames
	return frames
}

func (b *Builder) findOrAddLocation(p place) *pprof.Location {
	if l := b.locations[p]; l != nil {
		return l
	}
	f := b.functions[p.function]
	if f == nil {
		f = &pprof.Function{ID: uint64(len(b.functions) + 1), Name: p.name, Filename: p.file}
		// If the two names were equal, pprof would take one such as "gemm<half>(a)"
		// for C++ and cut it down to "gemm".
		if p.wholeName != p.name {
			f.SystemName = p.wholeName
		}
		b.functions[p.function] = f
		b.out.Function = append(b.out.Function, f)
	}
	l := &pprof.Location{
		ID: uint64(len(b.locations) + 1), Mapping: b.out.Mapping[0],
		Line: []pprof.Line{{Function: f, Line: int64(p.line)}},
	}
	b.locations[p] = l
	b.out.Location = append(b.out.Location, l)
	return l
}
