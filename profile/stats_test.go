package profile_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/profile"
)

func TestStatsHaveTheMaximumTheQueueAndTheHostDelay(t *testing.T) {
	r := profile.NewRecorder(0)
	for i := time.Duration(1); i <= 100; i++ {
		rec := busyFor("k", 0, 1, time.Second, i*time.Millisecond+1)
		rec.Queued, rec.Ended = rec.Start.Add(-i*10*us), rec.Start.Add(i*2*us)
		r.Handle(t.Context(), rec)
	}
	failed := busyFor("k", 0, 1, time.Hour, time.Hour)
	failed.Queued, failed.Err = usageEpoch, assert.AnError
	r.Handle(t.Context(), failed)

	got := r.Stats()[0]
	assert.Equal(t, []any{false, uint64(100), uint64(1), uint64(100)}, []any{got.Host, got.Count, got.Failed, got.Queued})
	assert.Equal(t, []time.Duration{100*time.Millisecond + 1, 505 * us, 101 * us}, []time.Duration{got.Max, got.QueueMean, got.HostDelayMean})
	assert.InEpsilon(t, 990*us, got.QueueP99, 0.008)
	assert.InEpsilon(t, 198*us, got.HostDelayP99, 0.008)
}

func TestASpanPlacedBeforeItWasQueuedHasNoTimeInTheQueue(t *testing.T) {
	rec := busyFor("k", 0, 1, 0, us)
	rec.Queued = rec.Start.Add(us)
	got := recorderOf(0, rec).Stats()[0]
	assert.Equal(t, []any{uint64(1), time.Duration(0), time.Duration(0)}, []any{got.Queued, got.QueueMean, got.QueueP99})
}

func TestHostSpansHaveStatsOfTheirOwn(t *testing.T) {
	host, device := busyFor("k", -1, 0, 0, us), busyFor("k", 1, 1, 0, us)
	host.Queued = host.Start.Add(-us)
	want := profile.Stats{Name: "k", Device: 1, Count: 1, Total: us, Mean: us, P50: us, P95: us, P99: us, Max: us}
	wantHost := want
	wantHost.Host, wantHost.Device = true, -1
	r := recorderOf(0, host, device)
	for range 20 { // the order must not be a map's
		assert.Equal(t, []profile.Stats{want, wantHost}, r.Stats())
	}
}

func TestEachGPUHasStatsOfItsOwn(t *testing.T) {
	r := recorderOf(0, busyFor("k", 0, 1, 0, time.Millisecond), busyFor("k", 1, 2, 0, 3*time.Millisecond))
	stats := r.Stats()
	require.Len(t, stats, 2)
	assert.Equal(t, []any{1, 3 * time.Millisecond, 0, time.Millisecond}, []any{stats[0].Device, stats[0].P50, stats[1].Device, stats[1].P50})
}

func TestANameOnManyGPUsCountsOnceUntilTheRowsAreFull(t *testing.T) {
	r := profile.NewRecorder(0)
	for i := range 8 * 2048 {
		r.Handle(t.Context(), profile.Record{Name: strconv.Itoa(i / 8), Device: i % 8})
	}
	assert.Zero(t, r.Losses())
	r.Handle(t.Context(), profile.Record{Name: "0", Device: 8, Duration: 1})
	assert.Equal(t, []any{profile.OtherName, 8, uint64(1)}, []any{r.Stats()[0].Name, r.Stats()[0].Device, r.Losses().Renamed})
}

func TestHostSpansStayApartUnderOtherName(t *testing.T) {
	r := profile.NewRecorder(0)
	for i := range 2048 {
		r.Handle(t.Context(), profile.Record{Name: strconv.Itoa(i)})
	}
	r.Handle(t.Context(), profile.Record{Name: "late", Duration: 2})
	r.Handle(t.Context(), profile.Record{Name: "late", Duration: 1, Device: -1})
	stats := r.Stats()
	require.Len(t, stats, 2050)
	assert.Equal(t, []any{profile.OtherName, false, profile.OtherName, true}, []any{stats[0].Name, stats[0].Host, stats[1].Name, stats[1].Host})
	assert.Equal(t, profile.Losses{Renamed: 2}, r.Losses())
}

func TestSlowestGivesTheLongestOfTheRecordsKept(t *testing.T) {
	long := strings.Repeat("n", 2000)
	r := recorderOf(7,
		profile.Record{ID: 1, Name: "a", Duration: 99}, // which has left the ring
		profile.Record{ID: 2, Name: "a", Duration: 10},
		profile.Record{ID: 3, Name: "b", Duration: 40, Device: -1},
		profile.Record{ID: 4, Name: "a", Duration: 30, Queued: usageEpoch.Add(1)},
		profile.Record{ID: 5, Name: "a", Duration: 30, Queued: usageEpoch},
		profile.Record{ID: 6, Name: "a", Duration: 99, Err: assert.AnError},
		profile.Record{ID: 7, Name: long + "1", Duration: 2},
		profile.Record{ID: 8, Name: long + "2", Duration: 1})
	before := r.Records()
	slowest := func(name string, n int) (ids []uint64) {
		for _, rec := range r.Slowest(name, n) {
			ids = append(ids, rec.ID)
		}
		return ids
	}
	assert.Equal(t, []uint64{1, 5, 4, 2}, slowest("a", 100), "of two equals the older is first")
	assert.Equal(t, []uint64{1, 3, 5}, slowest("", 3))
	assert.Equal(t, []uint64{8}, slowest(long+"2", 100), "a name that was shortened")
	assert.Empty(t, slowest("c", 1))
	assert.Empty(t, slowest("a", 0))
	assert.Empty(t, slowest("a", -1))
	assert.Equal(t, before, r.Records())
	for _, empty := range []*profile.Recorder{nil, {}, recorderOf(0, before...)} {
		assert.Empty(t, empty.Slowest("", 1))
	}
}
