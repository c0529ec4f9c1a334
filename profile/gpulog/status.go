package gpulog

import (
	"slices"
	"time"

	"github.com/cuevent/cuevent/internal/logfile"
)

// A writtenStatus is what the status lines so far have said.
type writtenStatus struct {
	gpus     []logfile.GPU
	losses   logfile.Losses
	unlisted int

	time   time.Time // of the last
	lines  uint64    // the outbox's count, after it
	newsAt time.Time // when anything else was last written
}

// addStatus adds a status line, if there is anything to say. s.mu is held.
func (s *Sink) addStatus(gpus []logfile.GPU, losses logfile.Losses, last bool) {
	if s.out.isFull() && !last {
		return
	}
	w, now := &s.written, time.Now()
	status := s.pending.status(now)
	status.Losses = losses
	if len(gpus) > len(w.gpus) {
		status.GPUs = gpus
	}
	gone := s.pending.takeGone(last)
	isNews := last || len(gone) > 0 || len(status.GPUs) > 0 || losses != w.losses || status.Unlisted != w.unlisted
	if isNews || s.out.lines != w.lines {
		w.newsAt = now
	}
	// While nothing changes, it says ever less often that the same spans are in flight. Or else a long hang would push its cause out of the log.
	const longestSilence, shareOfSilence = time.Minute, 64
	isDue := s.pending.len() > 0 && status.Time.After(w.time) && now.Sub(w.time) >= min(now.Sub(w.newsAt)/shareOfSilence, longestSilence)
	if !isNews && !isDue {
		return
	}
	const mostGone = 1 << 14 // in a line
	for status.Gone = range slices.Chunk(gone, mostGone) {
		s.out.addStatus(status)
	}
	if status.Gone, status.Closed = nil, last; len(gone) == 0 || last {
		s.out.addStatus(status)
	}
	w.gpus, w.losses, w.unlisted, w.time, w.lines = gpus, losses, status.Unlisted, status.Time, s.out.lines
}

// appendOpening appends the first lines of a file, which make it whole without the files before it.
func (s *Sink) appendOpening(b []byte, h logfile.Header) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	h.GPUs = s.written.gpus
	status := s.pending.status(h.Time)
	status.Losses = s.written.losses
	return status.Append(s.pending.appendUnfinished(h.Append(b)))
}
