package bench

import (
	"runtime"
	"testing"
	"time"

	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/internal/testutil/simload"
)

// BenchmarkRaces gives the time of a round in the simulator, and how many times as long ten times
// the rounds take. The two lengths take turns.
func BenchmarkRaces(b *testing.B) {
	const few, many = 5_000, 50_000
	for _, load := range simload.All {
		b.Run(load.Name, func(b *testing.B) {
			run := func(rounds int) float64 {
				round := load.Start(fixture.Sim(b))
				runtime.GC()
				start := time.Now()
				for range rounds {
					round()
				}
				return float64(time.Since(start))
			}
			var each, ratios []float64
			for b.Loop() {
				short, long := run(few), run(many)
				each, ratios = append(each, long/many), append(ratios, long/short)
			}
			b.ReportMetric(quantile(each, 0.5), "ns/op")
			b.ReportMetric(quantile(ratios, 0.5), "times")
		})
	}
}
