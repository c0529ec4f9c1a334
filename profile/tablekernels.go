package profile

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/cuevent/cuevent/internal/text"
)

// The limits of the table's list of kernels. What is beyond each is summed on one more line.
const (
	mostKernelGroups  = 32 // names of spans
	mostKernelsListed = 5  // for each of those
)

// A kernelGroup is the kernels of the spans of one name, largest total first.
type kernelGroup struct {
	span    string
	kernels []KernelStats
	total   time.Duration
}

// writeKernels lists the top kernels of each name of spans, and then those of no span. kernels must have the largest total first.
func writeKernels(w io.Writer, kernels []KernelStats) error {
	if len(kernels) == 0 {
		return nil
	}
	fmt.Fprintln(w)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "count\ttotal\tmean\tshare\t  kernels by span")
	manyGPUs := slices.ContainsFunc(kernels, func(k KernelStats) bool { return k.Device >= 0 && k.Device != kernels[0].Device })
	groups, strays := groupKernels(kernels)
	var unlisted []KernelStats
	for i, g := range groups {
		if i < mostKernelGroups {
			g.write(table, text.Name(g.span), manyGPUs)
		} else {
			unlisted = append(unlisted, g.kernels...)
		}
	}
	if len(unlisted) > 0 {
		writeKernelSum(table, unlisted, 0, fmt.Sprintf("(names of spans not listed: %d)", len(groups)-mostKernelGroups))
	}
	if strays != nil {
		strays.write(table, "(no span)", manyGPUs)
	}
	return table.Flush()
}

// groupKernels returns the groups of the names of spans, largest total first, and that of no span, or nil.
func groupKernels(kernels []KernelStats) (groups []*kernelGroup, strays *kernelGroup) {
	bySpan := map[string]*kernelGroup{}
	for _, k := range kernels {
		g := bySpan[k.Span]
		if g == nil {
			g = &kernelGroup{span: k.Span}
			bySpan[k.Span] = g
			if k.Span != "" {
				groups = append(groups, g)
			}
		}
		g.kernels, g.total = append(g.kernels, k), addOrMax(g.total, k.Total)
	}
	slices.SortFunc(groups, func(a, b *kernelGroup) int { return cmp.Or(cmp.Compare(b.total, a.total), cmp.Compare(a.span, b.span)) })
	return groups, bySpan[""]
}

func (g *kernelGroup) write(table io.Writer, heading string, manyGPUs bool) {
	writeKernelSum(table, g.kernels, 0, heading)
	listed := min(len(g.kernels), mostKernelsListed)
	for i, k := range g.kernels[:listed] {
		writeKernelSum(table, g.kernels[i:i+1], g.total, "  "+nameOnGPU(k.Name, k.Device, manyGPUs))
	}
	if rest := g.kernels[listed:]; len(rest) > 0 {
		writeKernelSum(table, rest, g.total, fmt.Sprintf("  and %d more", len(rest)))
	}
}

// writeKernelSum writes one line for some kernels, with their share of whole unless that is zero.
func writeKernelSum(table io.Writer, kernels []KernelStats, whole time.Duration, label string) {
	var count uint64
	var total time.Duration
	for _, k := range kernels {
		count, total = count+k.Count, addOrMax(total, k.Total)
	}
	share := ""
	if whole > 0 {
		share = fmt.Sprintf("%.1f%%", 100*total.Seconds()/whole.Seconds())
	}
	fmt.Fprintf(table, "%d\t%s\t%s\t%s\t  %s\n", count, text.Duration(total), text.Duration(meanOf(total, count)), share, label)
}

// addOrMax adds two durations that are not negative, and stops at the largest Duration.
func addOrMax(a, b time.Duration) time.Duration { return a + min(b, math.MaxInt64-a) }

func meanOf(total time.Duration, count uint64) time.Duration {
	return time.Duration(uint64(total) / max(count, 1))
}
