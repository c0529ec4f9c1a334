package chrome

import (
	"math"
	"slices"
	"time"
)

// nestReplays moves the spans of each replay of a graph into the span of its launch. The two are put on
// the host's clock separately, so a replay can seem to stick out of the launch that ran it.
func nestReplays(spans []*Span) {
	byFirstLink := map[uint64][]*Span{}
	for _, s := range spans {
		if len(s.Links) > 0 && s.Status != Failed {
			byFirstLink[s.Links[0]] = append(byFirstLink[s.Links[0]], s)
		}
	}
	for _, launch := range spans {
		if linked := byFirstLink[launch.ID]; len(linked) > 0 && launch.Status != Failed {
			moveInto(launch, slices.DeleteFunc(linked, func(s *Span) bool { return !s.inReplayOf(launch) }))
			delete(byFirstLink, launch.ID)
		}
	}
}

// moveInto moves the spans of a replay by one amount, so that they keep their distances. It leaves
// them where they are if the uncertainties cannot account for that amount.
func moveInto(launch *Span, replay []*Span) {
	var early, late time.Duration // how far the replay sticks out at each end
	allowed := time.Duration(math.MaxInt64)
	for _, s := range replay {
		offset := s.Start.Sub(launch.Start)
		early, late = max(early, -offset), max(late, offset+s.Duration-launch.Duration)
		allowed = min(allowed, s.Uncertainty+launch.Uncertainty)
	}
	if shift := early - late; shift.Abs() <= allowed {
		for _, s := range replay {
			s.Start = s.Start.Add(shift)
		}
	}
}
