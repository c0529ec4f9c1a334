package gpupprof_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/internal/testutil/seeded"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpupprof"
)

// The places of the two times among a sample's values.
const hostValue, gpuValue = 2, 3

var epoch = time.Unix(1000, 0)

func at(millis int) time.Time { return epoch.Add(time.Duration(millis) * ms) }

// A sketch is a record whose name is a letter, which is also its ID. Its times are in milliseconds.
type sketch profile.Record

// ran returns a span of a stream, or for stream 0 of the host.
func ran(name rune, stream uint64, start, end int) sketch {
	s := sketch{Name: string(name), ID: uint64(name), StreamID: stream, Start: at(start), Duration: at(end).Sub(at(start))}
	if stream == 0 {
		s.Device = -1
	}
	return s
}

func (s sketch) under(parent rune) sketch { s.Parent = uint64(parent); return s }
func (s sketch) within(millis int) sketch { s.Uncertainty = at(millis).Sub(epoch); return s }
func (s sketch) unplaced() sketch         { s.Start = time.Time{}; return s }
func (s sketch) waiting() sketch          { s.State = profile.StateQueued; return s }
func (s sketch) on(name string) sketch    { s.Stream = name; return s }

func (s sketch) called(queued, ended int) sketch {
	s.Queued, s.Ended = at(queued), at(ended)
	return s
}

// failed returns s as Span.Fail would have left it at its end.
func (s sketch) failed() sketch {
	s.Err, s.Queued, s.Ended, s.Duration = errFault, s.Start, s.Start.Add(s.Duration), 0
	return s
}

func recordsOf(sketches ...sketch) (records []profile.Record) {
	for _, s := range sketches {
		records = append(records, profile.Record(s))
	}
	return records
}

// flatTimes returns each stack, outermost first, with its time in milliseconds, in alphabetical order.
func flatTimes(t *testing.T, records []profile.Record, opts ...gpupprof.Option) string {
	var lines []string
	for _, s := range parsed(t, records, opts...).Sample {
		names := namesOf(s)
		slices.Reverse(names)
		lines = append(lines, fmt.Sprint(strings.Join(names, ">"), " ", float64(s.Value[hostValue]+s.Value[gpuValue])/float64(ms)))
	}
	slices.Sort(lines)
	return strings.Join(lines, ", ")
}

