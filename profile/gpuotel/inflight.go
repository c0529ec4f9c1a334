package gpuotel

import (
	"cmp"
	"slices"
	"time"

	"github.com/cuevent/cuevent/profile"
)

// maxAgeSeries is the most series that a gauge of ages has at once.
const maxAgeSeries = 64

// inFlight returns the spans that are queued or running, with how long they have been so in Duration.
func inFlight(profilers []*profile.Profiler) (gpu, host []profile.Record) {
	for _, p := range profilers {
		records, now := p.InFlight(), time.Now()
		for _, rec := range records {
			if rec.State == profile.StateQueued {
				rec.Duration = now.Sub(rec.Queued)
			}
			switch {
			case rec.Err != nil: // its context has failed, so it is no longer waiting for anything
			case rec.Device < 0:
				host = append(host, rec)
			default:
				gpu = append(gpu, rec)
			}
		}
	}
	return gpu, host
}

// streamFronts returns the spans at the front of each stream: those that are running, or if there are none the
// oldest queued one. The spans behind them are left out, since they grow old in a long queue even when it is
// moving, and are never the cause of a hang.
func streamFronts(spans []profile.Record) (fronts []profile.Record) {
	running, firstQueued := map[uint64]bool{}, map[uint64]profile.Record{} // by StreamID
	for _, rec := range spans {
		if rec.State == profile.StateRunning {
			running[rec.StreamID], fronts = true, append(fronts, rec)
		} else if first, found := firstQueued[rec.StreamID]; !found || rec.Duration > first.Duration {
			firstQueued[rec.StreamID] = rec
		}
	}
	for stream, rec := range firstQueued {
		if !running[stream] {
			fronts = append(fronts, rec)
		}
	}
	return fronts
}

// oldestOfEachSeries returns the oldest span of each name, device and state, with the name as a label.
// Beyond maxAgeSeries it leaves out the youngest.
func oldestOfEachSeries(spans []profile.Record) (oldest []profile.Record) {
	type series struct {
		name   string
		device int
		state  profile.State
	}
	spans = slices.SortedFunc(slices.Values(spans), func(a, b profile.Record) int {
		return cmp.Or(cmp.Compare(b.Duration, a.Duration), cmp.Compare(a.ID, b.ID))
	})
	seen := map[series]bool{}
	for _, rec := range spans {
		if len(oldest) == maxAgeSeries {
			break
		}
		rec.Name = label(rec.Name)
		if key := (series{rec.Name, rec.Device, rec.State}); !seen[key] {
			seen[key], oldest = true, append(oldest, rec)
		}
	}
	return oldest
}
