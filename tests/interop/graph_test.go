//go:build linux && (amd64 || arm64) && !android && !nocuda

package interop

import (
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/testutil/cublas"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

func TestSpansTimeCublasInAGraphThatTheRuntimeCapturesAndLaunches(t *testing.T) {
	const replays = 200
	r, rt := fixture.GPU(t), openCudart(t)
	runtime.LockOSThread() // a capture in global mode ends on the thread where it began
	defer runtime.UnlockOSThread()
	raw, unused := rt.create(t)
	require.Zero(t, rt.eventDestroy(unused))
	s := fixture.Keep(r.Context.StreamFromRaw(raw))(r)
	multiply, sizes := cublas.Open(r, s, 2048), []int32{256, 2048, 1024}
	for _, n := range sizes {
		require.NoError(t, errors.Join(multiply(n), s.Wait(r.Soon()))) // a shape's first use loads its kernels
	}

	p, rec := r.Profiler(profile.InGraphs())
	var graph, exec uintptr
	require.Zero(t, rt.beginCapture(raw, cuda.StreamCaptureModeGlobal))
	r.Layers(p, s, len(sizes), func(i int) { require.NoError(t, multiply(sizes[i])) })
	require.Zero(t, rt.endCapture(raw, &graph))
	require.Zero(t, rt.instantiate(&exec, graph, 0))
	require.Zero(t, rt.graphDestroy(graph))

	require.Zero(t, rt.graphLaunch(exec, raw))
	start := r.Recorded(s)
	for range replays - 1 {
		require.Zero(t, rt.graphLaunch(exec, raw))
	}
	end := r.Recorded(s)
	require.Zero(t, rt.streamSync(raw))
	require.NoError(t, p.Flush(r.Soon()))
	byEvents, err := start.Elapsed(end)
	require.NoError(t, err)

	assert.Zero(t, p.Losses())
	require.Len(t, rec.Records(), replays*len(sizes))
	var byStamps time.Duration
	for _, got := range rec.Records()[len(sizes):] {
		byStamps += got.Duration
	}
	assert.Less(t, byStamps, byEvents)
	assert.Greater(t, byStamps, byEvents/2, "only the gaps between replays are left out")
	stats := rec.Stats()
	assert.Equal(t, []string{"layer 1", "layer 2", "layer 0"}, []string{stats[0].Name, stats[1].Name, stats[2].Name}, "by size")
	t.Logf("result: cuBLAS in a graph: %v, %v and %v a replay; %v in all by stamps, and %v by events",
		stats[2].P50, stats[0].P50, stats[1].P50, byStamps, byEvents)

	require.NoError(t, p.Close())
	assert.Zero(t, rt.graphLaunch(exec, raw), "it outlives the profiler")
	assert.Zero(t, rt.streamSync(raw))
	assert.Zero(t, rt.execDestroy(exec))
}
