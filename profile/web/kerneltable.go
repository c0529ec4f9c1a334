package web

import (
	"cmp"
	"fmt"

	"github.com/cuevent/cuevent/profile"
)

// mostKernelRows is how many kernels the page's table lists for each name of spans.
const mostKernelRows = 8

// A kernelGroup is the kernels of the spans of one name, or of no span, largest total first. There is at least one.
type kernelGroup []profile.KernelStats

func kernelGroups(s *snapshot) (groups []kernelGroup) {
	for _, kernels := range s.KernelsBySpan() {
		groups = append(groups, kernels)
	}
	return groups
}

// Span returns the name of the spans, or "".
func (g kernelGroup) Span() string { return g[0].Span }

// Top returns the kernels that have a row each.
func (g kernelGroup) Top() kernelGroup { return g[:min(len(g), mostKernelRows)] }

// Rest returns the others.
func (g kernelGroup) Rest() kernelGroup { return g[len(g.Top()):] }

// Seconds returns the sum of the totals, which could overflow a Duration.
func (g kernelGroup) Seconds() (sum float64) {
	for _, k := range g {
		sum += k.Total.Seconds()
	}
	return sum
}

// Share returns the part of the group's time that so many seconds are.
func (g kernelGroup) Share(seconds float64) string {
	return fmt.Sprintf("%.1f%%", 100*seconds/cmp.Or(g.Seconds(), 1))
}
