package gpulog

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

const (
	// filesPerFolder is how many whole files MaxBytes has room for.
	filesPerFolder = 32
	// maxFiles keeps a loop of tiny runs from making the folder slow to list.
	maxFiles = 512
	// maxSpared is how many runs may have their ends spared. Those take at most half of MaxBytes.
	maxSpared = 32

	// firstWorth is the worth of a run that may have begun a loop of restarts, however short it was.
	firstWorth = 7 * 24 * time.Hour
	// A run's end is spared until it is so many times as old as its worth.
	sparedFor = 4
)

// A plan says which files of a folder to delete.
//
// The oldest go first. But a program that crashes again and again would then soon delete the first crash, which is the one that explains the rest. So
// the ends of some runs are spared: that of the latest to have ended, and then those whose worth is the most for their age.
//
// A run's worth is the time from the start of the run before it to its own end. That is much for one that lasted long, for the first after it, and for the
// first after a pause. It is little for a restart, however much that wrote, and whether or not it closed its log.
type plan struct {
	limit   int64 // of the caller's new file
	excess  int64 // bytes that must go
	surplus int   // files that should
	victims []victim
}

type victim struct {
	logFile
	rank int // of its run among those that are spared, from 1, or else 0
	// isEnd says that it is one of the last files of such a run.
	isEnd bool
}

// A folderRun is the files of one run that are not empty.
type folderRun struct {
	files      []logFile
	start, end time.Time
	alive      bool
	worth      time.Duration
}

// fileLimit returns the size of a file that is begun while so many are in use, itself included.
func fileLimit(maxBytes int64, inUse int) int64 {
	return maxBytes / int64(max(filesPerFolder, 4*inUse))
}

// newPlan takes the files in order of their names. The caller's is among them, empty and in use, and needs room for least.
func newPlan(files []logFile, maxBytes, least int64, now time.Time) *plan {
	p := &plan{excess: -maxBytes, surplus: len(files) - maxFiles}
	var sizes []int64 // of those in use
	for _, f := range files {
		if f.inUse {
			sizes = append(sizes, f.size)
		} else {
			p.excess += f.size
		}
	}
	// The k'th oldest file in use was begun while at least k were, so the k'th largest limit is at most this.
	slices.Sort(sizes)
	for i, size := range sizes {
		p.excess += max(size, fileLimit(maxBytes, len(sizes)-i))
	}
	usual := fileLimit(maxBytes, len(sizes))
	p.limit = max(usual, least)
	p.excess += p.limit - usual

	ranks, ends := spare(runsOf(files, now), maxBytes, now)
	for _, f := range files {
		if !f.inUse {
			p.victims = append(p.victims, victim{f, ranks[f.run], ends[f.name]})
		}
	}
	slices.SortStableFunc(p.victims, func(a, b victim) int {
		return cmp.Or(cmp.Compare(a.standing(), b.standing()), a.modified.Compare(b.modified))
	})
	return p
}

// standing is 0 for a file that is not spared, and otherwise greater the more its run matters.
func (v *victim) standing() int {
	if !v.isEnd {
		return 0
	}
	return maxSpared + 1 - v.rank
}

// carryOut calls remove with the name of each file to delete, until that has worked for enough of them.
func (p *plan) carryOut(remove func(name string) (removed bool)) {
	for _, v := range p.victims {
		if p.excess <= 0 && (p.surplus <= 0 || v.rank > 0) {
			continue
		}
		if removed := remove(v.name); removed {
			p.excess, p.surplus = p.excess-v.size, p.surplus-1
		}
	}
}

// runsOf returns the runs in order of their ends, each with its worth.
func runsOf(files []logFile, now time.Time) (runs []*folderRun) {
	byName, alive := map[string]*folderRun{}, map[string]bool{}
	for _, f := range files {
		if alive[f.run] = alive[f.run] || f.inUse; f.size == 0 {
			continue
		}
		r := byName[f.run]
		if r == nil {
			r = &folderRun{start: f.started}
			byName[f.run], runs = r, append(runs, r)
		}
		r.files, r.end = append(r.files, f), f.modified
	}
	for name, r := range byName {
		if r.alive = alive[name]; r.alive {
			r.end = now
		}
	}
	slices.SortStableFunc(runs, func(a, b *folderRun) int { return a.end.Compare(b.end) })
	for i, r := range runs {
		// Workers that run side by side have the same run before them, and so are spared together.
		n := sort.Search(i, func(j int) bool { return runs[j].end.After(r.start) })
		if n == 0 {
			r.worth = max(r.end.Sub(r.start), firstWorth)
			continue
		}
		before := runs[n-1]
		if r.worth = r.end.Sub(before.start); before.wasClosed() && !r.wasClosed() && !r.alive {
			r.worth = max(r.worth, firstWorth)
		}
	}
	return runs
}

func (r *folderRun) wasClosed() bool { return r.files[len(r.files)-1].endsRun }

// ageAt counts all of the last hour alike, or else the restarts of a moment ago would matter most.
func (r *folderRun) ageAt(now time.Time) time.Duration { return max(now.Sub(r.end), time.Hour) }

// spare chooses runs, and returns their ranks by name and the names of their last files.
func spare(runs []*folderRun, maxBytes int64, now time.Time) (ranks map[string]int, ends map[string]bool) {
	var latest *folderRun
	for _, r := range runs {
		if !r.alive {
			latest = r
		}
	}
	runs = slices.DeleteFunc(runs, func(r *folderRun) bool { return r == latest || now.Sub(r.end)/sparedFor > r.worth })
	score := func(r *folderRun) float64 { return float64(r.worth) / float64(r.ageAt(now)) }
	slices.SortStableFunc(runs, func(a, b *folderRun) int { return cmp.Compare(score(b), score(a)) })
	if latest != nil {
		runs = slices.Insert(runs, 0, latest)
	}

	ranks, ends = map[string]int{}, map[string]bool{}
	room := maxBytes / 2
	for _, r := range runs[:min(len(runs), maxSpared)] {
		// The last file may have only a line or two.
		from, size := len(r.files), int64(0)
		for ; from > 0 && size < maxBytes/(2*filesPerFolder); from-- {
			size += r.files[from-1].size
		}
		if size > room {
			continue
		}
		room, ranks[r.files[0].run] = room-size, len(ranks)+1
		for _, f := range r.files[from:] {
			ends[f.name] = true
		}
	}
	return ranks, ends
}
