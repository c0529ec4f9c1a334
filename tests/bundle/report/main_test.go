package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReportJudgesMediansAndPassesNothingThatDidNotRun(t *testing.T) {
	r, err := parse(strings.NewReader(`goos: linux
BenchmarkQuery-16   	 100	 900 ns/op	 0 B/op	 0 allocs/op
BenchmarkQuery-16   	 100	 150 ns/op	 0 B/op	 0 allocs/op
BenchmarkQuery-16   	 100	 140 ns/op	 0 B/op	 0 allocs/op
BenchmarkQuery/c 100 100.0 ns/op
BenchmarkQuery/cupy 100 149.0 ns/op
BenchmarkElapsed 100 231 ns/op 1 allocs/op
BenchmarkElapsed/c 100 100 ns/op
BenchmarkFence-16 100 200 ns/op
BenchmarkAcquire-16 	--- FAIL: BenchmarkAcquire
`))
	require.NoError(t, err)
	tables := r.tables()
	assert.Contains(t, tables, "| Query, against C | 150ns | 100ns | 1.5x | 1.5x | met |")
	assert.Contains(t, tables, "| Elapsed, against C | 231ns | 100ns | 2.31x | 2.3x | MISSED |")
	assert.Contains(t, tables, "| allocations: Elapsed | 1 | - |  | 0 | MISSED |")
	assert.Contains(t, tables, "| Query | 150ns | 149ns | - | MISSED |")
	assert.NotContains(t, tables, "Fence")
	assert.NotContains(t, tables, "Acquire")
	assert.Contains(t, tables, "rows were not measured")
}
