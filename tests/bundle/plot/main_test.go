package main

import (
	"encoding/xml"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestThePlotPlacesTheMediansOfWhatWasMeasuredAndNothingElse(t *testing.T) {
	picture, err := parse(`goos: linux
BenchmarkLengths/50us/steady-16 	 1	 100000 block-p50-ns	 10000 wait-p50-ns	 100 wait-cpu-%
BenchmarkLengths/1s/steady-16 1 300000 block-p50-ns 900000 wait-p50-ns 0.51 wait-cpu-%
BenchmarkLengths/1s/steady-16 1 300000 block-p50-ns 90000 wait-p50-ns 0.51 wait-cpu-%
BenchmarkLengths/1s/steady 1 300000 block-p50-ns 100000 wait-p50-ns 0.51 wait-cpu-%
BenchmarkLengths/2s/steady-16 	--- FAIL: BenchmarkLengths
BenchmarkTwoStreams/5ms/steady-16 1 200000 block-p50-ns 4 block-cpu-% 80000 wait-p50-ns 9 wait-cpu-%
`).draw()
	require.NoError(t, err)

	var svg struct {
		Panels []struct {
			Curves []struct {
				Points string `xml:"points,attr"`
			} `xml:"polyline"`
		} `xml:"g"`
	}
	require.NoError(t, xml.Unmarshal([]byte(picture), &svg))
	require.Len(t, svg.Panels, 2)
	var points []string
	for _, c := range svg.Panels[0].Curves {
		points = append(points, c.Points)
	}
	// The axis runs from 10 µs / 1.3 to 300 µs * 1.3, over 250 pixels.
	assert.Equal(t, []string{"0.0,233.3 380.0,86.7", "", "0.0,86.7 380.0,16.7", "", "", ""}, points)
}

func TestTooFewFiguresAreAnError(t *testing.T) {
	for _, input := range []string{
		"BenchmarkLoad 1 1 ns/op",
		"BenchmarkLengths/1s/steady 1 1 wait-p50-ns 1 wait-cpu-%",
		"BenchmarkLengths/1s/steady 1 1 wait-p50-ns\nBenchmarkLengths/2s/steady 1 1 wait-p50-ns",
	} {
		_, err := parse(input).draw()
		assert.Error(t, err, input)
	}
}
