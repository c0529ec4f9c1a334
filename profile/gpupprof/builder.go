package gpupprof

import (
	"encoding/binary"
	"math"
	"runtime"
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
	valueCount
)

// A builder sums records into a profile. Its tables have at most an entry for
// each record, or for each frame of one.
type builder struct {
	byStack bool

	out         *pprof.Profile
	samples     map[sampleKey]*pprof.Sample
	locations   map[place]*pprof.Location
	functions   map[function]*pprof.Function
	first, last time.Time
	sawGPU      bool
}

type sampleKey struct {
	name, stream, stack string
	device              int
}

// A function is a Go function, or a span's name with no file.
type function struct{ name, file string }

// A place is a line of a function.
type place struct {
	function
	line int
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
		samples:   map[sampleKey]*pprof.Sample{},
		locations: map[place]*pprof.Location{},
		functions: map[function]*pprof.Function{},
	}
}

// add counts rec in its sample, whose time stops at the largest int64, and widens the profile's range of time to
// hold it.
func (b *builder) add(rec *profile.Record) {
	values, timeIndex := b.findOrAddSample(rec).Value, hostTime
	if rec.Device >= 0 {
		b.sawGPU, timeIndex = true, gpuTime
	}
	if rec.Err != nil {
		values[failedCount]++
		return
	}
	length := max(rec.Duration, 0)
	values[spanCount]++
	values[timeIndex] += min(int64(length), math.MaxInt64-values[timeIndex])

	if rec.Start.IsZero() {
		return
	}
	if b.first.IsZero() || rec.Start.Before(b.first) {
		b.first = rec.Start
	}
	if end := rec.Start.Add(length); end.After(b.last) {
		b.last = end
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
	return b.out
}

// findOrAddSample returns the sample that sums the records with the name, stream and stack of rec.
func (b *builder) findOrAddSample(rec *profile.Record) *pprof.Sample {
	var stack []uintptr
	if b.byStack {
		stack = rec.Stack
	}
	var packed []byte
	for _, pc := range stack {
		packed = binary.AppendUvarint(packed, uint64(pc))
	}
	key := sampleKey{rec.Name, rec.Stream, string(packed), rec.Device}
	if s := b.samples[key]; s != nil {
		return s
	}

	s := &pprof.Sample{Value: make([]int64, valueCount)}
	s.Location = append(s.Location, b.findOrAddLocation(place{function: function{name: text.Name(rec.Name)}}))
	for frames, more := runtime.CallersFrames(stack), len(stack) > 0; more; {
		var f runtime.Frame
		f, more = frames.Next()
		if f.Function != "" && f.Function != "runtime.goexit" {
			s.Location = append(s.Location, b.findOrAddLocation(place{function{f.Function, f.File}, f.Line}))
		}
	}
	if rec.Device >= 0 {
		s.Label = map[string][]string{"device": {"gpu" + strconv.Itoa(rec.Device)}, "stream": {text.Name(rec.Stream)}}
	}
	b.samples[key] = s
	b.out.Sample = append(b.out.Sample, s)
	return s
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
