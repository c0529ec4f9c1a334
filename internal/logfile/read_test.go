package logfile

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/internal/testutil/seeded"
	"github.com/cuevent/cuevent/profile"
)

func save(t require.TestingT, dir, name, data string) (path string) {
	path = filepath.Join(dir, name)
	_ = os.Remove(path) // some file systems wait for the disk when a file is truncated
	require.NoError(t, os.WriteFile(path, []byte(data), 0o600))
	return path
}

// sampleFiles returns the two files of the sample.
func sampleFiles(t testing.TB) (first, second string) {
	all := sample(t)
	i := strings.Index(all, "\n"+headerStart) + 1
	return all[:i], all[i:]
}

// logOf returns one file of a run that began at the first of some times, with a host span named after the run that ends at each of them.
func logOf(run string, file int, ends ...time.Duration) string {
	b := Header{Run: run, File: file, Started: began.Add(ends[0]), Time: began.Add(ends[0]), Host: "pod", PID: 1, Program: "worker"}.Append(nil)
	for i, end := range ends {
		id := uint64(file*len(ends) + i)
		b, _ = AppendRecord(b, &profile.Record{Name: run, ID: id, Parent: 1, Links: []uint64{1}, StreamID: 1, Start: began.Add(end)})
	}
	return string(b)
}

func spanNames(paths ...string) (names []string, err error) {
	_, err = Scan(paths, nil, func(span *profile.Record, _ []profile.KernelStats) error {
		if span != nil {
			names = append(names, span.Name)
		}
		return nil
	})
	return names, err
}

func TestAFileCutAtAnyByteKeepsItsWholeLinesAloneOrJoinedToAnother(t *testing.T) {
	dir, all, other := t.TempDir(), sample(t), logOf("other", 1, time.Hour)
	for cut := range len(all) + 1 {
		if fixture.Race && cut%16 != 0 { // this has one goroutine
			continue
		}
		want := []string{}
		for _, name := range []string{"batch", "request", "job 1025", "held"} {
			at := strings.Index(all, `"kind":"span","name":"`+name)
			if at+strings.Index(all[at:], "\n") <= cut {
				want = append(want, name)
			}
		}
		after := []string{"", other, "\n", "\r\n" + other, byteOrderMark + other, "\x00\x00"}
		for _, rest := range []string{after[cut%2], after[2+cut%4]} {
			got, err := spanNames(save(t, dir, "cut", all[:cut]+rest))
			require.NoError(t, err, "%d, then %.9q", cut, rest)
			if strings.HasSuffix(rest, other) {
				require.Equal(t, append(want, "other"), got, cut)
			} else {
				require.ElementsMatch(t, want, got, cut)
			}
		}
	}
	for cut := range strings.Index(other, "\n") + 1 {
		got, err := spanNames(save(t, dir, "cut", all[:len(all)-9]+other[:cut]+[]string{"", logOf("last", 1, time.Hour)}[cut%2]))
		require.NoError(t, err, cut)
		require.Len(t, got, 4+cut%2, cut)
	}
	assert.Contains(t, tableOf(t, load(t, save(t, dir, "cut", ""))), "the log is empty")
	assert.Regexp(t, `cut short, and skipped: \S*cut:18\n`, tableOf(t, load(t, save(t, dir, "cut", all[:len(all)-9]))))
}

func TestHoweverTheFilesAreSavedTheyReadTheSame(t *testing.T) {
	first, second := sampleFiles(t)
	all, want := first+second, tableOf(t, load(t, samplePath))
	for name, files := range map[string][]string{
		"apart":            {second, first},
		"joined backwards": {second + first},
		"twice":            {all, all + all},
		"with a part":      {first[:len(first)-1], second, first},
		"CRLF":             {strings.ReplaceAll(all, "\n", "\r\n")},
		"marks":            {byteOrderMark + first + byteOrderMark + second},
		"blank lines":      {"\n" + strings.ReplaceAll(all, "\n", " \n\t\n ")},
		"no last line end": {strings.TrimSpace(first) + strings.TrimSpace(second)},
		"spaces":           {strings.ReplaceAll(all, `":`, `" : `)},
		"with empty files": {"", all, "\n"},
	} {
		dir := t.TempDir()
		var paths []string
		for i, data := range files {
			paths = append(paths, save(t, dir, fmt.Sprint(i, ".JSONL"), data))
		}
		assert.Equal(t, want, tableOf(t, load(t, paths...)), name)
		assert.Equal(t, want, tableOf(t, load(t, dir, paths[0], dir+"/.")), name)
	}
}

func TestAFileStandsAlone(t *testing.T) {
	_, second := sampleFiles(t)
	rec := load(t, save(t, t.TempDir(), "second", second))
	assert.Zero(t, rec.Losses().Unsampled, "that was before it")
	assert.Contains(t, tableOf(t, rec), "deleted or were not given: 2 of server (pid 7 on gpu-1), before 2027-03-01 12:00:01.000 UTC")
	assert.Contains(t, tableOf(t, rec), "session on the host")
}

