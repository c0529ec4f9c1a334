package nap

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestNoKindOfSleepEndsEarlyByItself(t *testing.T) {
	n := New()
	defer n.Close()
	for _, d := range []time.Duration{shortBelow / 2, shortBelow, longFrom} {
		var longest time.Duration
		for range 5 { // a signal may interrupt one
			start := time.Now()
			n.Sleep(d, false)
			longest = max(longest, time.Since(start))
		}
		assert.GreaterOrEqual(t, longest, d)
	}
}

func TestWakeEndsTheCurrentOrTheNextSleepAndNoOther(t *testing.T) {
	n := New()
	defer n.Close()
	for i := range 100 {
		time.AfterFunc(time.Duration(i)*5*time.Microsecond, n.Wake)
		n.Sleep(time.Hour, false)
	}
	start := time.Now()
	n.Sleep(longFrom, false)
	assert.GreaterOrEqual(t, time.Since(start), longFrom)
}

func TestABubblesClockIsRecognised(t *testing.T) {
	assert.False(t, Virtual(time.Now()))
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		assert.True(t, Virtual(start))
		New().Sleep(time.Microsecond, false)
		assert.Equal(t, time.Microsecond, time.Since(start))
	})
}
