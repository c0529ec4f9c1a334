package worker_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/worker"
)

// A bubble cannot end while a goroutine is left, so each test also shows that an idle
// queue has none.

func TestJobsRunOneAtATimeInOrderAndMayPushMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q worker.Queue[worker.Func]
		var ran []int
		start := time.Now()
		for i := range 3 {
			require.True(t, q.Push(func() {
				time.Sleep(time.Duration(3-i) * time.Second)
				ran = append(ran, i)
				q.Push(func() { ran = append(ran, 10+i) })
			}))
		}
		assert.Zero(t, time.Since(start), "Push does not wait")
		require.True(t, q.Flush(nil))
		require.True(t, q.Flush(nil), "for the jobs that those pushed")
		assert.Equal(t, []int{0, 1, 2, 10, 11, 12}, ran)
		assert.Equal(t, 6*time.Second, time.Since(start))
	})
}

func TestFlushWaitsOnlyForEarlierJobsAndCanBeCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q worker.Queue[worker.Func]
		assert.True(t, q.Flush(nil))
		start, sleep := time.Now(), func() { time.Sleep(time.Minute) }
		q.Push(sleep)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.False(t, q.Flush(ctx.Done()))
		assert.Equal(t, time.Second, time.Since(start))

		time.AfterFunc(time.Second, func() { q.Push(sleep) })
		assert.True(t, q.Flush(nil))
		assert.Equal(t, time.Minute, time.Since(start))
		assert.True(t, q.Flush(nil))
		assert.Equal(t, 2*time.Minute, time.Since(start))
	})
}

func TestTheLimitCountsTheRunningJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, next := worker.Queue[worker.Func]{Limit: 2}, make(chan struct{})
		job := func() { <-next }
		for range 2 {
			require.True(t, q.Push(job))
			synctest.Wait()
		}
		assert.False(t, q.Push(job))
		next <- struct{}{}
		synctest.Wait()
		assert.True(t, q.Push(job))
		close(next)
	})
}

func TestAJobThatEndsItsGoroutineLosesNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q worker.Queue[worker.Func]
		ran := 0
		for range 3 {
			q.Push(runtime.Goexit)
			q.Push(func() { ran++ })
		}
		q.Push(runtime.Goexit)
		require.True(t, q.Flush(nil))
		assert.Equal(t, 3, ran)
	})
}

func TestARepeaterMissesNoStartAndThenRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r worker.Repeater
		var steps []time.Duration
		start := time.Now()
		r.Step = func() time.Duration {
			switch steps = append(steps, time.Since(start)); len(steps) {
			case 1:
				return 2 * time.Second
			case 2:
				r.Start(time.Hour) // as its last step ends
			case 3:
				runtime.Goexit()
			}
			return 0
		}
		r.Start(time.Second)
		r.Start(time.Minute)
		time.Sleep(24 * time.Hour)
		synctest.Wait()
		assert.Equal(t, []time.Duration{time.Second, 3 * time.Second, 5 * time.Second, 7 * time.Second}, steps)
	})
}

func TestHeldJobsWaitForAStartAPushOrAFlush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q worker.Queue[worker.Func]
		for name, begin := range map[string]func(){
			"Start": q.Start,
			"Push":  func() { q.Push(func() {}) },
			"Flush": func() { q.Flush(nil) },
		} {
			var ran []int
			for i := range 3 {
				require.True(t, q.Hold(func() { ran = append(ran, i) }))
			}
			synctest.Wait()
			assert.Empty(t, ran, name)
			begin()
			synctest.Wait()
			assert.Equal(t, []int{0, 1, 2}, ran, name)
		}
	})
}

func TestOnlySoManyJobsAreHeldAndTheyCountTowardsTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const mostHeld = 1024
		var q worker.Queue[worker.Func]
		ran := 0
		job := func() { ran++ }
		for range mostHeld {
			q.Hold(job)
		}
		synctest.Wait()
		assert.Zero(t, ran)
		q.Hold(job)
		synctest.Wait()
		assert.Equal(t, mostHeld+1, ran)

		q.Limit = 1
		assert.True(t, q.Hold(job))
		assert.False(t, q.Hold(job))
	})
}

func TestARunningQueueTakesHeldJobsInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q worker.Queue[worker.Func]
		next, ran := make(chan struct{}), 0
		q.Push(func() { <-next })
		synctest.Wait()
		q.Hold(func() { ran++ })
		q.Start()
		q.Hold(func() { ran++ })
		synctest.Wait()
		assert.Zero(t, ran, "Start adds no second goroutine")
		close(next)
		synctest.Wait()
		assert.Equal(t, 2, ran)
	})
}
