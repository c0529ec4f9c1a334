package logdiff

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/cuevent/cuevent/internal/logfile"
	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile"
)

// Options say what to compare. Both logs of a comparison must have the same.
type Options struct {
	// Name chooses spans. If it is nil, all are chosen.
	Name *regexp.Regexp
	// By has the keys of the attributes whose values must be equal in spans that are compared.
	By []string
	// Noise is the share by which two runs of one program may differ throughout.
	Noise float64
}

// DefaultNoise is the usual [Options.Noise].
const DefaultNoise = 0.03

// The limits of a Log.
const (
	maxMemory = 512 << 20 // for its rows

	spanCells   = 8192 // enough to place the 99th percentile
	kernelCells = 512
	failedCells = 64

	// These are about what a row takes without its name and its cells.
	spanRowBytes   = 640
	kernelRowBytes = 512
)

// spansForKeys is how many spans are searched for keys that a report can suggest for -by.
const spansForKeys = 4096

// noSpan is the name under which kernels that belong to no span are compared.
const noSpan = "(no span)"

// A Log sums up the spans and kernels of one side of a comparison. Call Add for each span, and then Finish.
type Log struct {
	options Options
	groups  *grouper // nil without Options.By
	chosen  map[string]bool
	rows    map[rowKey]*rowSet
	memory  uint64

	path          string
	lacks         logfile.Lacks
	spans, failed uint64        // whether they are chosen or not
	traced        bool          // it has a kernel or a traced span
	names         examples      // of spans, if Options.Name is set
	keys          examples      // of the attributes of the first spans
	overMaxNames  uint64        // counts the chosen spans that were left out for that
	untied        time.Duration // of the kernels of chosen spans, that are in no traced span's record
}

// A rowKey is what the spans that are compared with each other have in common.
type rowKey struct {
	name, group string
	place
}

type place int

const (
	onGPU place = iota
	onHost
	outsideSpans // the row has kernels alone
)

// A rowSet has the spans of one key twice: for each GPU, and all together. Which is compared depends on the GPUs of the other log.
type rowSet struct {
	all      *row
	byDevice map[int]*row
}

type row struct {
	time       series // of the spans that did not fail
	failed     series // 1 for a span that did, and otherwise 0
	kernelTime series // of all the kernels of a span, for those that were traced
	kernels    map[string]*kernelRow
}

// A kernelRow has the runs of one kernel in the traced spans of a row.
type kernelRow struct {
	time, count series // for each of those spans up to the last that it ran in
	length      series // the mean in each span that it ran in

	runs, total float64 // in the span that is being added
}

// NewLog returns an empty Log, which a report calls by its path.
func NewLog(path string, options Options) *Log {
	l := &Log{path: path, options: options, chosen: map[string]bool{}, rows: map[rowKey]*rowSet{}}
	if len(options.By) > 0 {
		l.groups = newGrouper(options.By, l.addSample)
	}
	return l
}

// A sample is what a comparison needs of a span.
type sample struct {
	rowKey
	device         int
	duration       time.Duration
	failed, traced bool
	kernels        []profile.KernelStats
}

// Add takes a span that has finished or failed, with the sums of its kernels. If span is nil, those belong to no span's record.
// It keeps neither. After an error, which says that a limit has been passed, the Log is of no use.
func (l *Log) Add(span *profile.Record, kernels []profile.KernelStats) error {
	l.traced = l.traced || len(kernels) > 0 || span != nil && span.Traced
	if span == nil {
		l.addStrays(kernels)
	} else if err := l.addSpan(span, kernels); err != nil {
		return err
	}
	return l.checkMemory()
}

// Finish ends the Log, and takes what it says that it lacks.
func (l *Log) Finish(lacks logfile.Lacks) error {
	l.lacks = lacks
	if l.groups != nil {
		if err := l.groups.flush(); err != nil {
			return err
		}
	}
	return l.checkMemory()
}

func (l *Log) checkMemory() error {
	if l.memory > maxMemory {
		return fmt.Errorf("%s has too many different spans and kernels to compare in %d MiB; choose some with -name", l.path, maxMemory>>20)
	}
	return nil
}

