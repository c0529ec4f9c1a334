package gpulog_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpulog"
)

func TestALogGivesBackWhatARecorderHas(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		for i := range 20 {
			request := r.p.StartHost(t.Context(), "request", slog.Int("i", i), slog.Group("user", "name", "bob"))
			batch := r.p.Start(profile.NewContext(t.Context(), request), r.s, "batch")
			batch.Link(request)
			r.Work(r.s, time.Duration(i)*100*us)
			batch.End()
			require.NoError(t, r.s.Synchronize())
			request.Fail(map[int]error{3: context.Canceled, 4: errors.New("no such model")}[i])
		}
		r.flush()

		back := read(t, r.dir)
		assert.Equal(t, r.rec.Stats(), back.Stats())
		records := back.Records()
		for i := range records {
			assert.Regexp(t, fmt.Sprintf(`^gpulog\.test\S* \(pid %d on .+\)$`, os.Getpid()), records[i].Process)
			assert.Contains(t, records[i].From, "sink_test.go:")
			records[i].Process = ""
		}
		want, err := json.Marshal(r.rec.Records())
		require.NoError(t, err)
		got, err := json.Marshal(records)
		require.NoError(t, err)
		assert.Equal(t, string(want), string(got))
	})
}

func TestTheHeaderNamesTheProcessAndItsGPUsAndNoSecret(t *testing.T) {
	t.Setenv("API_TOKEN", "hunter2")
	defer func(args []string) { os.Args = args }(os.Args)
	os.Args = []string{"/opt/bin/server", "-token=hunter2"}
	inBubble(t, func(t *testing.T, r *rig) {
		r.span("step", ms)
		r.flush()
		header, device := linesOf(t, r.dir, "format")[0], r.Context.Device()
		host, err := os.Hostname()
		require.NoError(t, err)
		assert.Subset(t, header, map[string]any{"format": "gpulog", "version": 1.0, "file": 1.0, "host": host, "pid": float64(os.Getpid()), "program": "server"})
		assert.Subset(t, header["build"], map[string]any{"go": runtime.Version(), "platform": runtime.GOOS + "/" + runtime.GOARCH})
		require.Len(t, header["gpus"], 1)
		version := r.Driver.Version()
		assert.Subset(t, header["gpus"].([]any)[0], map[string]any{"name": device.Name, "uuid": device.UUID, "cuda": fmt.Sprint(version/1000, ".", version%1000/10)})
		assert.NotContains(t, fmt.Sprint(header), "hunter2")

		r.trace() // which could be all that a program of Calls ever does with a driver
		r.flush()
		table := tableOf(t, read(t, r.dir))
		assert.Contains(t, table, "GPU 1 is "+device.Name)
		assert.Contains(t, table, "was not closed")
		require.NoError(t, r.log.Close())
		assert.Contains(t, tableOf(t, read(t, r.dir)), "the log was closed")
	})
}

func TestFilesAndTheFolderArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such modes")
	}
	dir := filepath.Join(t.TempDir(), "a [b]", "gpu")
	create(t, dir)
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	for path, want := range map[string]os.FileMode{dir: 0o700, filepath.Join(dir, entries[0].Name()): 0o600} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode().Perm(), path)
	}
	assert.Empty(t, read(t, dir).Records())
}

func TestCreateSaysWhatIsWrong(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	_, err := gpulog.Create(file)
	assert.ErrorContains(t, err, file)
	_, err = gpulog.Create("")
	assert.ErrorContains(t, err, "no name")
	log, err := gpulog.Create(t.TempDir(), nil, gpulog.MaxBytes(0))
	assert.ErrorContains(t, err, "less than the least")

	for _, log := range []*gpulog.Sink{log, {}} {
		log.Handle(t.Context(), hostSpan("a", 1))
		assert.Nil(t, log.Observe(profile.New()))
		assert.NoError(t, log.Close())
	}
}

func TestARelativeFolderStaysWhereItWas(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	log := create(t, "logs", gpulog.MaxBytes(64<<10))
	t.Chdir(t.TempDir())
	for i := range uint64(50) {
		log.Handle(t.Context(), hostSpan("a", i))
	}
	require.NoError(t, log.Close())
	assert.Equal(t, map[string]uint64{"a": 50}, countsOf(read(t, filepath.Join(dir, "logs"))))
}

