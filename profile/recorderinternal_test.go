package profile

import (
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These let the tests do what a profiler does to a Recorder.

func (r *Recorder) AddLateBusy(name string, busy time.Duration) { r.addLateBusy(name, busy) }
func (r *Recorder) TracingBegan(t time.Time)                    { r.tracingBegan(t) }

func TestAStuckKernelWithNoKnownLaunchHasNoAgeAndNoEnd(t *testing.T) {
	var b strings.Builder
	require.NoError(t, (&snapshot{inFlight: []Record{{Kind: KindKernel, Name: "spin", State: StateRunning, Duration: time.Second}}}).writeInFlight(&b))
	assert.Equal(t, []string{"-", "running", "up", "to", "1s"}, strings.Fields(strings.Split(b.String(), "\n")[3])[:5])
	assert.NotContains(t, b.String(), "End")
}

func TestAnAttrCounterKnowsOnlyTheSameSliceAgain(t *testing.T) {
	var c attrCounter
	two, other := []slog.Attr{slog.String("a", "1"), slog.String("b", "22")}, []slog.Attr{slog.String("a", "333")}
	for _, attrs := range [][]slog.Attr{nil, two, two, two[:1], other, other, nil, two} {
		assert.Equal(t, attrBytes(attrs), c.bytes(attrs))
	}
}

// BenchmarkRecorderAddKernel gives a full Recorder the kernels of a model in turn, and the Call of each 640, as a profiler does.
func BenchmarkRecorderAddKernel(b *testing.B) {
	const limit = 10_000
	var names [64]string
	for i := range names {
		names[i] = "sm90_xmma_gemm_f16f16_f16f32_f32_tn_n_tilesize128x128x64_" + strconv.Itoa(i)
	}
	r, rec := NewRecorder(limit), Record{
		Kind: KindKernel, ParentName: "bert", Stream: "CUDA stream 13", Start: time.Now(), Duration: 5 * time.Microsecond,
		Attrs: []slog.Attr{slog.String("name", names[0]), slog.String("grid", "128x1x1"), slog.String("block", "256x1x1")},
	}
	add := func() {
		if rec.ID++; rec.ID >= rec.Parent {
			r.add(&Record{ID: rec.ID, Name: "bert", Device: -1, Start: rec.Start})
			rec.ID, rec.Parent = rec.ID+1, rec.ID+641
		}
		rec.Name = names[rec.ID%uint64(len(names))]
		r.add(&rec)
	}
	for range limit {
		add()
	}
	b.ReportAllocs()
	for b.Loop() {
		add()
	}
}
