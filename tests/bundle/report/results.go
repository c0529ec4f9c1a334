package main

import (
	"bufio"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

type key struct{ benchmark, unit string }

type results map[key][]float64

var resultLine = regexp.MustCompile(`^Benchmark(\S+?)(?:-\d+)?\s+\d+\s+(.*)`)

func parse(in io.Reader) (results, error) {
	r := results{}
	lines := bufio.NewScanner(in)
	for lines.Scan() {
		m := resultLine.FindStringSubmatch(lines.Text())
		if m == nil {
			continue
		}
		for pair := range slices.Chunk(strings.Fields(m[2]), 2) {
			if v, err := strconv.ParseFloat(pair[0], 64); err == nil && len(pair) == 2 {
				k := key{m[1], pair[1]}
				r[k] = append(r[k], v)
			}
		}
	}
	return r, lines.Err()
}

// sorted returns a result of each run. A benchmark that compares several ways puts each one's
// name before its units, and that name follows the benchmark's here, as in "Saturated wait".
func (r results) sorted(benchmark, unit string) []float64 {
	if name, way, ok := strings.Cut(benchmark, " "); ok {
		benchmark, unit = name, way+"-"+unit
	}
	return slices.Sorted(slices.Values(r[key{benchmark, unit}]))
}

// median is NaN if there is no such result.
func (r results) median(benchmark, unit string) float64 {
	values := r.sorted(benchmark, unit)
	if len(values) == 0 {
		return math.NaN()
	}
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
