package core_test

import (
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

func TestTheLastCallToExitReleasesAClosedHandleWithoutStalling(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.stalls = map[string]time.Duration{"destroy": time.Millisecond}
		ctx, _ := r.open(core.Created)
		e := r.event(ctx, core.Created)
		require.True(t, e.Enter())
		require.True(t, e.Enter())
		require.NoError(t, e.Close())
		require.NoError(t, ctx.Close())
		assert.False(t, e.Enter())

		e.Exit()
		assert.Empty(t, r.atRest())
		began := time.Now()
		e.Exit()
		assert.Zero(t, time.Since(began))
		assert.Equal(t, []string{"destroy", "release"}, r.atRest())
	})
}

func TestARawHandleLastsUntilEachHolderIsClosedAndHasNoCall(t *testing.T) {
	for busy := range 3 {
		inBubble(t, func(t *testing.T, r *rig) {
			ctx, _ := r.open(core.Created)
			holders := []*core.Event{r.event(ctx, core.Created)}
			for i := range 2 {
				holders = append(holders, clone(t, holders[i]))
			}
			require.NoError(t, ctx.Close())
			_, began := holders[busy].BeginQuery()
			require.True(t, began)
			for _, e := range slices.Repeat(holders, 2) {
				require.NoError(t, e.Close())
			}
			assert.Empty(t, r.atRest())
			holders[busy].EndQuery()
			assert.Equal(t, []string{"destroy", "release"}, r.atRest(), "holder %d was busy", busy)
		})
	}
}

func TestAClosedHolderThatIsKeptDoesNotHideThatTheOthersWereDropped(t *testing.T) {
	for name, index := range map[string]int{"the first holder": 0, "a clone": 1} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			ctx, _ := r.open(core.Created)
			kept := func() *core.Event {
				e := r.event(ctx, core.Created)
				return []*core.Event{e, clone(t, e), clone(t, e)}[index]
			}()
			require.NoError(t, kept.Close())
			require.NoError(t, ctx.Close())
			fixture.CollectUntil(t, func() bool { return slices.Contains(r.soFar(), "release") })
			assert.Equal(t, []string{"destroy", "release"}, r.soFar())
			runtime.KeepAlive(kept)
		})
	}
}