func TestOneLogServesSeveralProfilersAndKeepsNoneAlive(t *testing.T) {
	dir := t.TempDir()
	log := create(t, dir)
	var wg sync.WaitGroup
	var gone [4]weak.Pointer[profile.Profiler]
	for i := range gone {
		wg.Go(func() {
			sink := []profile.Sink{log, sinkFunc(log.Handle)}[i%2]
			p := profile.New(profile.To(sink), profile.MaxInFlight(1))
			for range 500 {
				span := p.StartHost(t.Context(), fmt.Sprint("job ", i))
				p.StartHost(t.Context(), "one too many").End()
				span.End()
			}
			assert.NoError(t, p.Close())
			gone[i] = weak.Make(p)
		})
	}
	wg.Wait()
	fixture.CollectUntil(t, func() bool {
		return gone[0].Value() == nil && gone[1].Value() == nil && gone[2].Value() == nil && gone[3].Value() == nil
	})
	back := read(t, dir)
	assert.Equal(t, map[string]uint64{"job 0": 500, "job 1": 500, "job 2": 500, "job 3": 500}, countsOf(back))
	assert.Equal(t, profile.Losses{OverLimit: 2000}, back.Losses())
}

func TestAnIdleLogWritesNothingAndHasNoTimer(t *testing.T) {
	inBubble(t, func(_ *testing.T, r *rig) {
		r.span("step", ms)
		pass(time.Second)
		r.log.SetDisk(func(*os.File, []byte) (int, error) { panic("an idle log wrote") })
		pass(100 * 365 * 24 * time.Hour) // which would take long enough to fail the test if anything were ticking
		r.flush()
		r.log.SetDisk((*os.File).Write)
	})
}

func TestRecordsAfterCloseAreCounted(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.span("before")
		r.flush()
		require.NoError(t, r.log.Close())
		r.span("after")
		r.flush()
		assert.NoError(t, r.log.Close())
		assert.Equal(t, profile.Losses{Undelivered: 1}, r.p.Losses())
		assert.Equal(t, map[string]uint64{"before": 1}, countsOf(read(t, r.dir)))
	})
}

type endless struct{}

func (endless) LogValue() slog.Value {
	return slog.GroupValue(slog.Any("a", endless{}), slog.Any("b", endless{}))
}

func TestNoRecordMakesALogUnreadable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, huge := t.TempDir(), strings.Repeat("\x00", 2<<20)
		log := create(t, dir)
		for _, rec := range []profile.Record{
			{Name: huge, From: huge},
			{Name: "error", Err: fmt.Errorf("%s: %w", huge, driver.ErrDeviceFault)},
			{Name: "attrs", Attrs: []slog.Attr{slog.String("prompt", huge)}},
			{Name: "endless", Attrs: []slog.Attr{slog.Any("tree", endless{})}},
			{Name: "links", Links: make([]uint64, 1<<20)},
			{Name: huge, ParentName: huge, Kind: profile.KindKernel, Duration: -1},
			{Device: 1 << 20}, {Kind: 9}, {State: -1}, {Branch: -1},
		} {
			log.Handle(t.Context(), rec)
		}
		require.NoError(t, log.Close())
		back := read(t, dir)
		assert.Equal(t, profile.Losses{Truncated: 5, Undelivered: 4}, back.Losses())
		require.Len(t, back.Records(), 5)
		assert.ErrorIs(t, back.Records()[1].Err, driver.ErrDeviceFault)
		assert.Len(t, back.Kernels(), 1)
	})
}

func TestASpanCostsTheLogNoAllocation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, ctx, rec := create(t, t.TempDir()), t.Context(), hostSpan("request", 1)
		rec.Attrs, rec.Links = []slog.Attr{slog.Int("batch", 1000), slog.Group("user", "name", "bob")}, []uint64{7}
		assert.Zero(t, testing.AllocsPerRun(1000, func() { log.Handle(ctx, rec) }))
	})
}
