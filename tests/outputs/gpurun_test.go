package outputs

import (
	"compress/gzip"
	"encoding/json"
	"log/slog"
	"maps"
	"math"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/profile"
)

// gpuRun returns the records behind the trace that "examples/server -requests 2000 -out DIR" wrote on
// an NVIDIA H200 with driver 580.178.04. Some batches have a slow kernel, and some a stalled host.
func gpuRun(t *testing.T) *profile.Recorder {
	f, err := os.Open("testdata/server-h200.json.gz")
	require.NoError(t, err)
	defer f.Close()
	unzipped, err := gzip.NewReader(f)
	require.NoError(t, err)
	var trace struct {
		OtherData   struct{ Origin time.Time }
		TraceEvents []struct {
			Name     string
			PID, TID int
			TS, Dur  float64
			Args     struct {
				Name        string
				ID          uint64
				Links       []uint64
				Attrs       map[string]int
				Waited      float64 `json:"waited_us"`
				HostDelay   float64 `json:"host_delay_us"`
				Uncertainty float64 `json:"uncertainty_us"`
			}
		}
	}
	require.NoError(t, json.NewDecoder(unzipped).Decode(&trace))

	duration := func(micros float64) time.Duration { return time.Duration(math.Round(micros * 1000)) }
	r, streams := profile.NewRecorder(len(trace.TraceEvents)), map[int]string{}
	for _, e := range trace.TraceEvents {
		if e.Name == "thread_name" {
			streams[e.TID] = e.Args.Name
		}
		if e.Args.ID == 0 {
			continue
		}
		rec := profile.Record{
			Name: e.Name, ID: e.Args.ID, Links: e.Args.Links, Device: e.PID - 2,
			Start: trace.OtherData.Origin.Add(duration(e.TS)), Duration: duration(e.Dur), Uncertainty: duration(e.Args.Uncertainty),
		}
		rec.Queued, rec.Ended = rec.Start.Add(-duration(e.Args.Waited)), rec.Start.Add(duration(e.Args.HostDelay)-rec.Uncertainty)
		if rec.Device >= 0 {
			rec.Stream, rec.StreamID = streams[e.TID], uint64(e.TID)
		}
		for _, key := range slices.Sorted(maps.Keys(e.Args.Attrs)) {
			rec.Attrs = append(rec.Attrs, slog.Int(key, e.Args.Attrs[key]))
		}
		r.Handle(t.Context(), rec)
	}
	return r
}

func explainsARealRun(t *testing.T, b *browser) {
	b.show(gpuRun(t))
	assert.Contains(t, b.text("#summary"), "3,524 spans")
	assert.Equal(t, "GPU 0|upload|slot 0|slot 1|slot 2|Host|request", b.text("#rows :is(.process, .row)"))
	b.assertInView(`#usage li, #slowest li:nth-child(-n+5), #rows [title^="slot"]`)
	slowest := b.text("#slowest li:nth-child(-n+5)")
	assert.Contains(t, slowest, "batch 7.475ms host delay ≤ 5.57ms")
	assert.Contains(t, slowest, "batch 6.926ms slow on the device")
	assert.Contains(t, slowest, "increment 6.504ms slow on the device")

	b.do("click", "#slowest li:nth-child(n+2) .lead:has(.cause.host)")
	b.do("click", ".linked-from li:last-child .lead")
	assert.Regexp(t, `^request\|.*\|status\|200$`, b.details())
	assert.Contains(t, b.text(".links-to li"), "host delay ≤ 5.57ms")
}