func TestWhatEndedInAMissingFileIsNotInFlight(t *testing.T) {
	first, second := sampleFiles(t)
	lines := slices.Collect(strings.Lines(strings.Replace(second, `"file":2`, `"file":4`, 1)))
	table := tableOf(t, load(t, save(t, t.TempDir(), "gap", first+strings.Join(slices.Delete(lines, 1, 2), ""))))
	assert.Contains(t, table, "files that are missing between others: 2 of server")
	assert.NotContains(t, table, "session")
}

func TestSpansThatAreMissingBeforeAFileAreCounted(t *testing.T) {
	first, second := sampleFiles(t)
	cut, _, _ := strings.Cut(first, `{"kind":"span","name":"request"`)
	assert.Contains(t, tableOf(t, load(t, save(t, t.TempDir(), "cut", cut+second))), "lines that are missing between others: 1 of server")
	assert.NotContains(t, tableOf(t, load(t, samplePath)), "missing")
}

func TestDamageIsAnErrorWithItsFileAndLine(t *testing.T) {
	all := sample(t)
	change := func(from, to string) string {
		require.Contains(t, all, from)
		return strings.Replace(all, from, to, 1)
	}
	for want, data := range map[string]string{
		":1: this is not a log":                      `{"traceEvents":[]}`,
		":1: this is not a log of":                   all[strings.Index(all, "\n")+1:],
		":1: this is not a log of package":           strings.Repeat("x", 2*MaxLine),
		":1: the format has version 2":               change(`"version":1,"run":"5eed00000000cafe"`, `"version":2,"run":[]`),
		":12: the format has version 7":              change(`1,"run":"5eed00000000cafe","file":2`, `7`),
		`:1: the header has no valid "version"`:      change(`"version":1`, `"version":"1"`),
		":1: the header is damaged: json":            change(`"pid":7`, `"pid":"7"`),
		":1: the header is damaged: it needs":        change(`"file":1`, `"file":0`),
		":1: the header is damaged":                  change(`"pid":7,`, `"pid":7`),
		":1: the header is damaged, or does not end": strings.ReplaceAll(all, "\n", "\r"),
		":18: expected '}'":                          strings.TrimSpace(change(`"unlisted":3,`, `"unlisted":3`)),
		":2: the line is longer than the limit":      change(`{"status"`, strings.Repeat(" ", MaxLine)+`{"status"`),
		":2: expected '{' at byte 1":                 change(`{"status"`, "panic: oops\n"+`{"status"`),
		`:2: it has no "time"`:                       change(`{"time":`, `{"tame":`),
		":4: 0 runs cannot take":                     change(`"count":1`, `"count":0`),
		":5: a sum is not of a kernel":               change(`"kind":"copy"`, `"kind":"span"`),
		":6: the JSON ends too soon":                 change(`"size":8}}`, `"size":8}`),
		":6: a record needs":                         change(`"duration_ns":2000000`, `"duration_nz":2000000`),
		":6: 9 is not a kind":                        change(`"kind":"span"`, `"kind":9`),
		":7: the device 32768 is not":                change(`"device":-1`, `"device":32768`),
		":10: the device -2 is not from -1 to 327":   change(`"device":1,"count"`, `"device":-2,"count"`),
	} {
		path := save(t, t.TempDir(), "bad.jsonl", data)
		_, err := Load([]string{path}, nil)
		assert.ErrorContains(t, err, path+want)
	}
}

func TestNoChangeOfAFewBytesPanics(t *testing.T) {
	all, dir := sample(t), t.TempDir()
	seeded.Check(t, func(rt *rapid.T) {
		data := []byte(all)
		for range rapid.IntRange(1, 3).Draw(rt, "changes") {
			data[rapid.Uint().Draw(rt, "place")*7919%uint(len(data))] = rapid.SampledFrom([]byte("019-\"\\{}[],\n\xff")).Draw(rt, "byte")
		}
		path := save(rt, dir, "changed", string(data))
		if rec, err := Load([]string{path}, nil); err != nil {
			assert.Regexp(rt, `changed:\d+: `, err)
		} else {
			assert.NoError(rt, rec.WriteTrace(new(strings.Builder)))
		}
	})
}

func TestAMemberOfALaterReleaseIsSkippedAndNamed(t *testing.T) {
	path := save(t, t.TempDir(), "later", strings.ReplaceAll(sample(t), `"duration_ns"`, `"watts":[1,{"a":2}],"duration_ns"`))
	assert.Equal(t, load(t, samplePath).Stats(), load(t, path).Stats())
	assert.Contains(t, tableOf(t, load(t, path)), `does not know, and skipped: "watts"`+"\n")
}

