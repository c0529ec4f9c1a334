//go:build !nocuda && !android && linux && (amd64 || arm64)

package nvml_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/nvml"
	"github.com/cuevent/cuevent/internal/testutil/testtool"
)

func open(t *testing.T, init, reasons string) *nvml.Library {
	testtool.NeedCC(t)
	dir := testtool.Dir(t)
	require.NoError(t, testtool.CompileShared(filepath.Join(dir, "libnvidia-ml.so.1"), "testdata/nvml.c", "-DINIT="+init, "-DREASONS="+reasons))
	return nvml.Open(filepath.Join(dir, "libcuda.so.1"))
}

func TestTheClockComesFromTheLibraryBesideTheDriver(t *testing.T) {
	for function, want := range map[string]uint64{
		"nvmlDeviceGetCurrentClocksEventReasons": 1<<40 | 4, "nvmlDeviceGetCurrentClocksThrottleReasons": 1<<40 | 4, "neither": 0,
	} {
		l := open(t, "0", function)
		require.NotNil(t, l)
		mhz, reasons, ok := l.Clock("00000000:3b:00.0")
		assert.Equal(t, []any{1650, want, true}, []any{mhz, reasons, ok}, function)
		_, _, ok = l.Clock("00000000:3c:00.0")
		assert.False(t, ok)
	}
	assert.Nil(t, open(t, "9", "neither"), "it did not start")
}
