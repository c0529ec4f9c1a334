package gpulog

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cuevent/cuevent/internal/logfile"
	"github.com/cuevent/cuevent/internal/recordjson"
	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/internal/export"
)

const (
	// maxQueued bounds the lines that wait for the disk. It is about a second of 100,000 records.
	maxQueued = 32 << 20
	// worthWriting is how much is written without waiting for the tick.
	worthWriting = 2 << 20
	largestBatch = 256 << 10
)

var errSlowDisk = errors.New("the disk is too slow, or does not answer")

// A batch is some whole lines, which go to one file in one write.
type batch struct {
	lines  []byte
	spans  uint64
	losses logfile.Losses // of its last status, or zero
	shares []share
}

// A share counts records of one profiler, in case they are lost.
type share struct {
	source  profile.Source
	records uint64
}

// An outbox turns records into lines, and keeps those until they have been written. It counts what is lost on the way.
type outbox struct {
	batchBytes, longestLine int
	trouble                 *troubleLog

	waiting, spare []*batch
	waitingBytes   int
	takenBytes     int
	movedAt        time.Time // when the last batch was taken or written
	records        uint64    // that are waiting or taken
	lines          uint64    // counts all so far

	ownLosses   logfile.Losses // that no profiler has counted
	hasGap      bool           // there was no room for the last line
	lostToDisk  uint64
	lastFailure error
}

func (o *outbox) init(maxBytes int64, trouble *troubleLog) {
	o.batchBytes, o.longestLine = int(min(maxBytes/(8*filesPerFolder), largestBatch)), int(min(maxBytes/4, logfile.MaxLine))
	o.trouble = trouble
}

func (o *outbox) isEmpty() bool        { return len(o.waiting) == 0 }
func (o *outbox) isWorthWriting() bool { return o.waitingBytes >= worthWriting }
func (o *outbox) isFull() bool         { return o.waitingBytes+o.takenBytes >= maxQueued }
func (o *outbox) isStuck() bool        { return o.takenBytes > 0 && time.Since(o.movedAt) >= flushPatience }

// open returns the batch that the next line goes in. The caller appends that to its lines, and gives the result to add.
func (o *outbox) open() *batch {
	if o.hasGap {
		o.hasGap = false
		o.addLine(logfile.AppendLost(nil, time.Now()))
	}
	if n := len(o.waiting); n > 0 && len(o.waiting[n-1].lines) < o.batchBytes {
		return o.waiting[n-1]
	}
	b := new(batch)
	if n := len(o.spare); n > 0 {
		b, o.spare = o.spare[n-1], o.spare[:n-1]
	}
	o.waiting = append(o.waiting, b)
	return b
}

// add makes lines those of b, with one more that stands for some records.
func (o *outbox) add(b *batch, lines []byte, source profile.Source, records uint64) {
	o.waitingBytes, o.records, o.lines = o.waitingBytes+len(lines)-len(b.lines), o.records+records, o.lines+1
	b.lines = lines
	if records == 0 {
		return
	}
	if n := len(b.shares); n == 0 || b.shares[n-1].source.Profiler() != source.Profiler() {
		b.shares = append(b.shares, share{source: source})
	}
	b.shares[len(b.shares)-1].records += records
}

// addRecord adds the line of a span, or of a kernel that no sum has. If it cannot, it counts the record.
func (o *outbox) addRecord(source profile.Source, rec *profile.Record) (added bool) {
	if o.isFull() {
		o.refuse(source, 1)
		return false
	}
	b := o.open()
	lines, fits := o.appendWithinLimit(b.lines, rec, time.Time{})
	if !fits {
		o.countLost(source, 1)
		return false
	}
	if o.add(b, lines, source, 1); rec.Kind == profile.KindSpan {
		b.spans++
	}
	return true
}

// addSummedKernel adds the line of a kernel that is in a sum too, and so is not lost without it.
func (o *outbox) addSummedKernel(rec *profile.Record) {
	if !o.isFull() {
		b := o.open()
		lines, _ := o.appendWithinLimit(b.lines, rec, time.Time{})
		o.add(b, lines, profile.Source{}, 0)
	}
}

