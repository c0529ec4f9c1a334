//go:build linux && (amd64 || arm64) && !android && !nocuda

package libraries

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/logfile"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpulog"
)

// checkLog compares the soak's log with a Recorder of the same run. Each step must be in the log, or have been in a file that was deleted to keep to maxBytes.
func checkLog(t testing.TB, folder string, maxBytes int64, live *profile.Recorder) {
	const kernelsInStep = soakGraph + soakDirect
	size, deleted := measureLog(t, folder)
	began := time.Now()
	logged, err := gpulog.Read(folder)
	require.NoError(t, err)
	steps, kernels := logged.Stats()[0].Count, logged.Kernels()[0].Count
	t.Logf("result: the log has %d steps and %d kernels in %.1f MiB, after deleting %d steps, and was read in %v",
		steps, kernels, float64(size)/(1<<20), deleted, time.Since(began))

	assert.LessOrEqual(t, size, maxBytes)
	assert.Zero(t, logged.Losses())
	assert.Equal(t, live.Stats()[0].Count, deleted+steps)
	if deleted == 0 {
		assert.Equal(t, live.Stats(), logged.Stats())
		assert.Equal(t, live.Kernels(), logged.Kernels())
	} else { // a step's kernels can be in the file before its own, by up to a round of the tracer's
		assert.InDelta(t, steps*kernelsInStep, kernels, 200*kernelsInStep)
	}

	for by, recorder := range map[string]*profile.Recorder{"recorder": live, "log": logged} {
		slowest, itsKernels := recorder.Slowest("", 1)[0], 0
		for _, rec := range recorder.Records() {
			if rec.Parent == slowest.ID {
				itsKernels++
			}
		}
		t.Logf("result: the slowest step in the %s took %v, %v ago, and has %d kernels", by, slowest.Duration, time.Since(slowest.Start).Round(time.Second), itsKernels)
		assert.Equal(t, recorder.Stats()[0].Max, slowest.Duration, by)
		if slowest.Duration == live.Stats()[0].Max { // if that one has been deleted, the log need not have taken the next for slow
			assert.Equal(t, kernelsInStep, itsKernels, by)
		}
	}
}

// measureLog returns the size of the one run in a folder, and how many spans its first file says that there were before it.
func measureLog(t testing.TB, folder string) (size int64, spansBefore uint64) {
	files, err := os.ReadDir(folder)
	require.NoError(t, err)
	for _, file := range files {
		info, err := file.Info()
		require.NoError(t, err)
		size += info.Size()
	}
	first, err := os.Open(filepath.Join(folder, files[0].Name()))
	require.NoError(t, err)
	defer first.Close()
	var header logfile.Header
	require.NoError(t, json.NewDecoder(first).Decode(&header))
	return size, header.SpansBefore
}
