package gpulog

import (
	"time"

	"github.com/cuevent/cuevent/profile"
)

const (
	// A span is unusual if it takes half as long again as most of the last few of its name and GPU.
	lastFew = 8
	// One in so many may be slow for that alone, and a burst of them at once.
	oneIn, burst = 64, 4

	maxHistories = 4096
)

// A slowJudge says which spans are slow enough to have their kernels written singly. The first of a name is, since nothing says that it is usual. So are the
// first few after a lasting change, until that has become usual. However their times vary, it picks no more than about one in thirty.
type slowJudge struct{ histories map[historyKey]*history }

type historyKey struct {
	name   string
	kind   profile.Kind
	device int
}

type history struct {
	last  [lastFew]time.Duration
	count int
	// debt grows by oneIn for each that was slow, and shrinks by one for each that was not.
	debt int
	// peak is the longest of those that were slow, and fades. One well beyond it is slow whatever the debt, so that noise cannot hide it.
	peak time.Duration
}

func (j *slowJudge) historyOf(rec *profile.Record) *history {
	key := historyKey{rec.Name, rec.Kind, rec.Device}
	h := j.histories[key]
	if h == nil && (rec.OverMaxNames || len(j.histories) >= maxHistories) { // or else each would be the first of its name
		key = historyKey{name: profile.OtherName}
		h = j.histories[key]
	}
	if h == nil {
		if j.histories == nil {
			j.histories = map[historyKey]*history{}
		}
		h = new(history)
		j.histories[key] = h
	}
	return h
}

// judge reports whether a span or a kernel that has finished is slow, which it is not if it took less than least. It adds it to the history.
func (j *slowJudge) judge(rec *profile.Record, least time.Duration) (slow bool) {
	h, d := j.historyOf(rec), lengthOf(rec)
	if slow = d >= least && h.pick(d); !slow {
		h.debt, h.peak = max(h.debt-1, 0), h.peak-h.peak/256
	}
	h.last[h.count%lastFew] = d
	if h.count++; h.count == 2*lastFew {
		h.count = lastFew
	}
	return slow
}

// judgeSoFar is judge for a span that has no record yet. It leaves the history of times as it is.
func (j *slowJudge) judgeSoFar(rec *profile.Record) (slow bool) {
	return j.historyOf(rec).pick(lengthOf(rec))
}

// lengthOf counts the kernels of a Call that returned before they had ended.
func lengthOf(rec *profile.Record) time.Duration { return max(rec.Duration, rec.Busy+rec.Idle) }

func (h *history) pick(d time.Duration) (picked bool) {
	known, shorter := h.last[:min(h.count, lastFew)], 0
	for _, earlier := range known {
		if d-earlier >= earlier/2 && d > earlier {
			shorter++
		}
	}
	inCredit := h.debt <= (burst-1)*oneIn
	if picked = 2*shorter >= len(known) && (inCredit || d-h.peak > h.peak/4); picked {
		h.debt, h.peak = min(h.debt+oneIn, burst*oneIn), max(h.peak, d)
	}
	return picked
}
