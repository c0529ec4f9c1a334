package profile_test

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/cuevent/cuevent/internal/testutil/seeded"
	"github.com/cuevent/cuevent/internal/testutil/texttest"
	"github.com/cuevent/cuevent/profile"
)

func recorderOf(limit int, records ...profile.Record) *profile.Recorder {
	r := profile.NewRecorder(limit)
	for _, rec := range records {
		r.Handle(context.Background(), rec)
	}
	return r
}

func tableOf(t *testing.T, r *profile.Recorder) string {
	t.Helper()
	var b strings.Builder
	require.NoError(t, r.WriteTable(&b))
	return b.String()
}

func TestRecorderKeepsTheLastRecordsAndCountsThemAll(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		limit := rapid.SampledFrom([]int{math.MinInt, -1, 0, 1, 3, 8, math.MaxInt}).Draw(t, "limit")
		all := make([]profile.Record, rapid.IntRange(1, 30).Draw(t, "records"))
		for i := range all {
			all[i].Duration = time.Duration(i)
		}
		r := recorderOf(limit, all...)
		want := all[len(all)-min(max(limit, 0), len(all)):]
		require.Equal(t, want, append([]profile.Record{}, r.Records()...))
		require.EqualValues(t, len(all), r.Stats()[0].Count)
	})
}

func TestRecorderReturnsACopyOfItsRecords(t *testing.T) {
	r := recorderOf(2, profile.Record{Name: "a"})
	r.Records()[0].Name = "changed"
	assert.Equal(t, "a", r.Records()[0].Name)
}

func TestNilAndZeroRecordersWork(t *testing.T) {
	for names, r := range []*profile.Recorder{nil, {}} {
		r.Handle(t.Context(), profile.Record{Name: "a"})
		assert.Empty(t, r.Records())
		assert.Len(t, r.Stats(), names)
		assert.Zero(t, r.Losses())
		assert.Contains(t, tableOf(t, r), "p99")
		assert.NotEmpty(t, traceOf(t, r))
	}
}

func TestRecorderNeverMeasuresAFailedSpan(t *testing.T) {
	failed := errors.New("fault")
	r := recorderOf(0,
		profile.Record{Name: "some", Duration: time.Millisecond},
		profile.Record{Name: "some", Err: failed},
		profile.Record{Name: "some", Err: failed, Duration: time.Hour},
		profile.Record{Name: "none", Err: failed})
	const ms = time.Millisecond
	assert.Equal(t, []profile.Stats{
		{Name: "some", Count: 1, Failed: 2, Total: ms, Mean: ms, P50: ms, P95: ms, P99: ms, Max: ms},
		{Name: "none", Failed: 1},
	}, r.Stats())
	assert.Equal(t, ""+
		"  count  failed  total  mean  p50  p95  p99  max  queue-mean  queue-p99  host-mean  host-p99  name\n"+
		"      1       2    1ms   1ms  1ms  1ms  1ms  1ms           -          -         0s        0s  some\n"+
		"      0       1      -     -    -    -    -    -           -          -          -         -  none\n", tableOf(t, r))
}

func TestRecorderPercentilesAreWithinTheStatedError(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		durations := rapid.SliceOfN(rapid.Int64Min(0), 1, 300).Draw(t, "durations")
		var r profile.Recorder
		for _, d := range durations {
			r.Handle(t.Context(), profile.Record{Duration: time.Duration(d)})
		}
		slices.Sort(durations)
		s := r.Stats()[0]
		for percent, got := range map[int]time.Duration{50: s.P50, 95: s.P95, 99: s.P99} {
			want := float64(durations[int(math.Ceil(float64(percent*len(durations))/100))-1])
			require.InDelta(t, want, float64(got), want*0.008, "p%d", percent)
		}
	})
}

func TestRecorderTotalsDoNotWrapAround(t *testing.T) {
	long := profile.Record{Name: "long", Duration: math.MaxInt64 / 2}
	stats := recorderOf(0, long, long, long, long, long, profile.Record{Name: "negative", Duration: -1}).Stats()
	assert.EqualValues(t, math.MaxInt64, stats[0].Total)
	assert.Equal(t, long.Duration, stats[0].Mean)
	assert.Equal(t, profile.Stats{Name: "negative", Count: 1}, stats[1])
}

