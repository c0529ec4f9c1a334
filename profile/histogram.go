package profile

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"time"
)

// A histogram cuts the range between each two powers of two into rowBuckets
// equal parts, so a bucket's middle is within 1/128 of any value in it.
const (
	rowBits    = 6
	rowBuckets = 1 << rowBits
	bucketRows = 64 - rowBits
)

// A durationSum counts and adds up durations, taking negative ones as zero. An empty one reads as zero.
type durationSum struct {
	count           uint64
	sumHigh, sumLow uint64 // the sum has 128 bits, since 1000 spans open at all times overflow 64 in 107 days
	most            time.Duration
}

func (s *durationSum) add(d time.Duration) {
	d = max(d, 0)
	s.addSum(durationSum{count: 1, sumLow: uint64(d), most: d})
}

func (s *durationSum) addSum(other durationSum) {
	s.count, s.most = s.count+other.count, max(s.most, other.most)
	var carry uint64
	s.sumLow, carry = bits.Add64(s.sumLow, other.sumLow, 0)
	s.sumHigh += other.sumHigh + carry
}

// total returns the sum, or the largest Duration if the sum is more.
func (s *durationSum) total() time.Duration {
	if s.sumHigh == 0 && s.sumLow < math.MaxInt64 {
		return time.Duration(s.sumLow)
	}
	return math.MaxInt64
}

func (s *durationSum) mean() time.Duration {
	mean, _ := bits.Div64(s.sumHigh, s.sumLow, max(s.count, 1))
	return time.Duration(mean)
}

// A histogram of durations takes 0.5 KiB, and as much again for each row in use: 30 KiB at most.
// An empty one reads as zero.
type histogram struct {
	durationSum
	least time.Duration
	rows  [bucketRows]*[rowBuckets]uint64
}

func (h *histogram) add(d time.Duration) {
	d = max(d, 0)
	if h.count == 0 || d < h.least {
		h.least = d
	}
	h.durationSum.add(d)

	row, column := bucketOf(d)
	h.row(row)[column]++
}

func (h *histogram) row(i int) *[rowBuckets]uint64 {
	if h.rows[i] == nil {
		h.rows[i] = new([rowBuckets]uint64)
	}
	return h.rows[i]
}

// reset empties h, and keeps its rows for the next durations.
func (h *histogram) reset() {
	h.durationSum, h.least = durationSum{}, 0
	for _, counts := range &h.rows {
		if counts != nil {
			clear(counts[:])
		}
	}
}

// A packedHistogram takes two or three bytes for each bucket that is in use.
type packedHistogram struct {
	durationSum
	least time.Duration
	// buckets has two varints for each: how far it is from the one before, and its count.
	buckets []byte
}

func (h *histogram) pack() packedHistogram {
	buckets, last := make([]byte, 0, 1024), 0
	for row, counts := range &h.rows {
		if counts == nil {
			continue
		}
		for column, n := range counts {
			if bucket := row*rowBuckets + column; n > 0 {
				buckets, last = binary.AppendUvarint(binary.AppendUvarint(buckets, uint64(bucket-last)), n), bucket
			}
		}
	}
	return packedHistogram{h.durationSum, h.least, slices.Clone(buckets)}
}

func (h *histogram) addPacked(p *packedHistogram) {
	if p.count > 0 && (h.count == 0 || p.least < h.least) {
		h.least = p.least
	}
	h.addSum(p.durationSum)
	for rest, bucket := p.buckets, 0; len(rest) > 0; {
		step, stepBytes := binary.Uvarint(rest)
		n, countBytes := binary.Uvarint(rest[stepBytes:])
		rest, bucket = rest[stepBytes+countBytes:], bucket+int(step)
		h.row(bucket / rowBuckets)[bucket%rowBuckets] += n
	}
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

// percentile returns the middle of the bucket that holds the value of that rank, but
// nothing outside the least and the most that were added.
func (h *histogram) percentile(percent uint64) time.Duration {
	rank := (h.count*percent + 99) / 100
	var seen uint64
	for row, counts := range &h.rows {
		if counts == nil {
			continue
		}
		for column, n := range counts {
			seen += n
			if seen >= rank {
				return min(max(bucketMiddle(row, column), h.least), h.most)
			}
		}
	}
	return h.most
}
