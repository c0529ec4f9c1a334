package logdiff

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/profile"
)

var trials = flag.Int("trials", 20, "how many pairs of runs to simulate for each kind of noise; -v prints the rates")

// A noise makes one run of a span of about 1 ms. It returns a function that gives the next of n times.
type noise func(r *rand.Rand, n int) func() float64

func lognormal(r *rand.Rand, sigma float64) float64 { return math.Exp(sigma * r.NormFloat64()) }

func independent(f func(r *rand.Rand) float64) noise {
	return func(r *rand.Rand, _ int) func() float64 { return func() float64 { return 1e6 * f(r) } }
}

// wandering has a speed that varies by sigma, and is alike over so many spans.
func wandering(sigma, spans float64) noise {
	return func(r *rand.Rand, _ int) func() float64 {
		keep, level := math.Exp(-1/spans), r.NormFloat64()
		return func() float64 {
			level = keep*level + math.Sqrt(1-keep*keep)*r.NormFloat64()
			return 1e6 * math.Exp(sigma*level) * lognormal(r, 0.03)
		}
	}
}

func warmingUp(r *rand.Rand, _ int) func() float64 {
	i := 0
	return func() float64 {
		if i++; i == 1 {
			return 1e9 * lognormal(r, 0.5)
		}
		return 1e6 * (1 + 2*math.Exp(-float64(i)/20)) * lognormal(r, 0.03)
	}
}

// restarting has four runs one after another, whose speeds differ by sigma.
func restarting(sigma float64) noise {
	return func(r *rand.Rand, n int) func() float64 {
		i, level := -1, 0.0
		return func() float64 {
			if i++; i%(n/4) == 0 {
				level = lognormal(r, sigma)
			}
			return 1e6 * level * lognormal(r, 0.03)
		}
	}
}

var (
	steady = independent(func(r *rand.Rand) float64 { return lognormal(r, 0.03) })
	pareto = independent(func(r *rand.Rand) float64 { return 0.9 + 0.1*math.Pow(r.Float64(), -1/1.2) })
)

var scenarios = []struct {
	name           string
	noise          noise
	oldLen, newLen int
	found          float64 // the least of 5%, 10% and 100% that must be found 9 times in 10
}{
	{"steady", steady, 2000, 2000, 0.05},
	{"few", steady, 6, 8, 1},
	{"wide", independent(func(r *rand.Rand) float64 { return lognormal(r, 0.25) }), 4000, 4000, 0.1},
	{"heavy tail", pareto, 2000, 2000, 0.1},
	{"heavy tail, short and long", pareto, 100, 5000, 1},
	{"rare stalls, short and long", independent(func(r *rand.Rand) float64 {
		return lognormal(r, 0.03) + 200*float64(r.IntN(500)/499)
	}), 200, 5000, 0.1},
	{"warm-up", warmingUp, 2000, 2000, 0.05},
	{"warm-up, short and long", warmingUp, 1000, 8000, 0.05},
	{"spells", wandering(0.05, 20), 4000, 4000, 0.1},
	{"long spells", wandering(0.05, 400), 4000, 4000, 1},
	{"drift", wandering(0.005, 4000), 4000, 4000, 0.1},
	{"restarts", restarting(0.02), 2000, 2000, 1},
	{"two sizes", independent(func(r *rand.Rand) float64 { return float64(1+3*r.IntN(2)) * lognormal(r, 0.02) }), 4000, 3000, 0.1},
	{"timer's steps", func(r *rand.Rand, _ int) func() float64 {
		return func() float64 { return 1024 * math.Floor(3.5+r.Float64()) }
	}, 4000, 4000, 0.1},
}

// simulate returns the figures of a span in two runs, the second of which has been changed. Apart from their noise, runs differ
// by about 0.7% throughout.
func simulate(r *rand.Rand, j judge, kind noise, oldLen, newLen int, change func(float64) float64) []figure {
	run := func(n int, change func(float64) float64) *series {
		s, next, speed := newSeries(spanCells, new(uint64)), kind(r, n), lognormal(r, 0.005)
		for range n {
			if v := next(); v < 1e4 { // a timer's steps do not scale
				s.add(change(v))
			} else {
				s.add(change(v * speed))
			}
		}
		return &s
	}
	return j.figures(run(oldLen, func(v float64) float64 { return v }), run(newLen, change), 1, mean, p50, p10, p95, p99)
}