func (l *Log) addSpan(span *profile.Record, kernels []profile.KernelStats) error {
	s := &sample{rowKey{name: span.Name}, span.Device, max(span.Duration, 0), span.Err != nil, span.Traced, kernels}
	if span.Device < 0 {
		s.place = onHost
	}
	if l.spans++; l.spans <= spansForKeys {
		for _, field := range text.Fields(span.Attrs) {
			l.keys.add(field.Key)
		}
	}
	if s.failed {
		l.failed++
	}
	wanted := l.chooses(span.Name)
	if wanted && span.OverMaxNames {
		wanted = false
		l.overMaxNames++
	}
	switch {
	case l.groups != nil:
		return l.groups.add(span, s, wanted)
	case wanted:
		l.addSample(s)
	}
	return nil
}

// chooses reports whether Options.Name matches name. It remembers the answers for the first few thousand names.
func (l *Log) chooses(name string) bool {
	if l.options.Name == nil {
		return true
	}
	matches, known := l.chosen[name]
	if !known {
		matches = l.options.Name.MatchString(name)
		l.names.add(name)
		if len(l.chosen) < 4096 {
			l.chosen[strings.Clone(name)] = matches
		}
	}
	return matches
}

// addStrays adds sums that belong to no span's record. With no spans to count them by, only their lengths can be compared.
func (l *Log) addStrays(kernels []profile.KernelStats) {
	for i, k := range kernels {
		switch {
		case k.Span == "" && l.chooses(noSpan):
			l.addSample(&sample{rowKey: rowKey{name: noSpan, place: outsideSpans}, device: k.Device, kernels: kernels[i : i+1]})
		case k.Span != "" && l.chooses(k.Span):
			l.untied += k.Total
		}
	}
}

func (l *Log) addSample(s *sample) {
	set := l.rows[s.rowKey]
	if set == nil {
		set = &rowSet{l.newRow(), map[int]*row{}}
		l.rows[rowKey{strings.Clone(s.name), s.group, s.place}] = set
		l.memory += uint64(len(s.name) + len(s.group))
	}
	if !s.traced && s.place != outsideSpans {
		for _, k := range s.kernels {
			l.untied += k.Total
		}
	}
	l.addToRow(set.all, s)
	if s.place != onHost {
		if set.byDevice[s.device] == nil {
			set.byDevice[s.device] = l.newRow()
		}
		l.addToRow(set.byDevice[s.device], s)
	}
}

func (l *Log) newRow() *row {
	l.memory += spanRowBytes
	return &row{newSeries(spanCells, &l.memory), newSeries(failedCells, &l.memory), newSeries(kernelCells, &l.memory), map[string]*kernelRow{}}
}

func (l *Log) addToRow(r *row, s *sample) {
	switch {
	case s.place == outsideSpans:
		if k := &s.kernels[0]; k.Count > 0 {
			l.kernelRow(r, k.Name).add(float64(k.Count), float64(max(k.Total, 0)))
		}
	case s.failed:
		r.failed.add(1)
	default:
		r.failed.add(0)
		r.time.add(float64(s.duration))
		if s.traced {
			l.addKernels(r, s.kernels)
		}
	}
}

// addKernels adds the kernels of a traced span. A name has several sums if the span ran it on several GPUs.
func (l *Log) addKernels(r *row, sums []profile.KernelStats) {
	ran := make([]*kernelRow, 0, 64)
	for i := range sums {
		if sum := &sums[i]; sum.Count > 0 {
			k := l.kernelRow(r, sum.Name)
			if k.runs == 0 {
				ran = append(ran, k)
			}
			k.runs, k.total = k.runs+float64(sum.Count), k.total+float64(max(sum.Total, 0))
		}
	}
	var total float64
	for _, k := range ran {
		k.padTo(r.kernelTime.count)
		k.add(k.runs, k.total)
		total, k.runs, k.total = total+k.total, 0, 0
	}
	r.kernelTime.add(total)
}

func (l *Log) kernelRow(r *row, name string) *kernelRow {
	k := r.kernels[name]
	if k == nil {
		k = newKernelRow(&l.memory)
		r.kernels[strings.Clone(name)] = k
		l.memory += kernelRowBytes + uint64(len(name))
	}
	return k
}

func newKernelRow(memory *uint64) *kernelRow {
	empty := newSeries(kernelCells, memory)
	return &kernelRow{time: empty, count: empty, length: empty}
}

func (k *kernelRow) add(runs, total float64) {
	k.time.add(total)
	k.count.add(runs)
	k.length.add(total / runs)
}

// padTo says that the kernel did not run in the spans since its last, up to so many in all.
func (k *kernelRow) padTo(spans uint64) {
	k.time.padTo(spans)
	k.count.padTo(spans)
}
