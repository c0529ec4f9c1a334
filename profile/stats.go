package profile

import (
	"math"
	"math/bits"
	"time"
)

// Stats describes the spans of one name, on any stream or on the host.
//
// Total and Mean are exact, though Total stops at the largest Duration. The
// percentiles are by nearest rank, from a histogram, and are within 0.8% of the
// true value. If Count is zero, the durations are zero and mean nothing.
type Stats struct {
	Name   string
	Count  uint64 // spans that were measured
	Failed uint64 // spans that ended in an error; they are in no other field

	Total, Mean   time.Duration
	P50, P95, P99 time.Duration
}

// The histogram cuts the range between each two powers of two into rowBuckets
// equal parts, so a bucket's middle is within 1/128 of any value in it.
const (
	rowBits    = 6
	rowBuckets = 1 << rowBits
	bucketRows = 64 - rowBits
)

// A series accumulates the Stats of one name. It takes 0.5 KiB, and as much
// again for each row in use: 30 KiB at most.
type series struct {
	count, failed   uint64
	sumHigh, sumLow uint64 // 1000 spans open at all times overflow a Duration in 107 days
	least, most     time.Duration
	rows            [bucketRows]*[rowBuckets]uint64
}

func (s *series) add(rec Record) {
	if rec.Err != nil {
		s.failed++
		return
	}
	d := max(rec.Duration, 0)
	if s.count == 0 {
		s.least = d
	}
	s.count++
	s.least, s.most = min(s.least, d), max(s.most, d)
	var carry uint64
	s.sumLow, carry = bits.Add64(s.sumLow, uint64(d), 0)
	s.sumHigh += carry

	row, column := bucketOf(d)
	if s.rows[row] == nil {
		s.rows[row] = new([rowBuckets]uint64)
	}
	s.rows[row][column]++
}

// bucketOf finds d's bucket. Those of rows 0 and 1 are a nanosecond wide, and
// each later row's are twice as wide as the last.
func bucketOf(d time.Duration) (row, column int) {
	row = bits.Len64(uint64(d) >> rowBits)
	return row, int(d >> max(row-1, 0) % rowBuckets)
}

func bucketMiddle(row, column int) time.Duration {
	if row == 0 {
		return time.Duration(column)
	}
	width := time.Duration(1) << (row - 1)
	return time.Duration(rowBuckets+column)*width + width/2
}

func (s *series) stats(name string) Stats {
	st := Stats{Name: name, Count: s.count, Failed: s.failed}
	if s.count == 0 {
		return st
	}
	st.Total = math.MaxInt64
	if s.sumHigh == 0 && s.sumLow < math.MaxInt64 {
		st.Total = time.Duration(s.sumLow)
	}
	mean, _ := bits.Div64(s.sumHigh, s.sumLow, s.count)
	st.Mean = time.Duration(mean)
	st.P50, st.P95, st.P99 = s.atPercent(50), s.atPercent(95), s.atPercent(99)
	return st
}

func (s *series) atPercent(percent uint64) time.Duration {
	rank := (s.count*percent + 99) / 100
	var seen uint64
	for row, counts := range &s.rows {
		if counts == nil {
			continue
		}
		for column, n := range counts {
			if seen += n; seen >= rank {
				return min(max(bucketMiddle(row, column), s.least), s.most)
			}
		}
	}
	return s.most
}