// addLine adds one that stands for no record.
func (o *outbox) addLine(line []byte) {
	b := o.open()
	o.add(b, append(b.lines, line...), profile.Source{}, 0)
}

func (o *outbox) addStatus(s logfile.Status) {
	o.addLine(s.Append(nil))
	o.waiting[len(o.waiting)-1].losses = s.Losses
}

// addSums adds as many lines as the sums need.
func (o *outbox) addSums(source profile.Source, sums logfile.Sums) {
	const rowsInALine = 128 // which fit even if every byte of their names needs an escape
	rows := max(rowsInALine*o.longestLine/logfile.MaxLine, 1)
	for sums.Kernels = range slices.Chunk(sums.Kernels, rows) {
		var kernels uint64
		for i := range sums.Kernels {
			kernels += sums.Kernels[i].Count
		}
		if o.isFull() {
			o.refuse(source, kernels)
			continue
		}
		b := o.open()
		o.add(b, sums.Append(b.lines), source, kernels)
	}
}

// appendWithinLimit appends the line of rec, which is a pending one unless pendingAt is zero. If that is too long, as only
// an error's text or a record that no profiler made can be, it cuts the record down. If that does not do, it appends nothing.
func (o *outbox) appendWithinLimit(b []byte, rec *profile.Record, pendingAt time.Time) (_ []byte, fits bool) {
	try := func(rec *profile.Record) (lines []byte, fits bool) {
		var err error
		if pendingAt.IsZero() {
			lines, err = logfile.AppendRecord(b, rec)
		} else {
			lines, err = logfile.AppendPending(b, rec, pendingAt)
		}
		return lines, err == nil && len(lines)-len(b) <= o.longestLine
	}
	if lines, fits := try(rec); fits {
		return lines, true
	}
	if lines, fits := try(cutDown(*rec)); fits {
		o.ownLosses.Truncated++
		return lines, true
	}
	return b, false
}

func cutDown(rec profile.Record) *profile.Record {
	const longestError = 4 << 10
	export.Freeze(&rec)
	rec.From, rec.Process = text.Shorten(rec.From, text.MaxName), text.Shorten(rec.Process, text.MaxName)
	if rec.Err != nil {
		rec.Err = recordjson.WithText(rec.Err, text.Shorten(fmt.Sprint(rec.Err), longestError))
	}
	return &rec
}

// take returns the batches so far. The caller must release each.
func (o *outbox) take() (batches []*batch) {
	batches, o.waiting = o.waiting, nil
	o.waitingBytes, o.takenBytes, o.movedAt = 0, o.takenBytes+o.waitingBytes, time.Now()
	return batches
}

// release follows the write of a batch, and reports whether a failure of that has lost records.
func (o *outbox) release(b *batch, failure error) (lost bool) {
	o.takenBytes, o.movedAt = o.takenBytes-len(b.lines), time.Now()
	for _, s := range b.shares {
		if o.records -= s.records; failure != nil {
			o.loseToDisk(s.source, s.records, failure)
			lost = true
		}
	}
	if failure != nil {
		o.trouble.report(failure)
	}
	if len(o.spare) < 2*worthWriting/largestBatch && cap(b.lines) <= 2*largestBatch {
		clear(b.shares)
		*b = batch{lines: b.lines[:0], shares: b.shares[:0]}
		o.spare = append(o.spare, b)
	}
	return lost
}

// refuse counts the records of a line that there is no room for.
func (o *outbox) refuse(source profile.Source, records uint64) {
	o.hasGap = true
	o.loseToDisk(source, records, errSlowDisk)
}

func (o *outbox) loseToDisk(source profile.Source, records uint64, cause error) {
	o.lostToDisk, o.lastFailure = o.lostToDisk+records, cause
	o.countLost(source, records)
	o.trouble.report(cause)
}

// countLost counts records in the losses of their profiler, which the log has too, or in its own if they have none.
func (o *outbox) countLost(source profile.Source, records uint64) {
	if source.Profiler() == nil {
		o.ownLosses.Undelivered += records
		return
	}
	for range records {
		source.CountUndelivered()
	}
}
