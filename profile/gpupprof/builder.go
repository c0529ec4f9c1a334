package gpupprof

import (
	"fmt"
	"math"
	"strconv"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/cuevent/cuevent/internal/text"
)

// Indexes of a sample's values.
const (
	spanCount = iota
	failedCount
	hostTime
	gpuTime
	valueCount
)

// A builder sums spans into a profile. Its tables have at most an entry for
// each span, or for each Go frame of one.
type builder struct {
	stacks stackTable

	out         *pprof.Profile
	samples     map[sampleKey]*pprof.Sample
	frames      map[*stack][]*pprof.Location // innermost first
	locations   map[place]*pprof.Location
	functions   map[function]*pprof.Function
	first, last time.Time
	sawGPU      bool
	orphans     int // counts the spans whose parent is missing
}

type sampleKey struct {
	stack  *stack
	device int
	stream string
}

func newBuilder() *builder {
	return &builder{
		out: &pprof.Profile{
			SampleType: []*pprof.ValueType{
				spanCount:   {Type: "spans", Unit: "count"},
				failedCount: {Type: "failed", Unit: "count"},
				hostTime:    {Type: "host", Unit: "nanoseconds"},
				gpuTime:     {Type: "gpu", Unit: "nanoseconds"},
			},
			// The period means nothing here, but merging profiles compares it.
			PeriodType: &pprof.ValueType{Type: "spans", Unit: "count"},
			Period:     1,
			// These flags keep pprof from looking for a binary.
			Mapping: []*pprof.Mapping{{ID: 1, HasFunctions: true, HasFilenames: true, HasLineNumbers: true}},
		},
		stacks:    stackTable{stacks: map[stackKey]*stack{}, callers: map[string][]place{}},
		frames:    map[*stack][]*pprof.Location{},
		samples:   map[sampleKey]*pprof.Sample{},
		locations: map[place]*pprof.Location{},
		functions: map[function]*pprof.Function{},
	}
}

// addAll makes one tree of spans, and counts each of them.
func (b *builder) addAll(spans []*span) {
	for _, s := range buildTree(spans) {
		s.stack = b.stacks.findOrAdd(s)
		s.noteInOuters()
	}
	for _, s := range spans {
		b.add(s)
	}
}

// add counts s in its sample, whose time stops at the largest int64, and widens the profile's range of time to
// hold it.
func (b *builder) add(s *span) {
	values, countIndex, timeIndex := b.findOrAddSample(s).Value, spanCount, hostTime
	if !s.onHost() {
		b.sawGPU, timeIndex = true, gpuTime
	}
	if s.Err != nil {
		countIndex = failedCount
	}
	values[countIndex]++
	values[timeIndex] += min(int64(s.ownTime()), math.MaxInt64-values[timeIndex])

	if s.Parent != 0 && s.parent == nil {
		b.orphans++
	}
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

func (b *builder) finish() *pprof.Profile {
	shown := gpuTime
	if !b.sawGPU && len(b.samples) > 0 {
		shown = hostTime
	}
	b.out.DefaultSampleType = b.out.SampleType[shown].Type
	if !b.first.IsZero() {
		b.out.TimeNanos, b.out.DurationNanos = b.first.UnixNano(), int64(b.last.Sub(b.first))
	}
	if b.orphans > 0 {
		b.out.Comments = append(b.out.Comments, fmt.Sprint("spans whose parent is not among the records: ", b.orphans))
	}
	if n := b.stacks.shortened; n > 0 {
		b.out.Comments = append(b.out.Comments, fmt.Sprintf("spans nested over %d deep, whose stacks are shortened: %d", maxDepth, n))
	}
	return b.out
}

// findOrAddSample returns the sample that sums the spans with the stack and stream of s.
func (b *builder) findOrAddSample(s *span) *pprof.Sample {
	key := sampleKey{s.stack, s.Device, s.Stream}
	if found := b.samples[key]; found != nil {
		return found
	}
	sample := &pprof.Sample{Value: make([]int64, valueCount), Location: b.findOrAddFrames(s.stack)}
	if !s.onHost() {
		sample.Label = map[string][]string{"device": {"gpu" + strconv.Itoa(s.Device)}, "stream": {text.Name(s.Stream)}}
	}
	b.samples[key] = sample
	b.out.Sample = append(b.out.Sample, sample)
	return sample
}

func (b *builder) findOrAddFrames(s *stack) []*pprof.Location {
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

func (b *builder) findOrAddLocation(p place) *pprof.Location {
	if l := b.locations[p]; l != nil {
		return l
	}
	f := b.functions[p.function]
	if f == nil {
		// With a SystemName, pprof would take a name such as "gemm<half>(a)"
		// for C++ and cut it down to "gemm".
		f = &pprof.Function{ID: uint64(len(b.functions) + 1), Name: p.name, Filename: p.file}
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
