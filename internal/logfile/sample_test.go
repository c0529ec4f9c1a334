package logfile

import (
	"bytes"
	"fmt"
	"log/slog"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/recordjson"
	"github.com/cuevent/cuevent/profile"
)

// samplePath has every line and member of version 1, as two files of one run. Users have such files, so it is never edited. A later version adds its own.
const samplePath = "testdata/version1.jsonl"

const us, ms = time.Microsecond, time.Millisecond

var began = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

func sample(t testing.TB) string {
	data, err := os.ReadFile(samplePath)
	require.NoError(t, err)
	return string(data)
}

func load(t testing.TB, paths ...string) *profile.Recorder {
	t.Helper()
	rec, err := Load(paths, nil)
	require.NoError(t, err)
	return rec
}

func tableOf(t testing.TB, rec *profile.Recorder) string {
	var b strings.Builder
	require.NoError(t, rec.WriteTable(&b))
	return b.String()
}

func TestTheSampleOfVersion1OpensWhole(t *testing.T) {
	const process = "server (pid 7 on gpu-1)"
	rec := load(t, samplePath)
	records := rec.Records()
	require.Len(t, records, 5)
	assert.Equal(t, fmt.Sprintf("%q", []slog.Attr{
		slog.String("text", "é \"\n\xff"), slog.Int("n", -3), slog.Int64("n", 1<<53+1), slog.Uint64("u", 7), slog.Float64("f", 2), slog.Float64("nan", math.NaN()),
		slog.Bool("ok", true), slog.Duration("wait", 1500), slog.Time("at", began.Add(1).In(records[2].Attrs[8].Value.Time().Location())),
		slog.Time("never", time.Unix(1<<40, 0).UTC()), slog.Any("raw", []byte{0, 255}), {}, slog.Group("g", "format", "gpulog", "version", 1),
	}), fmt.Sprintf("%q", records[2].Attrs))
	assert.ErrorIs(t, records[3].Err, driver.ErrDeviceFault)
	assert.ErrorIs(t, records[3].Err, driver.Result(700))
	assert.EqualError(t, records[3].Err, "cuevent: cuEventQuery: CUDA_ERROR_ILLEGAL_ADDRESS (700): device fault")
	assert.Equal(t, "[grid=128x1x1 block=256x1x1] [size=8]", fmt.Sprint(records[0].Attrs, records[1].Attrs))
	for i := range records {
		assert.Equal(t, process, records[i].Process)
		records[i].Attrs, records[i].Err, records[i].Process = nil, nil, ""
	}
	at := began.Add
	assert.Equal(t, []profile.Record{
		{
			Kind: profile.KindKernel, Name: "gemm", ID: 4, Parent: 3, ParentName: "batch", Stream: "compute", StreamID: 1,
			Queued: at(1010 * us), Ended: at(1010 * us), Start: at(1100 * us), Uncertainty: 900, Duration: 1500 * us,
		},
		{
			Name: "batch", ID: 3, Parent: 2, Links: []uint64{1, 2}, Stream: "compute", StreamID: 1, Branch: 1, From: "main.infer (server/main.go:42)",
			Queued: at(ms), Ended: at(1020 * us), Start: at(1050 * us), Uncertainty: 2500, Duration: 2 * ms, Traced: true, Busy: 1850 * us, Idle: 150 * us,
		},
		{Name: "request", ID: 2, Device: -1, Queued: at(500 * us), Ended: at(3500 * us), Start: at(500 * us), Duration: 3 * ms},
		{Name: "job 1025", OverMaxNames: true, ID: 6, Device: 1, Stream: "copy", StreamID: 2, Queued: at(1100 * ms), Start: at(1100 * ms), State: profile.StateRunning},
		{Name: "held", ID: 7, Device: -1, Queued: at(1200 * ms), Ended: at(1201 * ms), Start: at(1200 * ms), Duration: ms},
	}, records)

	kernels := []profile.KernelStats{
		{Span: "batch", Name: "gemm", Kind: profile.KindKernel, Count: 3, Total: 1800 * us, Mean: 600 * us, Max: 1500 * us},
		{Span: "batch", Name: "copy host to device", Kind: profile.KindCopy, Count: 1, Total: 50 * us, Mean: 50 * us, Max: 50 * us},
		{Name: "fill", Kind: profile.KindFill, Device: 1, Count: 4, Total: 8 * us, Mean: 2 * us, Max: 2 * us},
	}
	losses := profile.Losses{Unsampled: 1, OverLimit: 2, Renamed: 3, Undelivered: 4, Overrun: 5, Truncated: 6, Kernels: 7}
	assert.Equal(t, kernels, rec.Kernels())
	assert.Equal(t, losses, rec.Losses())
	table := tableOf(t, rec)
	assert.Contains(t, table, process+": built as example.com/server v1.4.0, go1.26.8, revision 0123abc, with changes; GPU 0 is NVIDIA H100 80GB HBM3, with CUDA 13.0; GPU 1 is")
	assert.Contains(t, table, "the log was closed at 2027-03-01 12:00:02.000 UTC")
	assert.Contains(t, table, "had no room to list: 3 of")
	assert.Regexp(t, `in flight when the log ended: 1\n.*\n +2s +running +2s +session on the host.*main.go:20`, table)

	scanned := map[string][]profile.KernelStats{}
	lacks, err := Scan([]string{samplePath}, nil, func(span *profile.Record, sums []profile.KernelStats) error {
		name := "none"
		if span != nil {
			name = span.Name
		}
		scanned[name] = append(scanned[name], sums...)
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, map[string][]profile.KernelStats{"batch": kernels[:2], "none": kernels[2:], "request": nil, "job 1025": nil, "held": nil}, scanned)
	assert.Equal(t, Lacks{losses, []string{
		"the last time at which a full or slow disk cost records: 2027-03-01 12:00:01.000 UTC, in " + process,
		"spans that had no record yet at the end, and that the log had no room to list: 3 of " + process,
	}}, lacks)
}

func TestThisReleaseWritesTheSampleAsItIs(t *testing.T) {
	var d recordjson.Decoder
	for want := range strings.Lines(sample(t)) {
		var l line
		var got []byte
		h, _, err := findHeader(bytes.TrimSpace([]byte(want)))
		require.NoError(t, err)
		if h == nil {
			require.NoError(t, l.read(&d, []byte(want)))
		}
		switch {
		case h != nil:
			got = h.Append(nil)
		case l.kind == recordLine:
			got, err = AppendRecord(nil, &l.record)
		case l.kind == pendingLine:
			got, err = AppendPending(nil, &l.record, l.time)
		case l.kind == sumsLine:
			got = l.sums.Append(nil)
		case l.kind == statusLine:
			got = l.status.Append(nil)
		default:
			got = AppendLost(nil, l.time)
		}
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
}