func TestRecorderFilesNamesOverItsLimitUnderOther(t *testing.T) {
	for _, already := range [][]profile.Record{nil, {{Name: profile.OtherName}}} {
		r := recorderOf(1, already...)
		for i := range 2048 + 5 {
			r.Handle(t.Context(), profile.Record{Name: strconv.Itoa(i), Duration: 1})
		}
		r.Handle(t.Context(), profile.Record{Name: "0"})

		stats := r.Stats()
		assert.Len(t, stats, 2049)
		assert.Equal(t, profile.OtherName, stats[0].Name)
		assert.EqualValues(t, 5+len(already), stats[0].Count)
		assert.Equal(t, profile.Losses{Renamed: 5}, r.Losses())
		const note = "spans filed under (other) because there were too many names: 5"
		assert.Contains(t, tableOf(t, r), "\n"+note+"\n")
		assert.Contains(t, traceOf(t, r).named("omitted"), note)
	}
}

func TestFullRecorderDoesNotAllocate(t *testing.T) {
	r := profile.NewRecorder(100)
	fill := func() {
		for i := range 1000 {
			r.Handle(t.Context(), profile.Record{Name: "kernel", Duration: time.Duration(i) * time.Microsecond})
		}
	}
	assert.Zero(t, testing.AllocsPerRun(10, fill))
}

func TestTableKeepsAnAwkwardNameOnItsLine(t *testing.T) {
	lines := strings.Split(tableOf(t, recorderOf(0, profile.Record{Name: texttest.Awkward}, profile.Record{})), "\n")
	require.Len(t, lines, 4)
	assert.True(t, strings.HasSuffix(lines[1], "  (unnamed)"), lines[1])
	assert.True(t, strings.HasSuffix(lines[2], "  "+texttest.Shown), lines[2])
}

func TestRecorderReportsABadWriter(t *testing.T) {
	r := profile.NewRecorder(1)
	for what, write := range map[string]func(io.Writer) error{"table": r.WriteTable, "trace": r.WriteTrace} {
		assert.ErrorIs(t, write(texttest.FullDisk{}), texttest.ErrFull)
		assert.EqualError(t, write(nil), "profile: write "+what+": nil writer")
	}
}

func TestRecorderTakesRecordsWhileAWriterIsStuck(t *testing.T) {
	r := recorderOf(4, onStream(1, "a", 0, 1))
	for _, write := range []func(io.Writer) error{r.WriteTable, r.WriteTrace} {
		out, in := io.Pipe()
		var wg sync.WaitGroup
		wg.Go(func() { assert.ErrorIs(t, write(in), io.ErrClosedPipe) })
		_, err := out.Read(make([]byte, 1))
		require.NoError(t, err)
		r.Handle(t.Context(), profile.Record{})
		require.NoError(t, out.Close())
		wg.Wait()
	}
}

func TestRecorderIsSafeForConcurrentUse(t *testing.T) {
	r := profile.NewRecorder(16)
	var wg sync.WaitGroup
	for stream := range uint64(4) {
		wg.Go(func() {
			for i := range time.Duration(100) {
				r.Handle(t.Context(), onStream(stream, "a", i, i+3))
				assert.NoError(t, errors.Join(r.WriteTable(io.Discard), r.WriteTrace(io.Discard)))
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, 400, r.Stats()[0].Count)
}

// BenchmarkRecorderHandle gives a full Recorder requests of three children each, one in 10 µs.
func BenchmarkRecorderHandle(b *testing.B) {
	r, rec := profile.NewRecorder(10_000), onStream(1, "", 0, 0)
	b.ReportAllocs()
	for b.Loop() {
		rec.ID++
		rec.Name, rec.Parent = "layer", rec.ID|3
		if rec.Parent == rec.ID {
			rec.Name, rec.Parent = "request", 0
		}
		rec.Start, rec.Duration = rec.Start.Add(10*us), 100*us+time.Duration(rec.ID*7919%10_000)
		r.Handle(b.Context(), rec)
	}
}

func TestARecordBeyondTheRecordersOwnNamesKeepsItsNameAndIsFoundUnderOther(t *testing.T) {
	r := profile.NewRecorder(10)
	for i := range 2048 + 1 {
		r.Handle(t.Context(), profile.Record{Name: strconv.Itoa(i)})
	}
	assert.Equal(t, []profile.Record{{Name: "2048", OverMaxNames: true}}, r.Slowest(profile.OtherName, 10))
}
