package profile

import (
	"cmp"
	"math"
	"strings"
	"time"
)

// maxKernelRows is the number of rows in which a Recorder keeps kernels under their own names.
const maxKernelRows = 8192

// KernelStats describes the runs of one kernel, copy or fill, on one GPU, in the spans of one name.
// The figures are exact, though Total stops at the largest Duration.
type KernelStats struct {
	Span, Name string // Span is "" for work that belongs to none
	Kind       Kind
	Device     int

	Count            uint64
	Total, Mean, Max time.Duration
}

// byKernelTotal orders the statistics of kernels by total, largest first, and then by what they are of.
func byKernelTotal(a, b KernelStats) int {
	if a.Total != b.Total {
		return cmp.Compare(b.Total, a.Total)
	}
	return cmp.Or(strings.Compare(a.Span, b.Span), strings.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Device, b.Device))
}

// A kernelPlace is what, beside their name, the kernels of a row have in common.
type kernelPlace struct {
	span   string
	kind   Kind
	device int
}

// A kernelTable accumulates the KernelStats of a Recorder.
type kernelTable struct {
	rows   map[kernelPlace]map[string]*kernelRow
	length int  // counts the rows
	strays bool // a kernel has run that belongs to no span

	// Kernels come in runs of one place, and a lookup by name alone is much quicker than one by both.
	lastPlace kernelPlace
	lastRows  map[string]*kernelRow
}

type kernelRow struct {
	durationSum
	attrs attrCounter // the runs of a kernel mostly share their attributes
}

// rowFor returns the row in which to count runs of a kernel. If there is no room for its name, that is one of OtherName, and it reports so.
func (t *kernelTable) rowFor(place kernelPlace, name string) (row *kernelRow, renamed bool) {
	t.strays = t.strays || place.span == ""
	row = t.row(place, name, maxKernelRows)
	if renamed = row == nil; renamed {
		if row = t.row(place, OtherName, 2*maxKernelRows); row == nil {
			row = t.row(kernelPlace{OtherName, KindKernel, -1}, OtherName, math.MaxInt)
		}
	}
	return row, renamed
}

// row returns the row of a name in a place. It adds one if there are fewer than limit, and otherwise returns nil.
func (t *kernelTable) row(place kernelPlace, name string, limit int) *kernelRow {
	if place != t.lastPlace {
		t.lastPlace, t.lastRows = place, t.rows[place]
	}
	if row := t.lastRows[name]; row != nil || t.length >= limit {
		return row
	}
	if t.rows == nil {
		t.rows = map[kernelPlace]map[string]*kernelRow{}
	}
	if t.lastRows == nil {
		place.span = strings.Clone(place.span) // a name may be a small part of a large string
		t.lastRows = map[string]*kernelRow{}
		t.rows[place] = t.lastRows
	}
	row := new(kernelRow)
	t.lastRows[strings.Clone(name)] = row
	t.length++
	return row
}

func (t *kernelTable) unsortedStats() []KernelStats {
	stats := make([]KernelStats, 0, t.length)
	for place, rows := range t.rows {
		for name, row := range rows {
			stats = append(stats, KernelStats{
				Span: place.span, Name: name, Kind: place.kind, Device: place.device,
				Count: row.count, Total: row.total(), Mean: row.mean(), Max: row.most,
			})
		}
	}
	return stats
}
