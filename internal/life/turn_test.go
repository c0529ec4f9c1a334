package life_test

import (
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/cuevent/cuevent/internal/life"
)

func TestOneGoroutineHasTheTurnAndTurnsAreNumberedInOrder(t *testing.T) {
	var turn life.Turn
	var numbers []uint64
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 500 {
				n := turn.Take()
				runtime.Gosched()
				numbers = append(numbers, n)
				turn.Skip()
				turn.End()
			}
		})
	}
	group.Wait()
	assert.True(t, slices.IsSorted(numbers))
	assert.Len(t, slices.Compact(numbers), 4000)
}

func TestABubblesClockRunsWhileGoroutinesWaitForTheTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var turn life.Turn
		var group sync.WaitGroup
		start := time.Now()
		for range 10 {
			group.Go(func() {
				turn.Take()
				defer turn.End()
				time.Sleep(time.Hour)
			})
		}
		group.Wait()
		assert.Equal(t, 10*time.Hour, time.Since(start))
	})
}

func TestEveryGoroutineGetsTheTurnWhileSomeAreOverdueAndOthersAreNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var turn life.Turn
		var group sync.WaitGroup
		for i := range 20 {
			group.Go(func() {
				for round := range 50 {
					asked := time.Now()
					turn.Take()
					assert.Less(t, time.Since(asked), time.Second)
					time.Sleep(time.Duration(i*round%7) * 300 * time.Microsecond)
					turn.End()
					time.Sleep(time.Duration((i+round)%3) * 10 * time.Millisecond)
				}
			})
		}
		group.Wait()
	})
}

func TestSkippingIsInOrderOnlyIfNothingOverlapsIt(t *testing.T) {
	var turn life.Turn
	first := turn.Skip()
	assert.True(t, turn.InOrder(first))
	taken := turn.Take()
	assert.False(t, turn.InOrder(first), "a turn began before it was done")
	during := turn.Skip()
	assert.False(t, turn.InOrder(during), "it began during a turn")
	turn.End()
	earlier, later := turn.Skip(), turn.Skip()
	assert.Equal(t, []bool{false, true}, []bool{turn.InOrder(earlier), turn.InOrder(later)})
	assert.IsIncreasing(t, []uint64{first, taken, during, earlier, later})
}

func TestTakeSoonGoesAheadOfThoseAlreadyParked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			turn  life.Turn
			order []string
			group sync.WaitGroup
		)
		turn.Take()
		for _, name := range []string{"later", "later", "soon"} {
			take := map[string]func() uint64{"later": turn.Take, "soon": turn.TakeSoon}[name]
			group.Go(func() {
				take()
				defer turn.End()
				order = append(order, name)
			})
			synctest.Wait()
		}
		assert.True(t, turn.Taken())
		turn.End()
		group.Wait()
		assert.Equal(t, []string{"soon", "later", "later"}, order)
		assert.False(t, turn.Taken())
	})
}

func TestTryTakeTakesOnlyAFreeTurn(t *testing.T) {
	var turn life.Turn
	before := turn.Take()
	assert.False(t, turn.TryTake())
	turn.End()
	skipped := turn.Skip()
	assert.True(t, turn.TryTake())
	assert.True(t, turn.Taken())
	assert.False(t, turn.TryTake())
	assert.False(t, turn.InOrder(skipped), "it is a turn like any other")
	turn.End()
	assert.Greater(t, turn.Take(), before)
}

func TestTryTakeLeavesTheTurnToAnOverdueGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var turn life.Turn
		turn.Take()
		go turn.TakeSoon()
		synctest.Wait()
		turn.End()
		if !assert.False(t, turn.TryTake()) {
			turn.End()
		}
	})
}
