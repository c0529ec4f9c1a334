package driver_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

// A reset can come between the check for one and the read, and before CUDA 12 there is no check.
func TestHostWordsThatHaveBeenUnmappedDoNotCrashTheProcess(t *testing.T) {
	gone, err := syscall.Mmap(-1, 0, 4096, syscall.PROT_NONE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, syscall.Munmap(gone)) })
	r := fixture.Sim(t, func(api *driver.API) {
		alloc := api.MemHostAlloc
		api.MemHostAlloc = func(c driver.RawContext, n int) (driver.HostWords, driver.Result) {
			words, result := alloc(c, n)
			words.Load = func(_ int, into []uint64) { into[0] = uint64(gone[0]) }
			return words, result
		}
	})
	fixture.CaptureLog(t)
	p, _ := r.Profiler(profile.Breadcrumbs())
	span := p.Start(t.Context(), r.Stream(), "k")
	r.Sim.Fault(700)
	span.End()
	rec, err := span.Result(r.Soon())
	assert.ErrorIs(t, err, driver.ErrDeviceFault)
	assert.Equal(t, profile.StateUnknown, rec.State)
}
