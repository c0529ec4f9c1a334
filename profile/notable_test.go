package profile_test

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

// A feed gives a Recorder records that end now, with IDs of their own.
type feed struct {
	*profile.Recorder
	lastID uint64
}

func newFeed(limit int) *feed { return &feed{Recorder: profile.NewRecorder(limit)} }

func (f *feed) span(name string, length time.Duration, parent uint64, links ...uint64) profile.Record {
	f.lastID++
	rec := endedAt(time.Now(), name, length)
	rec.ID, rec.Parent, rec.Links, rec.Queued = f.lastID, parent, links, rec.Start.Add(-time.Duration(f.lastID))
	return rec
}

func (f *feed) kernel(of profile.Record) profile.Record {
	rec := f.span("gemm", us, of.ID)
	rec.Kind, rec.ParentName = profile.KindKernel, of.Name
	return rec
}

func (f *feed) give(records ...profile.Record) {
	for _, rec := range records {
		f.Handle(context.Background(), rec)
	}
}

// giveCalls gives n spans, each after its kernels.
func (f *feed) giveCalls(n int, name string, length time.Duration, kernels int) (last profile.Record) {
	for range n {
		last = f.span(name, length, 0)
		for range kernels {
			f.give(f.kernel(last))
		}
		f.give(last)
	}
	return last
}

// notable returns the records that have left the ring, as they were given.
func (f *feed) notable() (kept []profile.Record) {
	for _, rec := range f.Records() {
		if rec.Notable {
			rec.Notable = false
			kept = append(kept, rec)
		}
	}
	return kept
}

func (f *feed) keptUnder(span profile.Record) (n int) {
	for _, rec := range f.notable() {
		if rec.Parent == span.ID {
			n++
		}
	}
	return n
}

func idsOf(records []profile.Record) (ids []uint64) {
	for _, rec := range records {
		ids = append(ids, rec.ID)
	}
	return ids
}

func TestTheSlowestSpanOutlastsTheRingWithItsRelativesInWhateverOrderTheyCame(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		f := newFeed(1 + random.IntN(5))
		// The relatives have the name of the spans around them, and are shorter, so none is kept for its own sake.
		other := func(parent uint64, links ...uint64) profile.Record { return f.span("k", us, parent, links...) }
		session, launch := other(0), other(0)
		slow := f.span("k", 900*time.Millisecond, session.ID, launch.ID)
		child, batch, layer := other(slow.ID), other(0, slow.ID), other(0, launch.ID)
		layer.Queued = launch.Queued // as in a replay
		grandchild := other(child.ID)
		want := []profile.Record{session, launch, slow, child, batch, layer, grandchild, f.kernel(slow), f.kernel(grandchild), f.kernel(batch), f.kernel(layer)}
		sibling, sharer := other(session.ID), other(0, launch.ID)
		all := append(slices.Clone(want), sibling, sharer, f.kernel(sibling), f.kernel(session))
		random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })

		f.giveCalls(20, "k", time.Millisecond, 1)
		for _, rec := range all {
			f.giveCalls(10, "k", time.Millisecond, 1)
			f.give(rec)
			f.notable() // which sorts the records out, as otherwise happens only now and then
		}
		f.giveCalls(2000, "k", time.Millisecond, 1)

		assert.Equal(t, []profile.Record{slow}, f.Slowest("k", 1))
		assert.Equal(t, slow.Duration, f.Stats()[0].Max)
		wanted := func(rec profile.Record) bool { return slices.Contains(idsOf(want), rec.ID) }
		kept := slices.DeleteFunc(f.notable(), func(rec profile.Record) bool { return !slices.Contains(idsOf(all), rec.ID) })
		require.Equal(t, slices.DeleteFunc(all, func(rec profile.Record) bool { return !wanted(rec) }), kept)
	}
}

func TestTheEarlyKernelsOfALongSpanWaitForIt(t *testing.T) {
	f := newFeed(10)
	slow := f.span("k", time.Second, 0)
	for range 100 {
		f.give(f.kernel(slow))
		f.giveCalls(100, "k", time.Millisecond, 10)
	}
	assert.Zero(t, f.keptUnder(slow), "they are not shown before it has come")
	f.give(slow)
	assert.Equal(t, 100, f.keptUnder(slow))
}