func TestAFolderMayHaveOtherFiles(t *testing.T) {
	dir := t.TempDir()
	_, err := Load([]string{dir}, nil)
	assert.ErrorContains(t, err, "has no *.jsonl file")
	_, err = Load([]string{filepath.Join(dir, "typo")}, nil)
	assert.ErrorIs(t, err, os.ErrNotExist)
	_, err = Load(nil, nil)
	assert.ErrorContains(t, err, "no file or folder")

	prompts := save(t, dir, "prompts.jsonl", `{"format":"chat"}`+"\n")
	save(t, dir, "notes.txt", "notes")
	require.NoError(t, os.Mkdir(filepath.Join(dir, "old.jsonl"), 0o700))
	_, err = Load([]string{dir}, nil)
	assert.ErrorContains(t, err, prompts+":1: this is not a log")
	save(t, dir, "log.jsonl", sample(t))
	assert.Contains(t, tableOf(t, load(t, dir)), "not logs, and were skipped: "+prompts+"\n")
	damaged := save(t, dir, NamePrefix+"1.jsonl", "x"+sample(t))
	_, err = Load([]string{dir}, nil)
	assert.ErrorContains(t, err, damaged+":1: ")
}

func TestAPipeIsRead(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /dev/fd")
	}
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	_, err = w.WriteString(sample(t))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	assert.Equal(t, load(t, samplePath).Stats(), load(t, fmt.Sprint("/dev/fd/", r.Fd())).Stats())
	_, err = Load([]string{"/dev/zero"}, nil)
	assert.ErrorContains(t, err, "not a log")
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestFilesMayGrowAndGoWhileTheyAreRead(t *testing.T) {
	dir := t.TempDir()
	save(t, dir, "1.jsonl", logOf("a", 1, 1))
	gone, last := save(t, dir, "2.jsonl", logOf("a", 2, 2)), save(t, dir, "3.jsonl", logOf("a", 3, 3))
	var starts []time.Duration
	_, err := Scan([]string{dir}, nil, func(span *profile.Record, _ []profile.KernelStats) error {
		if starts = append(starts, span.Start.Sub(began)); len(starts) == 1 {
			require.NoError(t, os.Remove(gone))
			save(t, dir, filepath.Base(last), logOf("a", 3, 3)+`{"kind":`)
		}
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, []time.Duration{1, 3}, starts)
}

func TestAnErrorEndsAScan(t *testing.T) {
	const all = 5 // the sample's spans, and its sums of none
	for last := 1; last <= all; last++ {
		calls := 0
		_, err := Scan([]string{samplePath}, nil, func(*profile.Record, []profile.KernelStats) error {
			calls++
			return map[int]error{last: assert.AnError}[calls]
		})
		assert.Equal(t, []any{last, assert.AnError}, []any{calls, err})
	}
}

func TestRunsAreMergedByTimeAndToldApart(t *testing.T) {
	const s = time.Second
	path := save(t, t.TempDir(), "all", logOf("c", 1, 2*s+1)+logOf("b", 2, 7*s)+logOf("b", 1, 2*s, 4*s)+logOf("a", 1, s, 3*s, 5*s, 9*s))
	var got []string
	for _, rec := range load(t, path).Records() {
		got = append(got, fmt.Sprint(rec.Name, " ", rec.ID, rec.Parent, rec.Links, rec.StreamID, " ", rec.Process))
	}
	const a, b = " 1 [1] 1 worker (pid 1 on pod, from 2027-03-01 12:00:01 UTC)", " 10000000000001 [10000000000001] 10000000000001 worker (pid 1 on pod, run 2)"
	assert.Equal(t, []string{
		"a 4" + a, "b 10000000000002" + b, "c 20000000000001 20000000000001 [20000000000001] 20000000000001 worker (pid 1 on pod, run 3)",
		"a 5" + a, "b 10000000000003" + b, "a 6" + a, "b 10000000000002" + b, "a 7" + a,
	}, got)
}

func TestSumsThatWaitForTheirSpansAreBoundedAndNotLost(t *testing.T) {
	if fixture.Race {
		t.Skip("it has one goroutine, and takes long")
	}
	// The spans of these sums never come.
	b := []byte(logOf("a", 1, 0))
	for i := range uint64(100_000) {
		b = (&Sums{i + 10, "lost", []profile.KernelStats{{Name: fmt.Sprintf("%0900d", i), Kind: profile.KindKernel, Count: 1}}}).Append(b)
	}
	path, size := save(t, t.TempDir(), "large", string(b)), int64(len(b))
	before, most, kernels := fixture.LiveHeap(), int64(0), uint64(0)
	var reports []int64
	_, err := Scan([]string{path}, func(done, total int64) {
		require.Equal(t, size, total)
		if reports = append(reports, done); len(reports)%20 == 0 || total-done < 2<<20 {
			most = max(most, fixture.LiveHeap()-before)
		}
	}, func(_ *profile.Record, sums []profile.KernelStats) error {
		for _, k := range sums {
			kernels += k.Count
		}
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, uint64(100_000), kernels)
	assert.Less(t, most, int64(80<<20))
	assert.True(t, slices.IsSorted(reports))
	assert.Equal(t, size, reports[len(reports)-1])
}
