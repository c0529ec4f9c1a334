package web

import (
	"fmt"
	"slices"
	"time"

	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/internal/export"
)

// leastChange is how many times longer or shorter a recent time must be than that of all the spans, for the table to point it out.
const leastChange = 1.25

// A spanTable has the statistics of the GPUs' spans, or of the host's.
type spanTable struct {
	Host   bool
	Traced bool // some of its spans were, so it has columns for that
	// These say whether any of its spans ended in the last five minutes, and whether any did before.
	AnyRecent, AnyEarlier bool
	Rows                  []spanRow
	// NotKnown has the names whose figures are not known, by the reason.
	NotKnown map[string][]string
}

type spanRow struct {
	profile.Stats
	Delays uint64        // counts the spans that its host delays are of
	Recent profile.Stats // of the last five minutes
}

// spanTables returns the GPUs' table and then the host's, less those that are empty.
func spanTables(s *snapshot) []spanTable {
	type key struct {
		name   string
		device int
	}
	recent := make(map[key]profile.Stats, len(s.Recent))
	for _, stats := range s.Recent {
		recent[key{stats.Name, stats.Device}] = stats
	}
	tables := []spanTable{{NotKnown: map[string][]string{}}, {Host: true, NotKnown: map[string][]string{}}}
	for _, stats := range s.Stats {
		table := &tables[0]
		if stats.Host {
			table = &tables[1]
		}
		table.add(spanRow{Stats: stats, Delays: s.HostDelays(stats), Recent: recent[key{stats.Name, stats.Device}]})
	}
	return slices.DeleteFunc(tables, func(t spanTable) bool { return len(t.Rows) == 0 })
}

func (t *spanTable) add(row spanRow) {
	if why := export.WhyHidden(row.Traced > 0); row.WorkHidden && !slices.Contains(t.NotKnown[why], row.Name) {
		t.NotKnown[why] = append(t.NotKnown[why], row.Name)
	}
	recent := row.Recent.Count + row.Recent.Failed
	t.AnyRecent, t.AnyEarlier = t.AnyRecent || recent > 0, t.AnyEarlier || recent < row.Count+row.Failed
	t.Traced, t.Rows = t.Traced || row.Traced > 0, append(t.Rows, row)
}

// hasSeveralGPUs reports whether the tables' spans and kernels ran on more than one.
func hasSeveralGPUs(s *snapshot) bool {
	gpus := map[int]bool{}
	for _, stats := range s.Stats {
		gpus[stats.Device] = true
	}
	for _, stats := range s.Kernels {
		gpus[stats.Device] = true
	}
	delete(gpus, -1)
	return len(gpus) > 1
}

// BusyMean is of the spans that were traced.
func (r spanRow) BusyMean() time.Duration { return busyMean(r.Stats) }

func busyMean(s profile.Stats) time.Duration { return s.Busy / time.Duration(max(s.Traced, 1)) }

// A recentTime is a cell in the row for the last five minutes.
type recentTime struct {
	Time   time.Duration
	Count  uint64 // of the spans that it is of
	Change string // how many times that of all the spans it is, as in "5.0×", or "" if that is about 1
	Slower bool
}

// Compare returns the cell for a recent time, given the same for all the spans.
func (spanRow) Compare(recent, all time.Duration, count uint64) recentTime {
	cell := recentTime{Time: recent, Count: count, Slower: recent > all}
	if ratio := float64(recent) / float64(all); recent > 0 && all > 0 && max(ratio, 1/ratio) >= leastChange {
		cell.Change = fmt.Sprintf("%.1f×", ratio)
		if ratio < 1 {
			cell.Change = fmt.Sprintf("%.2g×", ratio)
		}
	}
	return cell
}

// RecentBusyMean is BusyMean for the last five minutes.
func (r spanRow) RecentBusyMean() time.Duration { return busyMean(r.Recent) }

// RecentDelays is zero unless the recent host delays are of the same kind as the others. Those of traced spans are much closer bounds.
func (r spanRow) RecentDelays() uint64 {
	switch {
	case r.Traced > 0:
		return min(r.Recent.Traced, r.Delays)
	case r.Host:
		return 0
	}
	return r.Recent.Count
}
