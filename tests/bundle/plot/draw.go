package main

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

// The picture is plain SVG, since a plotting library here would enter every user's module graph.

const (
	panelWidth, panelHeight = 380.0, 250.0
	panelLeft, panelTop     = 70.0, 66.0
	panelPitch              = 470.0
)

var plottedWays = []struct{ way, label, colour string }{
	{"wait", "Stream.Wait", "#0072b2"},
	{"block", "blocking sync", "#d55e00"},
	{"spin", "spinning", "#777777"},
}

// The units of the two panels, each of which follows a way's name.
const p50, cpu = "p50-ns", "cpu-%"

var patterns = []string{"steady", "erratic"}

var dashes = map[string]string{"steady": "none", "erratic": "5 4"}

// An axis is logarithmic.
type axis struct{ least, most float64 }

// share is how far along the axis v lies.
func (a axis) share(v float64) float64 { return math.Log(v/a.least) / math.Log(a.most/a.least) }

// A curve has a value for each kernel length, which is 0 if it was not measured.
type curve struct {
	colour, dashes string
	values         []float64
}

// draw plots the time and the CPU of each way to wait against the kernel's length.
func (r results) draw() (svg string, err error) {
	lengths := r.lengths()
	if len(lengths) < 2 {
		return "", errors.New("the input needs lines of BenchmarkLengths for two kernel lengths or more")
	}
	var b strings.Builder
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %g 364" font-family="sans-serif" font-size="13" fill="#222">`+"\n", 2*panelPitch+10)
	b.WriteString("<title>Time and CPU of a wait, by kernel length</title>\n" + `<rect width="100%" height="100%" fill="#fff"/>` + "\n")
	x := panelLeft
	entry := func(label, colour, dashes string) {
		fmt.Fprintf(&b, `<path d="M%g 18h28" stroke="%s" stroke-width="2" stroke-dasharray="%s"/><text x="%g" y="22">%s</text>`+"\n", x, colour, dashes, x+34, label)
		x += 160
	}
	for _, w := range plottedWays {
		entry(w.label, w.colour, "none")
	}
	for _, pattern := range patterns {
		entry(pattern+" kernels", "#222", dashes[pattern])
	}
	for i, panel := range []struct{ title, unit string }{{"Median time beyond the kernel's", p50}, {"CPU, as a share of one core", cpu}} {
		curves, y := r.curves(lengths, panel.unit)
		if y.most == 0 {
			return "", fmt.Errorf("the input has no figure in %s", panel.unit)
		}
		fmt.Fprintf(&b, `<g transform="translate(%g %g)"><text y="-12" font-weight="bold">%s</text>`+"\n", panelLeft+float64(i)*panelPitch, panelTop, panel.title)
		drawPanel(&b, lengths, curves, y, panel.unit)
		b.WriteString("</g>\n")
	}
	b.WriteString("</svg>\n")
	return b.String(), nil
}

// curves also returns an axis that holds them all.
func (r results) curves(lengths []time.Duration, unit string) (curves []curve, y axis) {
	y.least = math.Inf(1)
	for _, w := range plottedWays {
		for _, pattern := range patterns {
			c := curve{colour: w.colour, dashes: dashes[pattern]}
			for _, length := range lengths {
				v := r.median(figure{length, pattern, w.way + "-" + unit})
				c.values = append(c.values, v)
				if v > 0 {
					y = axis{min(y.least, v/1.3), max(y.most, v*1.3)}
				}
			}
			curves = append(curves, c)
		}
	}
	return curves, y
}

func drawPanel(b *strings.Builder, lengths []time.Duration, curves []curve, y axis, unit string) {
	x := axis{float64(lengths[0]), float64(lengths[len(lengths)-1])}
	left := func(length time.Duration) float64 { return panelWidth * x.share(float64(length)) }
	top := func(v float64) float64 { return panelHeight * (1 - y.share(v)) }

	for _, length := range lengths {
		fmt.Fprintf(b, `<path d="M%.1f 0v%g" stroke="#e4e4e4"/><text x="%.1f" y="%g" text-anchor="middle" font-size="11">%s</text>`+"\n",
			left(length), panelHeight, left(length), panelHeight+17, length)
	}
	fmt.Fprintf(b, `<text x="%g" y="%g" text-anchor="middle">Kernel length</text>`+"\n", panelWidth/2, panelHeight+38)
	for decade := math.Floor(math.Log10(y.least)); decade < math.Log10(y.most); decade++ {
		for _, digit := range []float64{1, 3} {
			if v := digit * math.Pow(10, decade); y.least <= v && v <= y.most {
				label := fmt.Sprintf("%.3g%%", v)
				if unit != cpu {
					label = time.Duration(math.Round(v)).String()
				}
				fmt.Fprintf(b, `<path d="M0 %.1fh%g" stroke="#e4e4e4"/><text x="-8" y="%.1f" dy="4" text-anchor="end" font-size="11">%s</text>`+"\n",
					top(v), panelWidth, top(v), label)
			}
		}
	}
	for _, c := range curves {
		var points []string
		for i, v := range c.values {
			if v > 0 {
				points = append(points, fmt.Sprintf("%.1f,%.1f", left(lengths[i]), top(v)))
			}
		}
		fmt.Fprintf(b, `<polyline points="%s" fill="none" stroke="%s" stroke-width="2" stroke-dasharray="%s"/>`+"\n", strings.Join(points, " "), c.colour, c.dashes)
	}
}
