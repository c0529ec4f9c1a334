package core_test

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

func TestEachKindOfRefHoldsBackItsOwnPartOfTheEnd(t *testing.T) {
	for name, test := range map[string]struct {
		kind                      core.Ref
		meanwhile                 []string
		ownerWaits, borrowerWaits bool // in the last Close
	}{
		"open":       {core.OpenRef, nil, false, false},
		"closing":    {core.ClosingRef, nil, false, true},
		"background": {core.BackgroundRef, nil, true, true},
		"event":      {core.EventRef, []string{"first"}, true, true},
		"graph":      {core.GraphRef, []string{"first"}, false, false},
	} {
		check := func(role core.Role, closeWaits bool, end ...string) func(*testing.T) {
			return func(t *testing.T) {
				inBubble(t, func(t *testing.T, r *rig) {
					ctx, c := r.openWatched(role)
					c.AddRef(test.kind)
					closed := start(ctx.Close)
					assert.Equal(t, test.meanwhile, r.atRest())
					assert.Equal(t, closeWaits, len(closed) == 0, "whether Close is still waiting")

					require.NoError(t, c.DropRef(test.kind, core.Now))
					assert.Equal(t, end, r.soFar())
					assert.NoError(t, <-closed)
				})
			}
		}
		t.Run(name+"/owned", check(core.Created, test.ownerWaits, "first", "second", "release"))
		t.Run(name+"/borrowed", check(core.Borrowed, test.borrowerWaits, "first", "second"))
	}
}

func TestEachStepIsTakenOnceAndInOrderWhoeverDropsTheLastRef(t *testing.T) {
	kinds := []core.Ref{core.OpenRef, core.ClosingRef, core.BackgroundRef, core.EventRef, core.GraphRef}
	// Each round has another mix of modes, and of the moments at which the references are dropped.
	for round := range 1 << len(kinds) * 4 {
		inBubble(t, func(t *testing.T, r *rig) {
			r.stalls = map[string]time.Duration{"first": time.Millisecond}
			ctx, c := r.openWatched(core.Created)
			var group sync.WaitGroup
			for i, kind := range kinds {
				c.AddRef(kind)
				group.Go(func() {
					time.Sleep(time.Duration(round*(i+1)%5) * 400 * time.Microsecond)
					assert.NoError(t, c.DropRef(kind, core.ReleaseMode(round>>i&1)))
				})
			}
			assert.NoError(t, ctx.Close())
			group.Wait()
			require.Equal(t, []string{"first", "second", "release"}, r.atRest(), "round %d", round)
		})
	}
}

func TestNowGivesEveryFailureAndLaterLogsThemWithoutStalling(t *testing.T) {
	all := []string{"destroy", "first", "second", "release"}
	for mode, stall := range map[core.ReleaseMode]time.Duration{core.Now: time.Millisecond, core.Later: 0} {
		inBubble(t, func(t *testing.T, r *rig) {
			log := fixture.CaptureLog(t)
			r.stalls = map[string]time.Duration{"destroy": time.Millisecond}
			r.failing = map[string]bool{"destroy": true, "first": true, "second": true, "release": true}
			ctx, c := r.openWatched(core.Created)
			c.AddRef(core.OpenRef)
			require.NoError(t, ctx.Close())

			began := time.Now()
			err := c.DropRefAfter(core.OpenRef, mode, (&step{r, "destroy"}).Close)
			assert.Equal(t, stall, time.Since(began))
			assert.Equal(t, all, r.atRest(), "a failure stops nothing")
			for _, what := range all {
				if mode == core.Now {
					assert.ErrorContains(t, err, what+" failed")
					assert.Empty(t, log.String())
				} else {
					assert.NoError(t, err)
					assert.Contains(t, log.String(), what+" failed")
				}
			}
		})
	}
}

func TestAQueuedJobKeepsItsContextInUse(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.stalls = map[string]time.Duration{"job": time.Millisecond}
		ctx, c := r.openWatched(core.Created)
		c.RunOn(&c.Background, func() { _ = r.do("job") })
		require.NoError(t, ctx.Close())
		assert.Equal(t, []string{"job", "first", "second", "release"}, r.soFar())
	})
}

func TestWhatAHandedBackContextPostponesRunsOnlyIfThatContextIsWrappedAgain(t *testing.T) {
	for newContexts, want := range [][]string{{"first", "destroy", "second"}, {"first"}} {
		inBubble(t, func(t *testing.T, r *rig) {
			ctx, c := r.openWatched(core.Borrowed)
			c.AddRef(core.GraphRef)
			require.NoError(t, ctx.Close())
			require.NoError(t, c.DropRefAfter(core.GraphRef, core.Later, (&step{r, "destroy"}).Close))
			assert.Equal(t, []string{"first"}, r.atRest(), "the owner may have destroyed the context")

			r.contextID.Add(uint64(newContexts))
			for range 2 {
				again, _ := r.open(core.Borrowed)
				require.NoError(t, again.Close())
				assert.Equal(t, want, r.soFar())
			}
		})
	}
}

func TestAContextStaysHandedBackUntilItsLastRefHasGone(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		ctx, c := r.open(core.Borrowed)
		c.AddRef(core.GraphRef)
		c.AddRef(core.GraphRef)
		require.NoError(t, ctx.Close())
		for n := range 2 {
			require.NoError(t, c.DropRefAfter(core.GraphRef, core.Later, (&step{r, "destroy"}).Close))
			assert.Len(t, r.atRest(), n)
			again, _ := r.open(core.Borrowed)
			require.NoError(t, again.Close())
			assert.Len(t, r.soFar(), n+1)
		}
	})
}
