package main

import (
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/testtool"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpulog"
)

// A deployment is a run of a server whose calls of "bert" each run the kernel "gemm".
type deployment struct {
	start time.Time
	gemm  time.Duration // for each item of a batch
	large int           // how many batches in 4 have 8 items and not 1
}

const deploymentCalls = 200

var usual = deployment{start: time.Date(2026, 5, 1, 12, 0, 0, 0, time.UTC), gemm: time.Millisecond}

func (d deployment) with(gemm time.Duration, large int) deployment {
	d.gemm, d.large = gemm, large
	return d
}

// writeTo adds a run to the log in dir, and returns dir.
func (d deployment) writeTo(t *testing.T, dir string) string {
	t.Helper()
	sink, err := gpulog.Create(dir)
	require.NoError(t, err)
	random, now := rand.New(rand.NewPCG(uint64(len(dir)), uint64(d.gemm))), d.start
	for i := range uint64(deploymentCalls) {
		batch := 1
		if int(i%4) < d.large {
			batch = 8
		}
		busy := time.Duration(batch)*d.gemm - 10*time.Microsecond + time.Duration(random.IntN(20_000))
		call := profile.Record{
			Name: "bert", ID: 2*i + 1, Device: -1, Attrs: []slog.Attr{slog.Int("batch", batch)},
			Queued: now, Start: now, Duration: busy + time.Microsecond, Traced: true, Busy: busy, Idle: time.Microsecond,
		}
		call.Ended = now.Add(call.Duration)
		sink.Handle(t.Context(), profile.Record{
			Kind: profile.KindKernel, Name: "gemm", ID: call.ID + 1, Parent: call.ID, ParentName: call.Name, Stream: "compute", StreamID: 1, Start: now, Duration: busy,
		})
		sink.Handle(t.Context(), call)
		now = call.Ended
	}
	require.NoError(t, sink.Close())
	return dir
}

func onlyLogIn(t *testing.T, dir string) string {
	t.Helper()
	files := must(filepath.Glob(filepath.Join(dir, "*.jsonl")))
	require.Len(t, files, 1)
	return files[0]
}

func TestABadLogExitsTwo(t *testing.T) {
	good, dir := usual.writeTo(t, testtool.Dir(t)), testtool.Dir(t)
	lines := strings.SplitAfter(string(must(os.ReadFile(onlyLogIn(t, good)))), "\n")
	lines[4] = "damage\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "damaged.log"), []byte(strings.Join(lines, "")), 0o600))
	out := filepath.Join(dir, "out.pprof")
	for path, complaint := range map[string]string{
		filepath.Join(dir, "damaged.log"): "damaged.log:5",
		filepath.Join(dir, "missing\x1b"): `missing\x1b: `,
		filepath.Join(dir, "*.jsonl"):     "*.jsonl: ",
		dir:                               "has no *.jsonl file",
		"":                                "is empty",
	} {
		for _, args := range [][]string{{"diff", good, path}, {"diff", path, good}, {"view", path}, {"view", path, "-o", out}} {
			code, stdout, stderr := invoke(args...)
			assert.Equal(t, 2, code, args)
			assert.Empty(t, stdout, args)
			assert.Contains(t, stderr, complaint, args)
		}
	}
	assert.NoFileExists(t, out)
}

func TestPathsOfLogsAreReadAsTyped(t *testing.T) {
	home := testtool.Dir(t)
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	for _, name := range []string{"a[1].jsonl", "a1.jsonl", "b.jsonl"} {
		require.NoError(t, os.WriteFile(filepath.Join(home, name), nil, 0o600))
	}
	paths, err := findLogs("~/[ab]?.jsonl", filepath.Join(home, "a[1].jsonl"), "~")
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Join(home, "a1.jsonl"), filepath.Join(home, "a[1].jsonl"), home}, paths)
}

func TestProgressIsShownOnlyForALongReadOnATerminal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var terminal, file strings.Builder
		shown, hidden := newProgressLine(&terminal, "Reading"), newProgressLine(&file, "Reading")
		shown.terminal = &terminal
		shown.show(1<<20, 8<<20)
		shown.erase()
		assert.Empty(t, terminal.String())

		time.Sleep(progressDelay)
		for _, p := range []*progressLine{shown, hidden} {
			p.show(2<<20, 8<<20)
			p.show(3<<20, 8<<20)
			p.erase()
		}
		assert.Regexp(t, `^\rReading:  25% of 8 MiB\r {22,}\r$`, terminal.String())
		assert.Empty(t, file.String())
	})
}

func TestAScanStopsAtTheFirstRefusal(t *testing.T) {
	calls := 0
	_, err := scanLogs([]string{usual.writeTo(t, testtool.Dir(t))}, nil, "", func(*profile.Record, []profile.KernelStats) error {
		calls++
		return assert.AnError
	})
	assert.Equal(t, assert.AnError, err)
	assert.Equal(t, 1, calls)
}
