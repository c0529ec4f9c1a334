//go:build (amd64 || arm64) && !android && !nocuda

package bench

import (
	"testing"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

// The first product of a shape loads its kernels, so this stalls only once in a process.
func BenchmarkDeadlineCublas(b *testing.B) {
	var (
		create    func(handle *uintptr) int32
		setStream func(handle uintptr, s driver.RawStream) int32
		multiply  func(handle uintptr, flipA, flipB, m, n, k int32, alpha *float32, a uint64, rowsA int32,
			b uint64, rowsB int32, beta *float32, c uint64, rowsC int32) int32
	)
	lib := openCublas(b)
	purego.RegisterLibFunc(&create, lib, "cublasCreate_v2")
	purego.RegisterLibFunc(&setStream, lib, "cublasSetStream_v2")
	purego.RegisterLibFunc(&multiply, lib, "cublasSgemm_v2")
	deadlines(b, func(r *fixture.Fixture) func() (*driver.Stream, func()) {
		const n, size = 1024, 4 * 1024 * 1024
		held, own, handle, one := r.Stream(), r.Stream(), new(uintptr), new(float32)
		memory, result := r.Driver.API().MemAlloc(r.Context.Raw(), 3*size)
		require.Zero(b, result)
		do := func(f func() int32) error { return r.Context.Do(func() error { return driver.Result(f()).Err() }) }
		require.NoError(b, do(func() int32 { return create(handle) | setStream(*handle, own.Raw()) }))
		*one = 1
		product := func() int32 {
			return multiply(*handle, 0, 0, n, n, n, one, memory, n, memory+size, n, one, memory+2*size, n)
		}
		return func() (*driver.Stream, func()) { return held, r.Behind(func() error { return do(product) }, held) }
	})
}

func openCublas(b *testing.B) uintptr {
	for _, folder := range []string{"", "/usr/local/cuda/lib64/"} {
		for _, name := range []string{"libcublas.so.13", "libcublas.so.12"} {
			if lib, err := purego.Dlopen(folder+name, purego.RTLD_NOW); err == nil {
				return lib
			}
		}
	}
	b.Skip("cuBLAS is not installed")
	return 0
}
