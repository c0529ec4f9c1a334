package chrome

import (
	"math/bits"
	"time"
)

// trackEnds has the time at which each track of a stream is free again, and finds the first that is free
// in logarithmic time. A host with thousands of requests at once has as many tracks.
//
// It is a binary tree. Level 0 has an element for each track, and an element of a higher level has the
// earlier of the two below it.
type trackEnds struct{ levels [][]time.Duration }

// set notes the end of a track, which is one that it has or else the next.
func (e *trackEnds) set(track int, end time.Duration) {
	for level, i := 0, track; level < len(e.levels) || level <= bits.Len(uint(track)); level, i = level+1, i/2 {
		if level == len(e.levels) {
			e.levels = append(e.levels, nil)
		}
		if i == len(e.levels[level]) {
			e.levels[level] = append(e.levels[level], 0)
		}
		row := e.levels[level]
		row[i] = end
		if sibling := i ^ 1; sibling < len(row) {
			end = min(end, row[sibling])
		}
	}
}

// firstFree returns the first track that has ended by at.
func (e *trackEnds) firstFree(at time.Duration) (track int, found bool) {
	top := len(e.levels) - 1
	if top < 0 || e.levels[top][0] > at {
		return 0, false
	}
	for level := top - 1; level >= 0; level-- {
		track *= 2
		if e.levels[level][track] > at {
			track++
		}
	}
	return track, true
}
