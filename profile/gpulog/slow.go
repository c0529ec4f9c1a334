package gpulog

import (
	"time"

	"github.com/cuevent/cuevent/profile"
)

const (
	// A span is unusual if it takes half as long again as most of the last few of its name and GPU.
	lastFew = 8
	// One in so many may be picked as unusual, and as many as the longest so far.
	oneIn = 64
	// So many of each may come at once. Unless times keep rising, a million spans have about 14 that are the longest so far, ever further apart.
	unusualBurst, longestBurst = 4, 16

	maxHistories = 4096
)

// A slowJudge says which spans are slow enough to have their kernels written singly. Those are the unusual ones, and each that is the
// longest of its name so far, as the first is. However their times vary, it picks no more than about one in thirty.
type slowJudge struct{ histories map[historyKey]*history }

type historyKey struct {
	name   string
	kind   profile.Kind
	device int
}

type history struct {
	last  [lastFew]time.Duration
	count int
	// Each reason to pick one has its own quota, so that noise cannot use up that of the longest.
	unusualQuota, longestQuota quota
	// longest is that of those picked, and peak the same but fading. An unusual one well beyond peak is picked whatever the quota.
	longest, peak time.Duration
}

// A quota allows one span in oneIn, and a burst. It counts the spans that must pass before a whole burst is allowed again.
type quota int

func (q *quota) allows(burst quota) bool { return *q <= (burst-1)*oneIn }
func (q *quota) use(burst quota)         { *q = min(*q+oneIn, burst*oneIn) }
func (q *quota) pass()                   { *q = max(*q-1, 0) }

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
		h.unusualQuota.pass()
		h.longestQuota.pass()
		h.peak -= h.peak / 256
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
	switch {
	case h.isUnusual(d) && (h.unusualQuota.allows(unusualBurst) || d-h.peak > h.peak/4):
		h.unusualQuota.use(unusualBurst)
	case d > h.longest && h.longestQuota.allows(longestBurst):
		h.longestQuota.use(longestBurst)
	default:
		return false
	}
	h.longest, h.peak = max(h.longest, d), max(h.peak, d)
	return true
}

// isUnusual is true of the first of a name too.
func (h *history) isUnusual(d time.Duration) bool {
	known, shorter := h.last[:min(h.count, lastFew)], 0
	for _, earlier := range known {
		if d-earlier >= earlier/2 && d > earlier {
			shorter++
		}
	}
	return 2*shorter >= len(known)
}
