package gpulog_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/logfile"
	"github.com/cuevent/cuevent/internal/testutil/testtool"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpulog"
)

const smallLimit = 256 << 10

// fill gives log about so many bytes of spans, and waits until they are in its files.
func fill(t *testing.T, log *gpulog.Sink, name string, bytes int) {
	const each = 1 << 10
	rec := hostSpan(name, 0)
	rec.From = strings.Repeat("x", each-200)
	for range max(bytes/each, 1) {
		log.Handle(t.Context(), rec)
	}
	p := profile.New(profile.To(log))
	require.NoError(t, p.Close())
}

func TestTheFolderKeepsToItsLimitAndToItsOwnFiles(t *testing.T) {
	dir := testtool.Dir(t)
	first := create(t, dir)
	fill(t, first, "saved", 1)
	require.NoError(t, first.Close())
	own := filesOf(t, dir)[0]
	saved := filepath.Join(dir, "incident.jsonl")
	require.NoError(t, os.Rename(own, saved))
	others := []string{own, filepath.Join(dir, "events.jsonl"), filepath.Join(dir, "notes.txt")}
	for _, path := range others {
		require.NoError(t, os.WriteFile(path, []byte(`{"mine":true}`+"\n"), 0o600))
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Unix(1, 0)))
	}

	log := create(t, dir, gpulog.MaxBytes(smallLimit))
	for i := range 40 {
		fill(t, log, fmt.Sprint("part ", i), smallLimit/10)
		require.LessOrEqual(t, sizeOf(t, dir), int64(smallLimit))
	}
	assert.Greater(t, sizeOf(t, dir), int64(smallLimit*9/10))
	for _, path := range append(others, saved) {
		assert.FileExists(t, path)
	}
	require.NoError(t, os.Remove(own))
	back := read(t, dir)
	counts := countsOf(back)
	assert.Equal(t, []uint64{1, 0, 25, 25}, []uint64{counts["saved"], counts["part 28"], counts["part 32"], counts["part 39"]})
	kept := len(back.Records()) - 1
	assert.Contains(t, tableOf(t, back), fmt.Sprintf("deleted or were not given: %d of", 40*25-kept))
}

func TestProcessesShareOneLimitAndLoseNoOpenFile(t *testing.T) {
	for _, processes := range []int{4, 40} {
		const limit = 1 << 20
		dir := testtool.Dir(t)
		quiet := create(t, dir, gpulog.MaxBytes(limit))
		fill(t, quiet, "quiet", 1)
		require.NoError(t, os.Chtimes(filesOf(t, dir)[0], time.Time{}, time.Unix(1, 0)))
		var logs []*gpulog.Sink
		for i := range 160 {
			if len(logs) < processes {
				logs = append(logs, create(t, dir, gpulog.MaxBytes(limit)))
			}
			fill(t, logs[i%processes], fmt.Sprint(i%processes), 15<<10)
			require.LessOrEqual(t, sizeOf(t, dir), int64(limit))
		}
		fill(t, quiet, "quiet", 1)
		counts := countsOf(read(t, dir))
		assert.Len(t, counts, processes+1)
		assert.Equal(t, uint64(2), counts["quiet"])
	}
}

func TestTheRunBeforeACrashOutlastsALoopOfRestarts(t *testing.T) {
	for name, loop := range map[string]struct {
		runs, bytes int
		end         func(*gpulog.Sink)
	}{
		"tiny":   {300, 1, (*gpulog.Sink).Crash},
		"large":  {40, smallLimit / 8, (*gpulog.Sink).Crash},
		"closed": {40, smallLimit / 8, func(log *gpulog.Sink) { _ = log.Close() }},
		"one":    {1, 3 * smallLimit, (*gpulog.Sink).Crash},
	} {
		t.Run(name, func(t *testing.T) {
			dir := testtool.Dir(t)
			run := func(name string, bytes int, end func(*gpulog.Sink)) {
				log := create(t, dir, gpulog.MaxBytes(smallLimit))
				fill(t, log, name, bytes)
				fill(t, log, "end of "+name, 1)
				end(log)
			}
			run("earlier", smallLimit/4, func(log *gpulog.Sink) { _ = log.Close() })
			run("first", smallLimit/4, (*gpulog.Sink).Crash)
			for i := range loop.runs {
				run(fmt.Sprint("restart ", i), loop.bytes, loop.end)
			}
			assert.LessOrEqual(t, sizeOf(t, dir), int64(smallLimit))
			counts := countsOf(read(t, dir))
			assert.GreaterOrEqual(t, counts["first"], uint64(3))
			assert.Contains(t, counts, "end of first")
			assert.Contains(t, counts, fmt.Sprint("end of restart ", loop.runs-1))
		})
	}
}

// A history is a folder in which runs can be given any times.
type history struct {
	t    *testing.T
	dir  string
	runs int
}

// add adds a run that was never closed, as one file of a size, and returns that.
func (h *history) add(startedAgo, lasted time.Duration, size int) (path string) {
	h.runs++
	started := time.Now().Add(-startedAgo).UTC()
	path = filepath.Join(h.dir, fmt.Sprintf("gpulog-%s-%016x-000009.jsonl", started.Format("20060102T150405.000000Z"), h.runs))
	header := logfile.Header{}.Append(nil)
	require.NoError(h.t, os.WriteFile(path, append(header, strings.Repeat("\n", size-len(header))...), 0o600))
	require.NoError(h.t, os.Chtimes(path, time.Time{}, started.Add(lasted)))
	return path
}

func TestWorkersThatCrashedTogetherOutlastANightOfRestarts(t *testing.T) {
	const day, file = 24 * time.Hour, smallLimit / 32
	h := &history{t: t, dir: testtool.Dir(t)}
	stale := h.add(400*day, day, file)
	h.add(20*day, 20*day-12*time.Hour, file)
	var workers []string
	for i := range 8 { // of a deployment that lasted ten minutes
		workers = append(workers, h.add(11*time.Hour-time.Duration(i)*time.Second, 10*time.Minute, file))
	}
	var restarts []string
	for ago := 10 * time.Hour; ago > 0; ago -= 5 * time.Minute {
		restarts = append(restarts, h.add(ago, 2*time.Minute, file))
	}
	fill(t, create(t, h.dir, gpulog.MaxBytes(smallLimit)), "at last", 2*smallLimit)
	files := filesOf(t, h.dir)
	assert.Subset(t, files, append(workers, restarts[len(restarts)-1]))
	assert.NotContains(t, files, stale)
	assert.Less(t, len(slices.DeleteFunc(restarts, func(path string) bool { return !slices.Contains(files, path) })), 9)
}

func TestALoopOfTinyRunsLeavesABoundedNumberOfFiles(t *testing.T) {
	h := &history{t: t, dir: testtool.Dir(t)}
	first := h.add(time.Hour, time.Second, 1<<10)
	var last string
	for i := range 600 {
		last = h.add(time.Duration(3000-2*i)*time.Second, time.Second, 1<<10)
	}
	create(t, h.dir)
	assert.Len(t, filesOf(t, h.dir), 512)
	assert.Subset(t, filesOf(t, h.dir), []string{first, last})
}
