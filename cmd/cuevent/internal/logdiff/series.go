package logdiff

import "math/rand/v2"

// A series sums up a sequence of values, of any length, in a fixed number of cells that keep their order. When the cells
// run out, each two become one.
type series struct {
	cells  []cell
	limit  int     // of cells; it is even
	stride uint64  // how many values a cell stands for
	memory *uint64 // counts the bytes of the cells

	count        uint64
	sum, squares float64

	// These are of the values since the last cell.
	openCount         uint64
	openSum, openPick float64

	random rand.PCG // with a fixed seed, so that the same logs give the same report
}

// A cell stands for values that came one after another. It has their mean, and one of them. That is picked at random, since
// every n'th value could fall in step with a pattern of the program's.
type cell struct{ mean, pick float32 }

const cellBytes = 8

func newSeries(limit int, memory *uint64) series {
	return series{limit: limit, stride: 1, memory: memory, random: *rand.NewPCG(1, 2)}
}

func (s *series) add(value float64) { s.repeat(value, 1) }

// padTo adds zeros until there are count values.
func (s *series) padTo(count uint64) { s.repeat(0, count-s.count) }

// repeat adds a value so many times. It takes time for each cell that it fills, and not for each value.
func (s *series) repeat(value float64, times uint64) {
	s.count += times
	s.sum += value * float64(times)
	s.squares += value * value * float64(times)
	for times > 0 {
		n := min(times, s.stride-s.openCount)
		times, s.openCount, s.openSum = times-n, s.openCount+n, s.openSum+value*float64(n)
		if s.random.Uint64()%s.openCount < n {
			s.openPick = value
		}
		if s.openCount == s.stride {
			s.closeCell()
		}
	}
}

func (s *series) closeCell() {
	room := cap(s.cells)
	s.cells = append(s.cells, cell{float32(s.openSum / float64(s.stride)), float32(s.openPick)})
	*s.memory += uint64(cap(s.cells)-room) * cellBytes
	s.openCount, s.openSum = 0, 0
	if len(s.cells) < s.limit {
		return
	}
	for i := range s.limit / 2 {
		pair := s.cells[2*i : 2*i+2]
		s.cells[i] = cell{(pair[0].mean + pair[1].mean) / 2, pair[s.random.Uint64()%2].pick}
	}
	s.cells, s.stride = s.cells[:s.limit/2], 2*s.stride
}

// mean returns 0 if there are no values.
func (s *series) mean() float64 { return s.sum / float64(max(s.count, 1)) }

// stretches cuts the cells into n parts, as equal as they can be.
func (s *series) stretches(n int) [][]cell {
	parts := make([][]cell, n)
	for i := range parts {
		parts[i] = s.cells[i*len(s.cells)/n : (i+1)*len(s.cells)/n]
	}
	return parts
}
