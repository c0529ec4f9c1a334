//go:build (amd64 || arm64) && !android && !nocuda

package bench

import (
	"testing"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/testutil/cublas"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

// The first product of a shape loads its kernels, so this stalls only once in a process.
func BenchmarkDeadlineCublas(b *testing.B) {
	deadlines(b, func(r *fixture.Fixture) func() (*driver.Stream, func()) {
		const n = 1024
		held, multiply := r.Stream(), cublas.Open(r, r.Stream(), n)
		return func() (*driver.Stream, func()) { return held, r.Behind(func() error { return multiply(n) }, held) }
	})
}
