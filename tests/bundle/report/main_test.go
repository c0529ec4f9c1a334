package main

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func parsed(t *testing.T, output string) results {
	r, err := parse(strings.NewReader(output))
	require.NoError(t, err)
	return r
}

func TestReportJudgesMediansAndPassesNothingThatDidNotRun(t *testing.T) {
	tables := parsed(t, `goos: linux
BenchmarkSpan-16   	 100	 900 ns/op	 0 B/op	 0 allocs/op
BenchmarkSpan-16   	 100	 150 ns/op	 0 B/op	 0 allocs/op
BenchmarkSpan-16   	 100	 140 ns/op	 0 B/op	 0 allocs/op
BenchmarkSpan/c 100 100.0 ns/op
BenchmarkLoad 100 111 ns/op
BenchmarkLoad/c 100 100 ns/op
BenchmarkElapsed 100 231 ns/op 1 allocs/op
BenchmarkFence-16 100 200 ns/op
BenchmarkPowerCap/long-16 1 1 unslowed
BenchmarkAcquire-16 	--- FAIL: BenchmarkAcquire
`).tables()
	assert.Contains(t, tables, "| Start + End, against C's two timing records | 150ns | 100ns | 1.5x | 1.5x | met |")
	assert.Contains(t, tables, "| 111ns | 100ns | 1.11x | 1.1x | MISSED |")
	assert.Contains(t, tables, "| allocations: Elapsed | 1 | - |  | 0 | MISSED |")
	assert.Contains(t, tables, "not reported as slowed | 1 | - |  | 0 | MISSED |")
	assert.NotContains(t, tables, "Fence")
	assert.NotContains(t, tables, "Acquire")
	assert.NotContains(t, tables, "CuPy")
	assert.Contains(t, tables, "rows were not measured")
}

func TestPairedCallsAreJudgedByTheirRatiosAndNotTheirTimes(t *testing.T) {
	tables := parsed(t, `
BenchmarkAgainstC/Query-16 100 400 ns/op 1.45 high-times 1.41 low-times 200 their-ns 1.43 times
BenchmarkAgainstC/Query-16 100 400 ns/op 1.52 high-times 1.46 low-times 200 their-ns 1.49 times
BenchmarkAgainstC/Query/cupy 100 900 ns/op 1.4 times
BenchmarkAgainstC/Elapsed-16 100 400 ns/op 2.4 times
BenchmarkAgainstC/Elapsed/pytorch 100 100 ns/op 2.5 times
`).tables()
	assert.Contains(t, tables, "| Query, against C | 400ns | 200ns | 1.46x | 1.41 to 1.52 | 1.5x | met |")
	assert.Contains(t, tables, "| 2.4x |  | 2.3x | MISSED |")
	assert.Contains(t, tables, "| Query, as a multiple of C | 1.46x | 1.4x | - | MISSED |")
	assert.Contains(t, tables, "| Elapsed, the same | 2.4x | - | 2.5x | met |")
}

func TestAsGraphIsJudgedOnEitherSideOfCUPTI(t *testing.T) {
	tables := parsed(t, `
BenchmarkExact/spin2us/graph-16 1 2700 ns/op
BenchmarkExact/spin2us/cupti 1 2500 ns/op
BenchmarkExact/spin2us/do_bench 1 6000 ns/op
BenchmarkExact/spin10us/graph-16 1 10000 ns/op
BenchmarkExact/spin100us/graph-16 1 96000 ns/op
BenchmarkExact/spin100us/cupti 1 100000 ns/op
`).tables()
	assert.Contains(t, tables, "| spin2us | 2.7µs | 2.5µs | - | 6µs | - | 200ns | 200ns | met |")
	assert.Contains(t, tables, "| 4µs | 3µs | MISSED |")
	assert.NotContains(t, tables, "spin10us")
}

const waits = `
BenchmarkLengths/50us/steady-16 1 100000 block-p50-ns 10000 wait-p50-ns 100 wait-cpu-%
BenchmarkLengths/1s/steady-16 1 300000 block-p50-ns 100000 wait-p50-ns 0.51 wait-cpu-%
BenchmarkTwoStreams/5ms/steady-16 1 200000 block-p50-ns 4 block-cpu-% 80000 wait-p50-ns 9 wait-cpu-%
`

func TestWaitsAreJudgedAgainstTheWayThatTookTurnsWithThem(t *testing.T) {
	tables := parsed(t, waits).tables()
	assert.Contains(t, tables, "| two streams, 5ms steady | 80µs, 9.0% | 200µs, 4.0% |  |")
	assert.Contains(t, tables, "| two streams, 5ms steady: median, against blocking sync | 80µs | 200µs | 0.4x | 0.5x | met |")
	assert.Contains(t, tables, "| two streams, 5ms steady: CPU, against blocking sync | 9.0% | 4.0% | 2.25x | 2.2x | MISSED |")
	assert.Contains(t, tables, "| 1s steady: CPU | 0.51% | - |  | 0.50% | MISSED |")
}

func TestThePlotPlacesWhatWasMeasuredAndNothingElse(t *testing.T) {
	assert.Empty(t, parsed(t, "BenchmarkLoad 1 1 ns/op").plot())

	var svg struct {
		Panels []struct {
			Curves []struct {
				Points string `xml:"points,attr"`
			} `xml:"polyline"`
		} `xml:"g"`
	}
	require.NoError(t, xml.Unmarshal([]byte(parsed(t, waits).plot()), &svg))
	require.Len(t, svg.Panels, 2)
	var points []string
	for _, c := range svg.Panels[0].Curves {
		points = append(points, c.Points)
	}
	// The axis runs from 10 µs / 1.3 to 300 µs * 1.3, over 250 pixels.
	assert.Equal(t, []string{"0.0,233.3 380.0,86.7", "", "0.0,86.7 380.0,16.7", "", "", ""}, points)
}
