package pprofbuild

import (
	"fmt"
	"time"
)

// notes has what a reader must be told of the records, since the samples cannot show it.
type notes struct {
	tracing                bool // some record is of a kernel or a traced span
	orphans, orphanKernels int  // whose parent is not among the records
	// Of the spans that can have kernels, so many lack some. A record does not say whether a host span is a Call, so those count
	// whose name has had kernels or been traced.
	traceable, lacking int
	overlap            time.Duration // from placeKernels

	summed  bool   // kernels have come as sums
	evicted uint64 // counts the spans of a log that are not here, although their kernels are
	clipped int    // counts the spans that began in an earlier part of a log
}

// count takes the counts from spans and kernels, once the former have been credited with the latter.
func (n *notes) count(spans, kernels []*span) {
	tracedNames := map[string]bool{}
	for _, k := range kernels {
		if k.parent != nil {
			tracedNames[k.parent.Name] = true
		} else if k.Parent != 0 || k.ParentName != "" {
			tracedNames[k.ParentName] = true
			n.orphanKernels++
		}
	}
	for _, s := range spans {
		if s.Traced {
			tracedNames[s.Name] = true
		}
		if s.Parent != 0 && s.parent == nil {
			n.orphans++
		}
	}
	n.tracing = n.tracing || len(kernels) > 0 || len(tracedNames) > 0
	for _, s := range spans {
		if n.tracing && (!s.onHost() || tracedNames[s.Name]) {
			n.traceable++
			if !s.hasAllKernels() {
				n.lacking++
			}
		}
	}
}

// comments returns the lines that pprof prints above a report. shortened counts the spans that were nested too deep.
func (n *notes) comments(shortened int) (lines []string) {
	if n.orphans > 0 {
		lines = append(lines, fmt.Sprint("spans whose parent is not among the records: ", n.orphans))
	}
	if shortened > 0 {
		lines = append(lines, fmt.Sprintf("spans nested over %d deep, whose stacks are shortened: %d", maxDepth, shortened))
	}
	if n.lacking > 0 {
		lines = append(lines, fmt.Sprintf("calls and GPU spans that lack kernels here, as when those were not traced or are no longer kept: %d of %d",
			n.lacking, n.traceable))
	}
	if n.orphanKernels > 0 {
		lines = append(lines, fmt.Sprint("kernels whose span is not among the records, and is named at the root: ", n.orphanKernels))
	}
	if n.summed {
		lines = append(lines, "kernels are from the log's sums, so those that overlap count in full")
	}
	if n.evicted > 0 {
		lines = append(lines, fmt.Sprint("older spans that are not here, but for their kernels; \"cuevent view -o gpu.pprof\" has all: ", n.evicted))
	}
	if n.clipped > 0 {
		lines = append(lines, fmt.Sprint("spans that lack some of their own time, since the log was read in parts and they ran through more than one: ", n.clipped))
	}
	if n.overlap > 0 {
		lines = append(lines, fmt.Sprint("time in which kernels of one stream overlapped, which counts only for the earlier: ", n.overlap))
	}
	return lines
}