func TestEachSpanHasItsOwnTimeUnderItsOuterSpans(t *testing.T) {
	for _, c := range []struct {
		name, want string
		spans      []sketch
	}{
		{"nested on a stream", "a 2, a>b 3, a>b>c 2, a>d 3, e 1", []sketch{
			ran('a', 1, 0, 10), ran('b', 1, 0, 5), ran('c', 1, 1, 3), ran('d', 1, 7, 10), ran('e', 1, 10, 11)}},
		{"coinciding", "a 0, a>b 5", []sketch{ran('a', 1, 0, 5), ran('b', 1, 0, 5)}},
		{"coinciding with a parent of a higher ID", "b 0, b>a 5", []sketch{ran('a', 1, 0, 5).under('b'), ran('b', 1, 0, 5)}},
		{"on a stream that was renamed", "a 1, a>b 9", []sketch{ran('a', 1, 0, 10).on("old"), ran('b', 1, 1, 10).on("new")}},
		{"crossing on a stream", "a 5, b 8, b>c 2", []sketch{ran('a', 1, 0, 10), ran('b', 1, 5, 15), ran('c', 1, 6, 8)}},
		{"strangers on two streams and the host", "a 10, b 2, c 10, d 2", []sketch{
			ran('a', 1, 0, 10), ran('b', 2, 1, 3), ran('c', 0, 0, 10), ran('d', 0, 1, 3)}},
		{"on a GPU under a request", "r 20, r>a 1, r>a>b 9", []sketch{
			ran('r', 0, 0, 20), ran('a', 1, 5, 15).under('r'), ran('b', 1, 6, 15).under('r')}},
		{"inside the work of another request", "q 1, q>b 4, r 1, r>a 6", []sketch{
			ran('r', 0, 0, 1), ran('q', 0, 0, 1), ran('a', 1, 5, 15).under('r'), ran('b', 1, 6, 10).under('q')}},
		{"children that overlap", "r 3, r>a 5, r>b 4", []sketch{ran('r', 0, 0, 10), ran('a', 0, 1, 6).under('r'), ran('b', 0, 4, 8).under('r')}},
		{"a child that outlasts its parent", "a 6, a>b 9, r 6, r>s 9", []sketch{
			ran('a', 1, 0, 10), ran('b', 1, 6, 15).under('a'), ran('r', 0, 0, 10), ran('s', 0, 6, 15).under('r')}},
		{"a child after its parent", "a 5, a>b 2", []sketch{ran('a', 1, 0, 5), ran('b', 1, 7, 9).under('a')}},
		{"a grandchild that outlasts the child", "r 3, r>a 1, r>a>b 6", []sketch{
			ran('r', 0, 0, 10), ran('a', 0, 1, 3).under('r'), ran('b', 0, 2, 8).under('a')}},
		{"children on two streams", "a 3, a>b 4, a>c 5", []sketch{ran('a', 1, 0, 10), ran('b', 1, 1, 5), ran('c', 2, 3, 8).under('a')}},
		{"a host span between GPU spans", "a 4, a>h 3, a>h>b 6", []sketch{
			ran('a', 1, 0, 10), ran('h', 0, 0, 3).under('a'), ran('b', 2, 2, 8).under('h')}},
		{"a missing parent", "a 6, a>b 4, c 1", []sketch{ran('a', 1, 0, 10), ran('b', 1, 1, 5).under('x'), ran('c', 2, 0, 1).under('x')}},
		{"failed on the host", "a 1, a>b 9", []sketch{ran('a', 0, 0, 10).failed(), ran('b', 0, 1, 10).failed().under('a')}},
		{"failed on a GPU", "a 10, b 0, b>c 2", []sketch{ran('a', 1, 0, 10), ran('b', 1, 5, 8).failed(), ran('c', 2, 0, 2).under('b')}},
		{"still queued", "a 10, a>b 0", []sketch{ran('a', 1, 0, 10), ran('b', 1, 1, 50).waiting().under('a')}},
		{"with no start", "a 1, a>b 9", []sketch{ran('a', 1, 0, 10).unplaced(), ran('b', 1, 0, 9).unplaced().under('a')}},
		{"its own parent", "a 10", []sketch{ran('a', 0, 0, 10).under('a')}},

		{"seeming to end late", "a 10, a>b 90", []sketch{ran('a', 1, 0, 100).within(1), ran('b', 1, 12, 102).within(1)}},
		{"seeming to begin early", "a 10, a>b 40, a>b>c 50", []sketch{
			ran('a', 1, 2, 102).within(1), ran('b', 1, 0, 90).within(1), ran('c', 1, 1, 51).within(1)}},
		{"seeming to overlap the one before", "a 100, b 50", []sketch{ran('a', 1, 0, 100).within(1), ran('b', 1, 98, 148).within(1)}},
		{"seeming to lie in the one before", "a 100, b 1", []sketch{
			ran('a', 1, 0, 100).within(2).called(-9, -8), ran('b', 1, 98, 99).within(2).called(-7, -6)}},
		{"a replay that seems to begin before its launch", "l 1, l>a 1, l>b 4", []sketch{
			ran('l', 1, 3, 9).within(2).called(0, 1), ran('a', 1, 1, 2).within(2).called(0, 1).under('l'), ran('b', 1, 2, 6).within(2).called(0, 1).under('l')}},
		{"with clocks that could not be matched", "a 1, a>b 4, a>c 5, d 2, d>e 9", []sketch{
			ran('a', 1, 45, 55).within(45).called(0, 5), ran('b', 1, 48, 52).within(48).called(1, 2), ran('c', 1, 47, 52).within(47).called(3, 4),
			ran('d', 1, 44, 55).within(44).called(6, 9), ran('e', 1, 46, 55).within(45).called(7, 8)}},
	} {
		t.Run(c.name, func(t *testing.T) {
			records := recordsOf(c.spans...)
			assert.Equal(t, c.want, flatTimes(t, records))
			slices.Reverse(records)
			assert.Equal(t, c.want, flatTimes(t, records), "in the opposite order")
		})
	}
}

