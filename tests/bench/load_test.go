package bench

import (
	"testing"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/tests/cudatest"
)

// BenchmarkLoad means something only as the first in its process, with -benchtime 1x.
func BenchmarkLoad(b *testing.B) {
	start := time.Now()
	_, _ = driver.Load() // Require reports any error
	took := time.Since(start)
	cudatest.Require(b)
	b.ReportMetric(float64(took), "ns/op")
}
