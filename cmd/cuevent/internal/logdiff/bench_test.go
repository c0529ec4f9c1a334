package logdiff_test

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/cmd/cuevent/internal/logdiff"
	"github.com/cuevent/cuevent/profile"
)

// BenchmarkAdd adds a span with ten kernels.
func BenchmarkAdd(b *testing.B) {
	var kernels []profile.KernelStats
	for i := range 10 {
		kernels = append(kernels, kernel(fmt.Sprint("kernel", i), 2, us))
	}
	for _, by := range [][]string{nil, {"batch"}} {
		b.Run(fmt.Sprint("by=", by), func(b *testing.B) {
			l, span := logdiff.NewLog("log", logdiff.Options{By: by}), gpu("bert", ms, slog.Int("batch", 8))
			span.Traced = true
			for b.Loop() {
				span.ID++
				require.NoError(b, l.Add(&span, kernels))
			}
		})
	}
}
