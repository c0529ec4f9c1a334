package poll

import (
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// A timed source finishes at a set time, and notes when that is seen.
type timed struct {
	due   time.Time
	polls *atomic.Int64
	seen  chan time.Duration // how late
}

func (s *timed) Poll() bool {
	s.polls.Add(1)
	late := time.Since(s.due)
	if late >= 0 {
		s.seen <- late
	}
	return late >= 0
}

func watch(p *Poller, polls *atomic.Int64, place Place, d time.Duration) (*Watch, chan time.Duration) {
	s := &timed{time.Now().Add(d), polls, make(chan time.Duration, 1)}
	w := &Watch{Source: s, Place: place}
	p.Add(w)
	return w, s.seen
}

func TestStepsAreAsDocumented(t *testing.T) {
	for age, want := range map[time.Duration]time.Duration{
		0: 32e3, 3.9e6: 64e3, 4e6: 128e3, 32e6: 1024e3, 33e6: 2048e3, 65e6: 2048e3, 66e6: 4096e3,
		132e6: 8192e3, 4.1e9: 8192e3, 4.2e9: 16384e3, 17e9: 65536e3, time.Hour: 65536e3,
	} {
		assert.Equal(t, want, step(age, 1), age)
	}
}

func TestAWatchInTheWrongPlaceIsStillFound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Poller
		var polls atomic.Int64
		for i := range uint32(100) {
			w, _ := watch(&p, &polls, At(1, i), time.Hour)
			defer p.Remove(w)
		}
		_, seen := watch(&p, &polls, At(1, 1000), time.Second)
		assert.Less(t, <-seen, 200*time.Millisecond)
	})
}

func TestANewWaitIsQuickAmongThousandsOfOldOnesThatStayCheap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lanes = 2000
		var p Poller
		var polls atomic.Int64
		for range lanes {
			w, _ := watch(&p, &polls, 0, time.Hour)
			defer p.Remove(w)
		}
		time.Sleep(time.Second)
		polls.Store(0)
		time.Sleep(time.Second)
		assert.LessOrEqual(t, polls.Load(), int64(2*time.Second/laneCost))
		_, seen := watch(&p, &polls, 0, 100*time.Microsecond)
		assert.LessOrEqual(t, <-seen, shortestStep)
	})
}

func TestPlacesKeepTheirOrderWhenTheyWrap(t *testing.T) {
	assert.True(t, At(1, math.MaxUint32).before(At(1, 0)))
	assert.False(t, At(1, 0).before(At(1, math.MaxUint32)))
}
