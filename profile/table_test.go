package profile_test

import (
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/texttest"
	"github.com/cuevent/cuevent/profile"
)

func TestTheTableKeepsHostSpansApartAndSaysHowBusyEachGPUWas(t *testing.T) {
	const ms = time.Millisecond
	upload, matmul := busyFor("upload", 0, 1, 0, ms), busyFor("matmul", 0, 2, 6*ms, 4*ms)
	matmul.Queued, matmul.Ended = matmul.Start.Add(-2*ms), matmul.Start.Add(3*ms)
	r := recorderOf(9, busyFor("request", -1, 0, 0, 9*ms), upload, matmul, busyFor("upload", 1, 3, 0, ms))
	assert.Equal(t, `  count  failed  total  mean  p50  p95  p99  max  queue-mean  queue-p99  host-mean  host-p99  name
      1       0    4ms   4ms  4ms  4ms  4ms  4ms         2ms        2ms        3ms       3ms  matmul on GPU 0
      1       0    1ms   1ms  1ms  1ms  1ms  1ms           -          -         0s        0s  upload on GPU 0
      1       0    1ms   1ms  1ms  1ms  1ms  1ms           -          -         0s        0s  upload on GPU 1

  count  failed  total  mean  p50  p95  p99  max  host span
      1       0    9ms   9ms  9ms  9ms  9ms  9ms  request

GPU 0: in spans for 5ms of 10ms (50%), of which up to 3ms waiting for the host; longest gap 5ms, between upload and matmul
GPU 1: in spans for 1ms of 1ms (100%), of which up to 0s waiting for the host
`, tableOf(t, r))
}

func TestATableOfHostSpansHasNoColumnsForTheGPU(t *testing.T) {
	assert.Equal(t, ""+
		"  count  failed  total  mean  p50  p95  p99  max  host span\n"+
		"      1       0    1µs   1µs  1µs  1µs  1µs  1µs  request\n", tableOf(t, recorderOf(1, busyFor("request", -1, 0, 0, us))))
}

func TestTheTableGivesNoShareOfAnEmptyWindow(t *testing.T) {
	assert.NotContains(t, tableOf(t, recorderOf(1, busyFor("k", 0, 1, 0, 0))), "GPU 0")
}

func TestTheTableEscapesTheNamesAroundAGap(t *testing.T) {
	r := recorderOf(2, busyFor(texttest.Awkward, 0, 1, 0, us), busyFor(texttest.Awkward, 0, 1, 2*us, us))
	assert.Contains(t, tableOf(t, r), "between "+texttest.Shown+" and "+texttest.Shown+"\n")
}

func TestTheTableCountsSpansThatWereCutShort(t *testing.T) {
	r := recorderOf(0, profile.Record{Name: strings.Repeat("n", 1025)})
	assert.Contains(t, tableOf(t, r), "\n\nspans whose name, attributes or links were cut short: 1\n")
}

func TestTheTableIsOfOneMomentWhileRecordsArrive(t *testing.T) {
	const spans = 2000
	r := recorderOf(spans, busyFor("k", 0, 1, 0, us))
	fed := make(chan struct{})
	go func() {
		defer close(fed)
		for i := time.Duration(1); i < spans; i++ {
			r.Handle(t.Context(), busyFor("k", 0, 1, i*us, us))
			runtime.Gosched()
		}
	}()
	defer func() { <-fed }()
	for count := ""; count != strconv.Itoa(spans); {
		table := tableOf(t, r)
		row := strings.Fields(strings.Split(table, "\n")[1])
		count = row[0]
		require.Contains(t, table, "in spans for "+row[2]+" of", "the GPU was busy for the total of its spans")
	}
}