// rate returns the share of simulated spans whose figures pass a test. The intervals are as wide as in a log of 500 names.
func rate(kind noise, oldLen, newLen int, change func(*rand.Rand, float64) float64, test func([]figure) bool) float64 {
	r, j := rand.New(rand.NewPCG(1, uint64(oldLen))), judge{newLevel(risk / (500 * figuresOfSpan)), DefaultNoise}
	passed, n := 0, *trials
	for range n {
		if test(simulate(r, j, kind, oldLen, newLen, func(v float64) float64 { return change(r, v) })) {
			passed++
		}
	}
	return float64(passed) / float64(n)
}

func times(factor float64) func(*rand.Rand, float64) float64 {
	return func(_ *rand.Rand, v float64) float64 { return v * factor }
}

func isSlower(figures []figure) bool {
	return slices.ContainsFunc(figures, func(f figure) bool { return f.low > 1 })
}

func TestEqualRunsShowNoChangeAndARealOneIsFound(t *testing.T) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			alarms := rate(s.noise, s.oldLen, s.newLen, times(1), func(f []figure) bool { return len(changes(f)) > 0 })
			assert.LessOrEqual(t, alarms, 0.002)
			result := fmt.Sprintf("false alarms %.3f%%", 100*alarms)
			for _, change := range []float64{0.05, 0.1, 1} {
				if change != s.found && !testing.Verbose() {
					continue
				}
				missed := 0
				found := rate(s.noise, s.oldLen, s.newLen, times(1+change), func(figures []figure) bool {
					if slices.ContainsFunc(figures, func(f figure) bool { return f.low > 1+change || f.high < 1+change }) {
						missed++
					}
					return isSlower(figures)
				})
				if change >= s.found {
					assert.GreaterOrEqual(t, found, 0.9, "a change of %v", change)
				}
				assert.LessOrEqual(t, missed, *trials/500, "intervals that miss a change of %v", change)
				result += fmt.Sprintf("; %s found %.1f%%, outside an interval %d", percent(change), 100*found, missed)
			}
			t.Log(result)
		})
	}
}

func TestAChangeOfTheTailAloneIsFound(t *testing.T) {
	for name, kind := range map[string]noise{"steady": steady, "warm-up": warmingUp} {
		// The mean goes up by 1.5%, which is within the noise between runs.
		change := func(r *rand.Rand, v float64) float64 { return v * (1 + 0.5*float64(r.IntN(33)/32)) }
		found := rate(kind, 8000, 8000, change, func(figures []figure) bool {
			changed := changes(figures)
			return len(changed) == 1 && changed[0].measure == p99 && changed[0].low > 1
		})
		t.Logf("%s: found %.1f%%", name, 100*found)
		assert.GreaterOrEqual(t, found, 0.9, name)
	}
}

func TestAMillionAlikeSpansGiveNoThinInterval(t *testing.T) {
	r, j := rand.New(rand.NewPCG(3, 4)), judge{newLevel(risk), 0}
	for _, f := range simulate(r, j, wandering(0.05, 50_000), 1e6, 1e6, func(v float64) float64 { return v }) {
		assert.False(t, f.changed(), f.name)
		assert.Greater(t, f.high/f.low, 1.04, f.name)
	}
}

func TestMemoryStopsGrowing(t *testing.T) {
	l := NewLog("log", Options{})
	add := func(n int) uint64 {
		for i := range n {
			require.NoError(t, l.Add(&profile.Record{Name: "a", Duration: 5, Traced: true}, []profile.KernelStats{{Name: "k", Count: uint64(i % 3), Total: 2}}))
		}
		return l.memory
	}
	early := add(2 * spanCells)
	assert.Equal(t, early, add(8*spanCells))
	assert.Less(t, early, uint64(256<<10))
}

func TestStudentsCriticalValues(t *testing.T) {
	for freedom, want := range map[int]float64{1: 12.706, 2: 4.303, 4: 2.776, 9: 2.262, 30: 2.042} {
		assert.InDelta(t, want, newLevel(0.05).student(freedom), 0.001, freedom)
	}
	assert.InDelta(t, 3.646, newLevel(0.001).student(30), 0.001)
	assert.InDelta(t, 1.960, newLevel(0.05).normal(), 0.001)
}
