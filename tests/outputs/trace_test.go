package outputs

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cuevent/cuevent/internal/testutil/texttest"
)

// A reading is what a reader made of a trace. Each span of a track is written
// as "parent > name microseconds".
type reading struct {
	Tracks   map[string][]string
	Flows    []string
	Warnings []string
}

var wantTracks = map[string][]string{
	"Host/spans":                {"request 999"},
	"GPU 0/compute":             {"step 600", "step > matmul 200", "step > softmax 50"},
	"GPU 0/compute (overlap 1)": {"crossing 220"},
	"GPU 1/" + texttest.Shown:   {texttest.Shown + " 100"},
}

// wantKernelTracks are those of oneCall.
var wantKernelTracks = map[string][]string{
	"Host/spans":                   {"bert 600"},
	"GPU 0/compute":                {"step 200"},
	"GPU 0/compute kernels":        {"scale 103", texttest.Shown + " 103"},
	"GPU 0/CUDA stream 13 kernels": {"copy host to device 50", gemm + " 300", "softmax 50", "fill 49"},
}

func TestChromesTraceEngineReadsKernels(t *testing.T) {
	needNode(t)
	seen := report[reading](t, "read-devtools.js", saved(t, "trace.json", oneCall().recorder().WriteTrace))

	assert.Subset(t, seen.Tracks, wantKernelTracks)
	assert.Equal(t, []string{"queue step -> step"}, seen.Flows, "it joins only events of one category")
}

func TestSpeedscopeReadsKernels(t *testing.T) {
	t.Parallel()
	needBrowser(t)
	seen := report[reading](t, "read-speedscope.js", saved(t, "trace.json", oneCall().recorder().WriteTrace))

	assert.Empty(t, seen.Warnings)
	assert.Subset(t, seen.Tracks, wantKernelTracks)
}

func TestChromesTraceEngineReadsTheTrace(t *testing.T) {
	needNode(t)
	seen := report[reading](t, "read-devtools.js", saved(t, "trace.json", everyKind().WriteTrace))

	assert.Subset(t, seen.Tracks, wantTracks)
	assert.Equal(t, []string{"upload 100", "upload 50", "download (failed) 0"}, seen.Tracks["GPU 0/copy"])
	var flows []string
	for _, name := range []string{"upload", "upload", "step", "matmul", "softmax", "crossing", texttest.Shown} {
		flows = append(flows, "queue "+name+" -> "+name)
	}
	assert.ElementsMatch(t, flows, seen.Flows)
}

func TestSpeedscopeReadsTheTrace(t *testing.T) {
	t.Parallel()
	needBrowser(t)
	seen := report[reading](t, "read-speedscope.js", saved(t, "trace.json", everyKind().WriteTrace))

	assert.Empty(t, seen.Warnings)
	assert.Subset(t, seen.Tracks, wantTracks)
	assert.Equal(t, []string{"upload 100", "upload 50"}, seen.Tracks["GPU 0/copy"], "speedscope shows no instants")
}
