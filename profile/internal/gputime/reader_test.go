package gputime

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFewQueriesFindHowManySpansHaveRun(t *testing.T) {
	const spans = 100
	for haveRun, mostQueries := range map[int]int{100: 1, 99: 2, 98: 9, 37: 9, 1: 9, 0: 9} {
		inBubble(t, func(t *testing.T, r *rig) {
			s := r.stream()
			r.addMany(s, haveRun, 0)
			r.addMany(s, spans-haveRun, time.Hour)
			r.Read()
			r.assertDelivered(r.spans[:haveRun])
			assert.LessOrEqual(t, len(r.queries), mostQueries, "%d had run", haveRun)
		})
	}
}

func TestALongBacklogIsPublishedInBatchesOfOneQueryEach(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.addMany(r.stream(), 2*batchSize+5, 0)
		r.Read()
		r.assertDelivered(r.spans)
		assert.Equal(t, []int{batchSize, batchSize, 5}, r.batches)
		assert.Len(t, r.queries, 3)
		assert.Len(t, r.wakes, 3)
	})
}

func TestAReadEndsAlthoughSpansKeepComing(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		s := r.stream()
		r.hooks.Publish = func(spans []*fakeSpan) {
			r.publish(spans)
			if len(r.batches) < 100 {
				r.add(s, 0)
			}
		}
		r.add(s, 0)
		r.Read()
		assert.Equal(t, []int{1}, r.batches)
		r.spans[1].finished.Store(true)
	})
}

func TestAFailedQueryReachesTheSpansBeforeIt(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.addMany(r.stream(), 10, time.Hour)
		r.faulted.Store(true)
		r.Read()
		r.assertDelivered(r.spans[:9]) // the last has its result from the query
		assert.Len(t, r.queries, 1)
	})
}

func TestEachSpanIsPublishedOnceAndOnlyIfTheReaderGaveItItsResult(t *testing.T) {
	inBubble(t, func(_ *testing.T, r *rig) {
		r.addMany(r.stream(), 5, 0)
		s := r.spans
		s[0].notYet.Store(true)
		s[1].finished.Store(true)
		s[3].finishedByAWaiter.Store(true)
		r.Read()
		r.pass(20 * ms)
		r.assertDelivered([]*fakeSpan{s[2], s[4]})
		s[0].notYet.Store(false)
		r.pass(20 * ms)
		r.assertDelivered([]*fakeSpan{s[2], s[4], s[0]})
	})
}

func TestPausesAreShortForOnesAndTwosAndGrowUnderLoad(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		s := r.stream()
		pausesWithASpanEvery := func(period time.Duration) []int {
			start := time.Now()
			for time.Since(start) < 100*ms {
				r.add(s, 0)
				r.pass(period)
			}
			r.pass(time.Second)
			r.assertDelivered(r.spans)
			return pausesBetween(start, r.wakes)[:6]
		}
		for range 2 { // a rest leaves nothing of the last pace
			assert.Equal(t, []int{2, 4, 8, 16, 32, 32}, pausesWithASpanEvery(300*time.Microsecond))
		}
		assert.Equal(t, []int{2, 4, 4, 4, 4, 4}, pausesWithASpanEvery(4*ms))
	})
}

func TestPausesGrowWhileASpanDoesNotEnd(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		start := time.Now()
		r.add(r.stream(), time.Hour)
		r.pass(160 * ms)
		want := slices.Concat([]int{2}, slices.Repeat([]int{4}, patientSteps), []int{8, 16, 32, 32})
		assert.Equal(t, want, pausesBetween(start, r.queries))
	})
}

func TestACrowdIsReadEveryMillisecondUntilItIsGoneOrSeemsHung(t *testing.T) {
	for name, test := range map[string]struct {
		crowdedFor, aSpanEndsAt, hurriesFor time.Duration
	}{
		"gone":     {200 * ms, time.Hour, 201 * ms},
		"hung":     {time.Second, time.Hour, 500 * ms},
		"one ends": {time.Second, 300 * ms, 800 * ms},
	} {
		inBubble(t, func(t *testing.T, r *rig) {
			start, s := time.Now(), r.stream()
			r.crowded.Store(true)
			r.add(s, test.aSpanEndsAt)
			r.add(s, time.Hour)
			r.pass(test.crowdedFor)
			r.crowded.Store(false)
			r.pass(100 * ms)
			hurries := slices.IndexFunc(pausesBetween(start, r.queries), func(pause int) bool { return pause > 1 })
			assert.InDelta(t, int(test.hurriesFor/ms), hurries, 1, name)
		})
	}
}

func TestStreamsThatComeAndGoUnderSteadyLoadAreForgotten(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		steady := r.stream()
		for range 1000 {
			r.add(steady, 5*ms)
			r.add(r.stream(), 0)
			r.pass(ms)
			require.LessOrEqual(t, len(r.streams), 2*int(longestPause/ms)+1)
		}
		r.pass(2 * longestPause)
		assert.Equal(t, len(r.spans), len(r.delivered))
	})
}

func TestStreamsThatTakeTurnsAreNeverCountedAsBusyTogether(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.timer.c.HardwareQueues = 1
		streams := []*Measurement{r.stream(), r.stream()}
		for i := range 40 {
			s := streams[i%2]
			r.add(s, 10*time.Microsecond)
			r.Read()
			assert.Len(t, r.timer.busyStreams, 1)
			assert.Equal(t, 1, r.timer.busyStreams[s.stream.Progress()])
			r.pass(10 * time.Microsecond)
		}
		assert.False(t, r.timer.warned.Load())
	})
}

func TestThereIsTimeToSpareOnlyWhileTheHostIsAheadAndFewSpansAreUnread(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		s := r.stream()
		addAndRead := func(busy time.Duration) (hasTime bool) {
			hasTime = r.add(s, busy)
			r.pass(busy)
			r.Read()
			return hasTime
		}
		assert.False(t, addAndRead(spareTime), "nothing is known of the stream")
		assert.True(t, addAndRead(spareTime-1))
		assert.False(t, addAndRead(spareTime), "the last span ended too soon after its End")

		for range mostSpareSpans {
			assert.True(t, r.add(s, ms))
		}
		assert.False(t, r.add(s, ms))
	})
}

func TestWhatIsReadInSpareTimeReachesTheSinksWithTheNextStep(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		s := r.stream()
		r.add(s, 0)
		r.ReadInSpareTime()
		r.add(s, 0)
		r.pass(spareTime - 1)
		r.ReadInSpareTime()
		assert.Len(t, r.queued, 1, "the last read was too recent")
		r.pass(1)
		r.ReadInSpareTime()
		assert.Len(t, r.queued, 2)
		assert.Empty(t, r.wakes)

		r.pass(firstPause)
		r.assertDelivered(r.spans)
	})
}

func TestReadingInSpareTimeNeverWaitsForAnotherRead(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.add(r.stream(), 0)
		r.reading.Take()
		time.AfterFunc(ms, r.reading.End)
		start := time.Now()
		r.ReadInSpareTime()
		assert.Zero(t, time.Since(start))
		assert.Empty(t, r.queries)
	})
}

func TestTheReaderHurriesAgainAfterALongHang(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		s := r.stream()
		r.crowded.Store(true)
		r.add(s, time.Second)
		r.pass(time.Minute)
		start := time.Now()
		r.add(s, time.Hour)
		r.pass(200 * ms)
		assert.GreaterOrEqual(t, len(pausesBetween(start, r.queries)), 200)
	})
}
