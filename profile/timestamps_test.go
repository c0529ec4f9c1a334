package profile_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/profile"
)

func TestTimestampsTimeOverlappingWindows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ts profile.Timestamps
		start := time.Now()
		first := ts.Start()
		time.Sleep(time.Second)
		second := ts.Start()
		time.Sleep(time.Second)

		a, err := ts.Stop(first)
		require.NoError(t, err)
		assert.Equal(t, profile.Interval{Start: start, End: time.Now()}, a)
		assert.False(t, ts.Empty())
		b, err := ts.Stop(second)
		require.NoError(t, err)
		assert.Equal(t, time.Second, b.Duration())
		assert.True(t, ts.Empty())
	})
}

func TestTimestampsRefuseATokenThatIsNotOpenHere(t *testing.T) {
	var ts, other profile.Timestamps
	used := ts.Start()
	_, err := ts.Stop(used)
	require.NoError(t, err)
	other.Start()
	ts.Start()
	for _, tok := range []profile.Token{used, {}, other.Start(), (*profile.Timestamps)(nil).Start()} {
		_, err := ts.Stop(tok)
		assert.ErrorIs(t, err, profile.ErrNotRegistered)
		assert.Contains(t, fmt.Sprintf("%+v", err), "TestTimestampsRefuse")
	}
	assert.False(t, ts.Empty())
}

func TestTimestampsFailOpenIntervalsOnlyAndTheLatestWins(t *testing.T) {
	var ts profile.Timestamps
	earlier, later := errors.New("earlier"), errors.New("later")
	first, second := ts.Start(), ts.Start()
	ts.Fail(earlier)
	_, err := ts.Stop(first)
	assert.Equal(t, earlier, err)
	_, err = ts.Stop(first)
	assert.ErrorIs(t, err, profile.ErrNotRegistered)

	ts.Fail(later)
	clean := ts.Start()
	ts.Fail(nil)
	_, err = ts.Stop(clean)
	assert.NoError(t, err)
	assert.False(t, ts.Empty())
	interval, err := ts.Stop(second)
	assert.Equal(t, later, err)
	assert.Zero(t, interval)
	assert.True(t, ts.Empty())
}

func TestTimestampsHaveALimitAndAreSafeForConcurrentUse(t *testing.T) {
	var ts profile.Timestamps
	first := ts.Start()
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			for range (1<<20 - 1) / 3 {
				ts.Start()
			}
		})
	}
	group.Wait()
	_, err := ts.Stop(ts.Start())
	assert.ErrorIs(t, err, profile.ErrDropped)
	_, err = ts.Stop(first)
	assert.NoError(t, err)
	_, err = ts.Stop(ts.Start())
	assert.NoError(t, err)
}
