package profile_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/restore"
	"github.com/cuevent/cuevent/profile"
)

func newRestorer(limit int) restore.Recorder[profile.Record, profile.KernelStats, profile.Losses] {
	return restore.New(limit).(restore.Recorder[profile.Record, profile.KernelStats, profile.Losses])
}

func TestARecorderFromALogShowsItsEndAsThePresent(t *testing.T) {
	log := newRestorer(10)
	crashed := busyFor("hung", 0, 1, 0, 3*time.Second)
	crashed.ID, crashed.Process, crashed.State, crashed.Queued, crashed.Ended, crashed.From = 1, "first", profile.StateRunning, crashed.Start, crashed.Start, "main.f (f.go:1)"
	log.AddInFlight(&crashed, crashed.Start.Add(crashed.Duration))
	for _, start := range []time.Duration{time.Hour, 2 * time.Hour} {
		span, kernel := busyFor("k", -1, 0, start, time.Millisecond), kernelIn("k", "gemm", start, us)
		log.AddKernel(&kernel)
		log.AddSpan(&span)
		log.AddKernelSums(&profile.KernelStats{Span: "k", Name: "gemm", Kind: profile.KindKernel, Count: 5, Total: 10 * us, Max: 3 * us})
	}
	r := log.Finish(restore.Summary[profile.Losses]{Runs: []string{"a run"}, Losses: profile.Losses{Unsampled: 2, Kernels: 4}, Notes: []string{"a note"}}).(*profile.Recorder)

	assert.Equal(t, []uint64{2, 1}, []uint64{r.Stats()[0].Count, r.Recent(time.Minute)[0].Count})
	assert.Equal(t, []profile.KernelStats{{Span: "k", Name: "gemm", Kind: profile.KindKernel, Count: 10, Total: 20 * us, Mean: 2 * us, Max: 3 * us}}, r.Kernels())
	assert.Equal(t, profile.Losses{Unsampled: 2, Kernels: 4}, r.Losses())
	require.Len(t, r.Usage(), 2, "single kernels say nothing of how busy a device was")
	assert.Equal(t, []any{"first", 3 * time.Second}, []any{r.Usage()[0].Process, r.Usage()[0].Busy})
	table := tableOf(t, r)
	assert.Contains(t, table, "\na note\n\nruns in the log:\na run\n\nin flight when the log ended: 1\n")
	var trace strings.Builder
	require.NoError(t, r.WriteTrace(&trace))
	assert.Contains(t, trace.String(), `"runs":["a run"]}`)
	assert.Equal(t, 1, strings.Count(trace.String(), "a run"), "it is not among the losses")
	assert.Regexp(t, `3s +running +3s +hung on GPU 0 of first, .*, from main.f \(f.go:1\)`, table)
}
