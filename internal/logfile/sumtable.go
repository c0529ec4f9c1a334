package logfile

import (
	"math"
	"time"

	"github.com/cuevent/cuevent/profile"
)

// A SumTable has a row for each name, kind and device among the kernels of one span. The zero value is empty.
type SumTable struct {
	Rows  []profile.KernelStats // in the order in which they came
	index map[sumKey]int        // nil while a search of Rows is quicker
}

type sumKey struct {
	name   string
	kind   profile.Kind
	device int
}

// Add adds the Count, Total and Max of k to its row, and reports whether that is new. Total stops at the largest Duration.
func (t *SumTable) Add(k *profile.KernelStats) (isNew bool) {
	const mostSearched = 32
	if row := t.find(k); row != nil {
		row.Count, row.Max = row.Count+k.Count, max(row.Max, k.Max)
		row.Total += min(k.Total, math.MaxInt64-row.Total)
		return false
	}
	if t.Rows = append(t.Rows, *k); len(t.Rows) > mostSearched {
		if t.index == nil {
			t.index = map[sumKey]int{}
		}
		for i := len(t.index); i < len(t.Rows); i++ {
			t.index[sumKey{t.Rows[i].Name, t.Rows[i].Kind, t.Rows[i].Device}] = i
		}
	}
	return true
}

func (t *SumTable) find(k *profile.KernelStats) *profile.KernelStats {
	if t.index != nil {
		if i, found := t.index[sumKey{k.Name, k.Kind, k.Device}]; found {
			return &t.Rows[i]
		}
		return nil
	}
	for i := range t.Rows {
		if row := &t.Rows[i]; row.Name == k.Name && row.Kind == k.Kind && row.Device == k.Device {
			return row
		}
	}
	return nil
}

// withMeans returns the rows, once they are complete.
func (t *SumTable) withMeans() []profile.KernelStats {
	for i := range t.Rows {
		row := &t.Rows[i]
		row.Mean = time.Duration(uint64(row.Total) / max(row.Count, 1))
	}
	return t.Rows
}

// Reset empties t, and keeps its memory if that is little.
func (t *SumTable) Reset() {
	if t.Rows = t.Rows[:0]; t.index != nil {
		*t = SumTable{}
	}
}
