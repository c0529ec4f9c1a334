package sim_test

import (
	"errors"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

// A cacheLoop is a program whose steps each overlap many earlier ones. The host waits only at the end.
type cacheLoop struct {
	name  string
	races bool
	step  func(g *sim.GPU, s []*driver.Stream, cache []float32, i int) error
}

var cacheLoops = []cacheLoop{
	{"growing", false, func(g *sim.GPU, s []*driver.Stream, cache []float32, i int) error {
		return g.Work(s[0], 0, sim.Reads(cache[:i]), sim.Writes(&cache[i]))
	}},
	{"readers", false, func(g *sim.GPU, s []*driver.Stream, cache []float32, i int) error {
		err := g.Work(s[0], 0, sim.Writes(&cache[i]))
		for _, reader := range s[1:] {
			err = errors.Join(err, reader.WaitStream(s[0]), g.Work(reader, 0, sim.Reads(cache[:i+1])))
		}
		return err
	}},
	{"turns", false, func(g *sim.GPU, s []*driver.Stream, cache []float32, i int) error {
		last, next := s[i%len(s)], s[(i+1)%len(s)]
		return errors.Join(next.WaitStream(last), g.Work(next, 0, sim.Reads(cache[:i]), sim.Writes(&cache[i])))
	}},
	{"window", false, func(g *sim.GPU, s []*driver.Stream, cache []float32, i int) error {
		return g.Work(s[0], 0, sim.Reads(cache[max(i-len(cache)/4, 0):i]), sim.Writes(&cache[i]))
	}},
	{"shrinking", false, func(g *sim.GPU, s []*driver.Stream, cache []float32, i int) error {
		return errors.Join(g.Work(s[0], 0, sim.Reads(cache[i:])), g.Work(s[1], 0, sim.Reads(cache[:len(cache)-i])))
	}},
	{"rewriting", false, func(g *sim.GPU, s []*driver.Stream, cache []float32, i int) error {
		return errors.Join(g.Work(s[0], 0, sim.Writes(cache[:i])), s[1].WaitStream(s[0]), g.Work(s[1], 0, sim.Reads(cache[:i])), s[0].WaitStream(s[1]))
	}},
	{"gather", false, func(g *sim.GPU, s []*driver.Stream, cache []float32, i int) error {
		return errors.Join(g.Work(s[0], 0, sim.Reads(&cache[i])), g.Work(s[1], 0, sim.Reads(cache)))
	}},
	{"missingWait", true, func(g *sim.GPU, s []*driver.Stream, cache []float32, i int) error {
		g.Host(sim.Reads(cache[:i]))
		return errors.Join(g.Work(s[0], 0, sim.Writes(&cache[i])), g.Work(s[1], 0, sim.Reads(cache[:i])))
	}},
}

// run returns the time that so many steps take, and the bytes that they allocate.
func (l cacheLoop) run(t testing.TB, steps int) (seconds, bytes float64) {
	g, cache := sim.New(), make([]float32, steps)
	r := fixture.Bare(t, g.Driver())
	streams := []*driver.Stream{r.Stream(), r.Stream(), r.Stream(), r.Stream()}
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	start := time.Now()
	for i := range steps {
		require.NoError(t, l.step(g, streams, cache, i))
	}
	for _, s := range streams {
		require.NoError(t, errors.Join(s.Synchronize(), s.Close()))
	}
	seconds = time.Since(start).Seconds()
	runtime.ReadMemStats(&after)

	require.NoError(t, r.Context.Close())
	if l.races {
		require.ErrorContains(t, g.Check(), "race")
	} else {
		require.NoError(t, g.Check())
	}
	return seconds, float64(after.TotalAlloc - before.TotalAlloc)
}

func TestTenTimesTheStepsAllocateTenTimesAsMuch(t *testing.T) {
	for _, l := range cacheLoops {
		_, few := l.run(t, 200)
		_, many := l.run(t, 2000)
		assert.Less(t, many/few, 12.0, l.name)
	}
}

// growRows runs a loop whose cache gains a row at each step, and returns a function that reads the cache again. The
// host waits for none of it.
func growRows(r *fixture.Fixture, steps int) (read func()) {
	writer, reader := r.Stream(), r.Stream()
	var rows [][]float32
	read = func() { require.NoError(r.T, r.Sim.Work(reader, 0, sim.Reads(rows))) }
	for i := range steps {
		rows = append(rows, make([]float32, 16))
		require.NoError(r.T, errors.Join(r.Sim.Work(writer, 0, sim.Writes(rows[i])), reader.WaitStream(writer)))
		read()
	}
	return read
}

func TestACacheOfRowsKeepsLinearMemoryAndAllocatesNothingForEachRow(t *testing.T) {
	run := func(steps int) (keptPerStep, allocations float64) {
		r := fixture.Sim(t)
		before := fixture.LiveHeap()
		read := growRows(r, steps)
		kept := fixture.LiveHeap() - before
		return float64(kept) / float64(steps), testing.AllocsPerRun(200, read)
	}
	_, few := run(100)
	kept, many := run(1000)
	assert.Less(t, kept, 2048.0)
	assert.Less(t, many, few+10)
}

// BenchmarkCacheOfRows gives the time that each row adds to a use.
func BenchmarkCacheOfRows(b *testing.B) {
	for _, rows := range []int{200, 2000} {
		b.Run(strconv.Itoa(rows), func(b *testing.B) {
			read := growRows(fixture.Sim(b), rows)
			for b.Loop() {
				read()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
		})
	}
}

// BenchmarkCacheLoops gives the time of a step, and how many times the time and the memory ten times the steps
// take. The two lengths take turns, and do as many steps in all, so that other load disturbs them alike.
func BenchmarkCacheLoops(b *testing.B) {
	const few, many = 2000, 20_000
	median := func(x []float64) float64 { return slices.Sorted(slices.Values(x))[len(x)/2] }
	for _, l := range cacheLoops {
		b.Run(l.name, func(b *testing.B) {
			var each, times, memory []float64
			for b.Loop() {
				var short, small float64
				for range many / few {
					seconds, bytes := l.run(b, few)
					short, small = short+seconds*few/many, small+bytes*few/many
				}
				long, large := l.run(b, many)
				each, times, memory = append(each, long/many*1e9), append(times, long/short), append(memory, large/small)
			}
			b.ReportMetric(median(each), "ns/op")
			b.ReportMetric(median(times), "times")
			b.ReportMetric(median(memory), "times-bytes")
		})
	}
}
