package sleep

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestNoKindOfSleepEndsEarlyByItself(t *testing.T) {
	s := New()
	defer s.Close()
	for _, d := range []time.Duration{shortBelow / 2, shortBelow, longFrom} {
		var longest time.Duration
		for range 5 { // a signal may interrupt one
			start := time.Now()
			s.Sleep(d, false)
			longest = max(longest, time.Since(start))
		}
		assert.GreaterOrEqual(t, longest, d)
	}
}

func TestWakeEndsTheCurrentOrTheNextSleepAndNoOther(t *testing.T) {
	s := New()
	defer s.Close()
	for i := range 100 {
		time.AfterFunc(time.Duration(i)*5*time.Microsecond, s.Wake)
		s.Sleep(time.Hour, false)
	}
	start := time.Now()
	s.Sleep(longFrom, false)
	assert.GreaterOrEqual(t, time.Since(start), longFrom)
}

func TestABubblesClockIsRecognised(t *testing.T) {
	assert.False(t, InBubble(time.Now()))
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		assert.True(t, InBubble(start))
		New().Sleep(time.Microsecond, false)
		assert.Equal(t, time.Microsecond, time.Since(start))
	})
}
