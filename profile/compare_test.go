package profile_test

import (
	"context"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

// compare times work that takes what base gives next against so many times that.
func compare(r *fixture.Fixture, base func() float64, times float64, opts ...profile.MeasureOption) profile.Comparison {
	s := r.Stream()
	c, err := profile.Compare(context.Background(), s,
		func() error { return r.Spin(s, time.Duration(base())) },
		func() error { return r.Spin(s, time.Duration(base()*times)) }, opts...)
	require.NoError(r.T, err)
	return c
}

func steady() float64 { return 100e3 }

func TestAComparisonSaysWhichIsFaster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fixture.Sim(t)
		assert.Equal(t, "B is faster: B/A is 0.5000 (95% interval 0.5000 to 0.5000), 50µs against 100µs, from 50 pairs", compare(r, steady, 0.5).String())
		assert.Contains(t, compare(r, steady, 1.02, profile.AsGraph()).String(), "B is slower: B/A is 1.0200")
		assert.Contains(t, compare(r, steady, 1).String(), "no difference was shown")
		assert.Contains(t, compare(r, steady, 0).String(), "another stream")

		few := compare(r, steady, 2, profile.Samples(5))
		assert.Equal(t, []float64{2, 0, math.Inf(1)}, []float64{few.Ratio, few.Low, few.High})
	})
}

func TestCompareTakesItsSamplesInPairsOfEitherOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, order := fixture.Sim(t).Stream(), ""
		side := func(name string) func() error { return func() error { order += name; return nil } }
		_, err := profile.Compare(t.Context(), s, side("a"), side("b"), profile.WarmUp(0), profile.Samples(100))
		require.NoError(t, err)
		assert.Regexp(t, `^(ab|ba){100}$`, order)
		assert.True(t, strings.Contains(order, "abba") && strings.Contains(order, "baab") && strings.Contains(order, "aba"), order)
	})
}

func TestTheIntervalHoldsTheTrueRatioAndIsNarrowEnoughToUse(t *testing.T) {
	source := new(rand.PCG)
	random := rand.New(source)
	for name, noise := range map[string]func(run int) float64{
		"normal":      func(int) float64 { return 1 + 0.01*random.NormFloat64() },
		"a long tail": func(int) float64 { return 1 + 0.005/(0.001+random.Float64()) },
		"a drift":     func(run int) float64 { return 1 + 0.001*float64(run) + 0.003*random.NormFloat64() },
	} {
		const trials, ratio = 100, 1.02
		source.Seed(3, 4) // for each, since the map's order varies
		var held, apart int
		synctest.Test(t, func(t *testing.T) {
			r := fixture.Sim(t)
			for range trials {
				run := 0
				c := compare(r, func() float64 { run++; return steady() * noise(run) }, ratio, profile.Samples(50))
				if c.Low <= ratio && ratio <= c.High {
					held++
				}
				if c.Low > 1 {
					apart++
				}
			}
		})
		assert.GreaterOrEqual(t, held, 90, name)
		assert.GreaterOrEqual(t, apart, 90, name)
	}
}
