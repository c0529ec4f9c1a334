package pprofbuild

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	pprof "github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/profile"
)

const ms = time.Millisecond

var epoch = time.Unix(1000, 0)

// samplesOf returns a line for each sample, and the comments.
func samplesOf(t *testing.T, write func(io.Writer) error) (lines []string, comments string) {
	t.Helper()
	var b bytes.Buffer
	require.NoError(t, write(&b))
	p, err := pprof.Parse(&b)
	require.NoError(t, err)
	for _, s := range p.Sample {
		var names []string
		for _, l := range slices.Backward(s.Location) {
			names = append(names, l.Line[0].Function.Name)
		}
		line := fmt.Sprint(strings.Join(names, ">"), " ", time.Duration(s.Value[hostTime]+s.Value[gpuTime]), " ", s.Label["process"])
		if len(s.Value) > kernelCount && s.Value[kernelCount] > 0 {
			line += fmt.Sprint(" x", s.Value[kernelCount])
		}
		lines = append(lines, line)
	}
	return lines, strings.Join(p.Comments, "\n")
}

func sum(span, name string, count uint64, total time.Duration) []profile.KernelStats {
	return []profile.KernelStats{{Span: span, Name: name, Count: count, Total: total}}
}

var (
	model = profile.Record{Name: "model", ID: 1, StreamID: 1, Start: epoch, Duration: 10 * ms, Traced: true, Busy: 7 * ms, Process: "a"}
	layer = profile.Record{Name: "layer", ID: 2, Parent: 1, StreamID: 1, Start: epoch.Add(ms), Duration: 6 * ms, Traced: true, Busy: 5 * ms, Process: "a"}
	call  = profile.Record{Name: "call", ID: 3, Device: -1, Start: epoch, Duration: 9 * ms, Traced: true, Busy: 8 * ms, Process: "b", From: "main.serve (/a b/main.go:42)"}
)

func TestALogHasItsSumsUnderTheirSpans(t *testing.T) {
	l := NewLog()
	require.NoError(t, l.Add(&layer, sum("layer", "gemm", 3, 5*ms)))
	require.NoError(t, l.Add(&model, sum("model", "norm", 1, 2*ms)))
	require.NoError(t, l.Add(&call, sum("call", "gemm", 4, 8*ms)))
	require.NoError(t, l.Add(nil, sum("", "copy", 2, ms)))
	lines, _ := samplesOf(t, l.Write)
	assert.ElementsMatch(t, []string{
		"model 2ms [a]", "model>norm 2ms [a] x1", "model>layer 1ms [a]", "model>layer>gemm 5ms [a] x3",
		"main.serve>call 9ms [b]", "main.serve>call>gemm 8ms [b] x4", "(no span)>copy 1ms [] x2",
	}, lines)
}

func TestARestoredRecorderHasItsSumsAndNotItsSingleKernels(t *testing.T) {
	b := New(false)
	single := profile.Record{Kind: profile.KindKernel, Name: "gemm", ID: 9, Parent: 2, StreamID: 1, Start: layer.Start, Duration: ms}
	b.AddRestored([]profile.Record{single, layer, model}, slices.Concat(sum("layer", "gemm", 3, 5*ms), sum("model", "norm", 1, 2*ms)), 7)
	lines, comments := samplesOf(t, b.Write)
	assert.ElementsMatch(t, []string{"model 2ms [a]", "model>norm 2ms [] x1", "model>layer 1ms [a]", "layer>gemm 5ms [] x3"}, lines)
	assert.Contains(t, comments, "has all: 7")
}

func TestNoTimeCountsTwiceAcrossTheParts(t *testing.T) {
	for _, device := range []int{0, -1} {
		l, n := NewLog(), partSpans+10
		for i := range n {
			step := profile.Record{Name: "step", ID: uint64(i + 2), Parent: 1, Device: device, Start: epoch.Add(time.Duration(i) * ms), Duration: ms}
			require.NoError(t, l.Add(&step, nil))
		}
		require.NoError(t, l.Add(&profile.Record{Name: "epoch", ID: 1, Device: device, Start: epoch, Duration: time.Duration(n+5) * ms}, nil))
		lines, comments := samplesOf(t, l.Write)
		assert.ElementsMatch(t, []string{"step 1m5.536s []", "epoch>step 10ms []", "epoch 5ms []"}, lines)
		assert.Contains(t, comments, "more than one: 1")
	}
}

func TestProcessesAreApartAndNotableRecordsAreLeftOut(t *testing.T) {
	b := New(true)
	b.AddRecords([]profile.Record{
		{Name: "step", Process: "a", Start: epoch, Duration: time.Hour, Notable: true},
		{Name: "step", Process: "a", Start: epoch, Duration: 2 * ms},
		{Name: "step", Process: "b", Start: epoch, Duration: 3 * ms},
	})
	lines, _ := samplesOf(t, b.Write)
	assert.Equal(t, []string{"step 2ms [a]", "step 3ms [b]"}, lines)
}

func TestFromIsReadAsAPlace(t *testing.T) {
	assert.Equal(t, []place{{function{name: "main.(*T).f", file: "C:/a (b)/c.go"}, 42}}, placesOf(nil, "main.(*T).f (C:/a (b)/c.go:42)"))
	assert.Equal(t, []place{{function: function{name: "anywhere"}}}, placesOf(nil, "anywhere"))
}
