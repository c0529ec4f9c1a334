// Package stamp has the kernels that time work inside a graph, and the layout of the host
// memory that they write. The profiler reads that layout, and the simulator imitates it.
//
// A mark is one kernel node of a graph, and has a number. Each time that it runs it writes a stamp: the time, its
// number, and how often it has run. The memory is a ring of [Slots] stamps, of two words each, followed by a word
// for each mark, which holds the mark's latest count.
//
// A mark's count is its generation plus how often it has run. When its number is given to another graph it gets a
// higher generation, so the counters on the device never need a reset.
package stamp

import (
	_ "embed"
	"strconv"
	"strings"
	"time"
)

// The sizes, and the indexes of words.
const (
	slotBits = 18
	Slots    = 1 << slotBits
	Marks    = 1 << 16 // mark 0 is not used

	Counts  = 2 * Slots      // the index of the first mark's count
	NowWord = Counts         // NowKernel writes to the unused count of mark 0
	Words   = Counts + Marks // the size of the whole memory
)

// Generation is the step between generations. No mark runs that often, so a count shows which use of the mark it
// belongs to.
const Generation = 1 << 40

// The kernels.
const (
	// Kernel takes the memory's address, a mark and its generation, and adds a stamp to the ring.
	Kernel = "cuevent_stamp"
	// NowKernel takes a word's address, and writes a [Time] to it that is not 0.
	NowKernel = "cuevent_now"
)

//go:embed stamp.ptx
var source string

// PTX returns the source of the kernels.
func PTX() string {
	ptx := source
	for name, n := range map[string]int{"SLOT_BITS": slotBits, "SLOT_MASK": Slots - 1, "MARKS": Marks, "COUNTS": Counts} {
		ptx = strings.ReplaceAll(ptx, name, strconv.Itoa(n))
	}
	return ptx
}

// A Time is a reading of the device's clock, in nanoseconds shifted left by timeShift. It wraps
// after 52 days.
type Time uint64

const (
	timeShift = 12 // leaves the low bits of a stamp's first word for Spent and the lap
	spentStep = 8 * time.Nanosecond
)

// At returns the Time of a clock that reads ns.
func At(ns int64) Time { return Time(ns) << timeShift }

// Add returns the Time that is d later.
func (t Time) Add(d time.Duration) Time { return t + At(int64(d)) }

// Sub returns the time from earlier to t, even if the clock has wrapped between them.
func (t Time) Sub(earlier Time) time.Duration {
	return time.Duration((t>>timeShift-earlier>>timeShift)<<timeShift) >> timeShift
}

// A Stamp says that a mark was reached.
type Stamp struct {
	Time   Time          // when the kernel began
	Spent  time.Duration // from then until it was about to write, in steps of 8 ns up to 2 µs
	Mark   uint16
	Replay uint32 // how often the mark has run, this time included
}

// Index returns the index of the first word of the n'th stamp, counting from 0.
func Index(n uint64) int { return 2 * int(n%Slots) }

// lap returns on which pass round the ring the n'th stamp is written. It starts at 1, so that zeroed memory reads
// as not yet written.
func lap(n uint64) uint16 { return uint16(n/Slots + 1) }

// Encode returns the two words of s as the n'th stamp. The host may read a slot while the device is writing it, so
// both words hold the lap, and Decode checks that they agree.
func (s Stamp) Encode(n uint64) (first, second uint64) {
	return uint64(s.Time) | uint64(s.Spent/spentStep)<<4 | uint64(lap(n)&0xf), uint64(lap(n))<<48 | uint64(s.Mark)<<32 | uint64(s.Replay)
}

// Decode reads the slot of the n'th stamp. laps is how far ahead its content is: 0 for that stamp,
// more if it has been overwritten, and -1 if it has yet to be written or is being written.
func Decode(n, first, second uint64) (s Stamp, laps int) {
	found := uint16(second >> 48)
	if found == lap(n)-1 || uint64(found&0xf) != first&0xf {
		return Stamp{}, -1
	}
	spent := time.Duration(uint8(first>>4)) * spentStep
	return Stamp{Time(first >> timeShift << timeShift), spent, uint16(second >> 32), uint32(second)}, int(found - lap(n))
}
