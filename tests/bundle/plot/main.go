// Command plot draws the README's picture of the waits from the output of BenchmarkLengths.
// A point is the median of its runs, and other lines of the input are ignored.
//
//	go run ./tests/bundle/plot <results/benchmarks.txt >docs/waits.svg
package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

func main() {
	log.SetFlags(0)
	input, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	svg, err := parse(string(input)).draw()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(svg)
}

type figure struct {
	length        time.Duration
	pattern, unit string // such as "steady" and "wait-p50-ns"
}

// results has a value from each run.
type results map[figure][]float64

var resultLine = regexp.MustCompile(`(?m)^BenchmarkLengths/(\w+)/([a-z]+)(?:-\d+)?[ \t]+\d+[ \t]+(.*)`)

func parse(input string) results {
	r := results{}
	for _, m := range resultLine.FindAllStringSubmatch(input, -1) {
		length, err := time.ParseDuration(m[1])
		if err != nil {
			continue
		}
		for pair := range slices.Chunk(strings.Fields(m[3]), 2) {
			if v, err := strconv.ParseFloat(pair[0], 64); err == nil && len(pair) == 2 {
				f := figure{length, m[2], pair[1]}
				r[f] = append(r[f], v)
			}
		}
	}
	return r
}

// lengths returns the kernel lengths that were measured, shortest first.
func (r results) lengths() (lengths []time.Duration) {
	for f := range r {
		lengths = append(lengths, f.length)
	}
	slices.Sort(lengths)
	return slices.Compact(lengths)
}

// median is 0 if f was not measured.
func (r results) median(f figure) float64 {
	values := slices.Sorted(slices.Values(r[f]))
	if len(values) == 0 {
		return 0
	}
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