func TestSpansThatAreEachOthersParentsCountOnce(t *testing.T) {
	assert.Equal(t, "b 0, b>a 10", flatTimes(t, recordsOf(ran('a', 0, 0, 10).under('b'), ran('b', 0, 0, 10).under('a'))))
}

func TestEachMomentOfAStreamCountsOnce(t *testing.T) {
	seeded.Check(t, func(r *rapid.T) {
		var busy [64]bool
		sketches := make([]sketch, rapid.IntRange(1, 20).Draw(r, "spans"))
		for i := range sketches {
			start := rapid.IntRange(0, 40).Draw(r, "start")
			end := start + rapid.IntRange(0, 20).Draw(r, "length")
			sketches[i] = ran('a'+rune(i), 1, start, end).under(rapid.Int32Range('a', 'z').Draw(r, "parent")).
				called(rapid.IntRange(0, 3).Draw(r, "queued"), rapid.IntRange(3, 6).Draw(r, "ended"))
			for tick := start; tick < end; tick++ {
				busy[tick] = true
			}
		}
		var total time.Duration
		for _, s := range parsed(t, recordsOf(sketches...)).Sample {
			require.GreaterOrEqual(r, s.Value[gpuValue], int64(0))
			total += time.Duration(s.Value[gpuValue])
		}
		require.EqualValues(r, len(slices.DeleteFunc(busy[:], func(b bool) bool { return !b })), total/ms)
	})
}

func TestAHostSpanOwnsTheMomentsInWhichNoDescendantRuns(t *testing.T) {
	seeded.Check(t, func(r *rapid.T) {
		records := make([]profile.Record, rapid.IntRange(1, 15).Draw(r, "spans"))
		yielded := make([][64]bool, len(records))
		for i := range records {
			start := rapid.IntRange(0, 40).Draw(r, "start")
			end := start + rapid.IntRange(0, 20).Draw(r, "length")
			records[i] = profile.Record(ran(rune(i+1), 0, start, end).under(rapid.Int32Range(0, rune(i)).Draw(r, "parent")))
			for id := records[i].Parent; id != 0; id = records[id-1].Parent {
				for tick := start; tick < end; tick++ {
					yielded[id-1][tick] = true
				}
			}
		}
		for i, s := range parsed(t, records).Sample {
			ticks := yielded[i][records[i].Start.Sub(epoch)/ms:][:records[i].Duration/ms]
			require.EqualValues(r, len(slices.DeleteFunc(ticks, func(b bool) bool { return b })), s.Value[hostValue]/int64(ms), "span %d", i)
		}
	})
}

func TestADeepStackIsShortenedAndKeepsItsTime(t *testing.T) {
	const depth = 1000
	for _, stream := range []uint64{0, 1} {
		var sketches []sketch
		for i := range depth {
			sketches = append(sketches, ran('一'+rune(i), stream, i, 2*depth-i).under('一'+rune(i-1)))
		}
		p := parsed(t, recordsOf(sketches...))
		require.Len(t, p.Sample, depth)
		for i, s := range p.Sample {
			names := namesOf(s)
			require.Len(t, names, min(i+1, 64))
			require.Equal(t, []string{sketches[i].Name, sketches[0].Name}, []string{names[0], names[len(names)-1]})
			require.EqualValues(t, 2*ms, s.Value[hostValue]+s.Value[gpuValue])
		}
		assert.Contains(t, p.Comments, "spans nested over 64 deep, whose stacks are shortened: 936")
	}
}