func TestTheSlowestOfTheLastHourAreKeptBesideSlowerOldOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFeed(8)
		f.giveCalls(100, "k", 5*time.Second, 0) // as the program starts
		var spikes []uint64
		for i := range time.Duration(18) {
			time.Sleep(10 * time.Minute)
			f.giveCalls(50, "k", time.Millisecond, 0)
			spikes = append(spikes, f.giveCalls(1, "k", time.Second-i*time.Millisecond, 0).ID)
			f.giveCalls(50, "k", time.Millisecond, 0)
		}
		time.Sleep(time.Minute)
		slowest := f.Slowest("k", 8+6+1)
		assert.Equal(t, 5*time.Second, slowest[7].Duration)
		assert.Equal(t, spikes[12:], idsOf(slowest[8:14]))
		assert.Equal(t, time.Millisecond, slowest[14].Duration)
	})
}

func TestAFaultsSuspectsOutlastTheFailuresThatFollow(t *testing.T) {
	f := newFeed(8)
	failed := func(rec profile.Record, state profile.State) profile.Record {
		rec.Err, rec.State, rec.Duration = driver.ErrDeviceFault, state, 0
		f.give(rec)
		return rec
	}
	call := failed(f.span("k", 0, 0), profile.StateUnknown)
	want := []profile.Record{call, failed(f.span("k", 0, 0), profile.StateRunning), failed(f.kernel(call), profile.StateUnknown)}
	var later []profile.Record
	for range 5000 {
		later = append(later, failed(f.span("k", 0, 0), profile.StateUnknown))
	}
	f.giveCalls(8, "other", us, 1)
	assert.ElementsMatch(t, append(want, later[len(later)-8:]...), f.notable())
	assert.Equal(t, true, traceOf(t, f.Recorder).named("failed")["gemm (suspect)"].Args["notable"])
}

func TestOldSpansGiveUpTheirKernelsToRecentOnesAndNoSpanToAKernel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFeed(2)
		attrs := []slog.Attr{slog.String("name", strings.Repeat("x", 10<<10))}
		giveLarge := func(name string, length time.Duration) profile.Record { // of about 10 MiB
			span := f.span(name, length, 0)
			f.give(span)
			for range 1000 {
				kernel := f.kernel(span)
				kernel.Attrs = attrs
				f.give(kernel)
			}
			f.giveCalls(2, "next", us, 1)
			return span
		}
		old := giveLarge("a", time.Minute)
		time.Sleep(2 * time.Hour)
		second, first := giveLarge("a", time.Millisecond), giveLarge("a", time.Second)
		assert.Equal(t, []int{1000, 1000}, []int{f.keptUnder(first), f.keptUnder(second)})
		assert.InDelta(t, 300, f.keptUnder(old), 100)

		another := giveLarge("b", us)
		assert.Equal(t, []int{1000, 1000, 0}, []int{f.keptUnder(first), f.keptUnder(another), f.keptUnder(old)})
		assert.InDelta(t, 300, f.keptUnder(second), 100)
		assert.Equal(t, []profile.Record{old, first, second}, f.Slowest("a", 9))
	})
}

func TestNotableRecordsStayWithinTheirLimit(t *testing.T) {
	f, before, most := newFeed(8), fixture.LiveHeap(), int64(0)
	for i := range 12_000 {
		rec := f.span(strconv.Itoa(i%250), time.Duration(i), uint64(i%2)<<50) // each is the slowest yet, and half wait for a parent
		rec.Attrs = []slog.Attr{slog.String("prompt", strings.Repeat("x", 8<<10))}
		if f.give(rec); i%500 == 0 {
			most = max(most, fixture.LiveHeap()-before)
		}
	}
	assert.Less(t, most, int64(56<<20), "48 MiB, and the statistics")
	assert.Greater(t, len(f.notable()), 1900, "most of the 8 slowest of each name")
}

func TestASlowSpanKeepsAllOfADeepRecursion(t *testing.T) {
	f := newFeed(8)
	chain := []profile.Record{f.span("k", time.Second, 0)}
	for i := range 1000 {
		chain = append(chain, f.span("k", us, chain[i].ID))
	}
	slices.Reverse(chain) // the innermost ends first
	f.give(chain...)
	f.giveCalls(2000, "k", time.Millisecond, 0)
	assert.Equal(t, idsOf(chain), idsOf(f.notable())[:min(len(chain), len(f.notable()))])
}

func TestRecordsThatAreTheirOwnAncestorsDoNoHarm(t *testing.T) {
	f := newFeed(1)
	a, b := f.span("k", time.Second, 2, 1, 2), f.span("k", 0, 1, 2)
	f.give(a, b)
	f.giveCalls(2000, "k", us, 0)
	assert.Equal(t, []profile.Record{a, b}, f.notable()[:2])
}
