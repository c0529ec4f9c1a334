// Command report reads benchmark output on stdin, and prints each target with what
// was measured as a Markdown table. A figure is the median of its runs.
package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cuevent/cuevent/internal/text"
)

func main() {
	r, err := parse(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(r.tables())
}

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

// median is NaN if there is no such result.
func (r results) median(benchmark, unit string) float64 {
	values := slices.Sorted(slices.Values(r[key{benchmark, unit}]))
	if len(values) == 0 {
		return math.NaN()
	}
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func format(v float64, unit string) string {
	switch {
	case math.IsNaN(v):
		return "-"
	case strings.Contains(unit, "ns") && v < 100:
		return fmt.Sprintf("%.1fns", v)
	case strings.Contains(unit, "ns"):
		return text.Duration(time.Duration(math.Round(v)))
	case strings.HasSuffix(unit, "-B"):
		return fmt.Sprintf("%.1f MiB", v/(1<<20))
	case strings.HasSuffix(unit, "%"):
		return fmt.Sprintf("%.1f%%", v)
	}
	return fmt.Sprintf("%.4g", v)
}

// tables leaves out the rows of benchmarks that did not run, and counts them.
func (r results) tables() string {
	var b strings.Builder
	absent := 0
	b.WriteString("| Case | Ours | Against | Ratio | At most | |\n|---|---|---|---|---|---|\n")
	for _, t := range targets {
		ours, theirs := r.median(t.ours, t.unit), r.median(t.against, t.unit)
		judged, ratio, limit := ours, "", format(t.most, t.unit)
		if t.against != "" {
			judged = ours / theirs
			ratio, limit = fmt.Sprintf("%.3gx", judged), fmt.Sprintf("%gx", t.most)
		}
		verdict := "met"
		switch {
		case math.IsNaN(judged):
			absent++
			continue
		case math.IsNaN(t.most):
			limit, verdict = "", ""
		case judged > t.most:
			verdict = "MISSED"
		}
		fmt.Fprintf(&b, "| %s | %s | %s | %s | %s | %s |\n", t.what, format(ours, t.unit), format(theirs, t.unit), ratio, limit, verdict)
	}

	b.WriteString("\n| Call | Ours | CuPy | PyTorch | |\n|---|---|---|---|---|\n")
	for _, name := range againstPython {
		ours, cupy, torch := r.median(name, perOp), r.median(name+"/cupy", perOp), r.median(name+"/pytorch", perOp)
		verdict := "met"
		switch {
		case math.IsNaN(ours) || math.IsNaN(cupy) && math.IsNaN(torch):
			absent++
			continue
		case ours >= cupy || ours >= torch:
			verdict = "MISSED"
		}
		fmt.Fprintf(&b, "| %s | %s | %s | %s | %s |\n", name, format(ours, perOp), format(cupy, perOp), format(torch, perOp), verdict)
	}
	if absent > 0 {
		fmt.Fprintf(&b, "\n%d rows were not measured.\n", absent)
	}
	return b.String()
}