func TestByStackPutsGoFunctionsBetweenNestedSpans(t *testing.T) {
	model, layer := queue("model", 12*ms), decode()
	model.Start, layer.Start = epoch, epoch
	outer := "testing.tRunner>" + t.Name() + ">model"
	assert.Equal(t, outer+" 2, "+outer+">decode>matmul 10", flatTimes(t, []profile.Record{layer, model}, gpupprof.ByStack()))
}

func TestGoToolPprofGivesOwnTimeAsFlatAndWholeTimeAsCum(t *testing.T) {
	file := savedProfile(t, recordsOf(
		ran('r', 0, 0, 30).under('x'), ran('p', 0, 0, 5).under('r'), ran('m', 1, 10, 20).under('r'), ran('l', 1, 11, 20)))
	header, rows := goToolTop(t, file)
	assert.Equal(t, map[string]string{"r": "0 10ms", "m": "1ms 10ms", "l": "9ms 9ms"}, rows)
	assert.Contains(t, header, "100% of 10ms total")
	assert.Contains(t, header, "spans whose parent is not among the records: 1")
	_, rows = goToolTop(t, "-sample_index=host", file)
	assert.Equal(t, map[string]string{"r": "25ms 30ms", "p": "5ms 5ms"}, rows)
}

// The totals follow from the records, so this holds however long the work takes.
func TestNestedSpansOfAProfilerAddUpToTheOutermost(t *testing.T) {
	fixture.Each(t, func(t *testing.T, r *fixture.Fixture) {
		p, rec := r.Profiler(profile.InGraphs())
		s := r.Stream(driver.Name("compute"))
		model := func() {
			defer p.Start(t.Context(), s, "model").End()
			for range 3 {
				layer := p.Start(t.Context(), s, "layer")
				r.Work(s, 200*time.Microsecond)
				layer.End()
			}
		}
		graph := r.Graph(s, model)
		for range 5 {
			request := p.StartHost(t.Context(), "request")
			ctx := profile.NewContext(t.Context(), request)
			step := p.Start(ctx, s, "step")
			model()
			_, err := p.Launch(ctx, s, graph, "launch")
			require.NoError(t, err)
			step.End()
			request.End()
		}
		require.NoError(t, p.Flush(r.Soon()))

		var want, total time.Duration
		for _, step := range rec.Slowest("step", 5) {
			want += step.Duration
		}
		counts := map[string]int64{}
		for _, sample := range parsed(t, rec.Records()).Sample {
			total += time.Duration(sample.Value[gpuValue])
			names := namesOf(sample)
			require.Equal(t, "request", names[len(names)-1])
			counts[strings.Join(names[:len(names)-1], "<")] += sample.Value[0]
		}
		assert.InEpsilon(t, want, total, 0.001)
		assert.Equal(t, map[string]int64{
			"": 5, "step": 5, "model<step": 5, "layer<model<step": 15, "launch<step": 5, "model<launch<step": 5, "layer<model<launch<step": 15,
		}, counts)
	})
}

func TestParallelBranchesOfAGraphEachKeepTheirOwnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		p, rec := r.Profiler(profile.InGraphs())
		s, side := r.Stream(), r.Stream()
		graph := r.Graph(s, func() {
			model := p.Start(t.Context(), s, "model")
			ctx := profile.NewContext(t.Context(), model)
			require.NoError(t, side.WaitStream(s))
			gemm, copying := p.Start(ctx, s, "gemm"), p.Start(ctx, side, "copy")
			r.Work(s, 10*ms)
			r.Work(side, 9*ms)
			gemm.End()
			copying.End()
			require.NoError(t, s.WaitStream(side))
			r.Work(s, ms)
			model.End()
		})
		require.NoError(t, graph.Launch(r.Stream()))
		require.NoError(t, p.Flush(r.Soon()))
		flat := map[string]time.Duration{}
		for _, sample := range parsed(t, rec.Records()).Sample {
			flat[strings.Join(namesOf(sample), "<")] += time.Duration(sample.Value[gpuValue]).Round(ms)
		}
		assert.Equal(t, map[string]time.Duration{"model": ms, "gemm<model": 10 * ms, "copy<model": 9 * ms}, flat)
	})
}
