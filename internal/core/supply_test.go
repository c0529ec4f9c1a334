package core_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/core"
)

func take(t *testing.T, supply *core.EventSupply) *core.PrivateEvent {
	e, err := supply.Take(new(core.StreamState))
	require.NoError(t, err)
	return e
}

func TestASupplyKeepsUpToItsLimitAndDestroysTheRestInTheBackground(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.stalls = map[string]time.Duration{"destroy": time.Millisecond}
		c := r.state()
		supply := c.NewEventSupply(0, 2)
		events := []*core.PrivateEvent{take(t, supply), take(t, supply), take(t, supply)}
		began := time.Now()
		for _, e := range events {
			e.GiveBack()
		}
		assert.Zero(t, time.Since(began))
		assert.ElementsMatch(t, events[:2], []*core.PrivateEvent{take(t, supply), take(t, supply)})
		assert.Equal(t, []string{"create", "create", "create", "destroy"}, r.atRest())
	})
}

func TestAClosedSupplyDestroysWhatIsIdleAndThenWhatComesBack(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.failing = map[string]bool{"destroy": true}
		c := r.state()
		supply := c.NewEventSupply(0, 8)
		require.NoError(t, supply.Fill(2))
		require.NoError(t, supply.Fill(3))
		out := take(t, supply)
		assert.Error(t, supply.Close())
		assert.Equal(t, []string{"create", "create", "create", "destroy", "destroy"}, r.soFar(), "a failure stops nothing")

		r.failing = nil
		out.GiveBack()
		assert.Equal(t, []string{"destroy"}, r.atRest()[5:])
	})
}

func TestTakeWaitsForTheStreamsTurnOnlyIfItMustCreate(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		c := r.state()
		supply, s := c.NewEventSupply(0, 8), new(core.StreamState)
		require.NoError(t, supply.Fill(1))
		s.Turn.Take()
		time.AfterFunc(time.Second, s.Turn.End)
		for _, want := range []time.Duration{0, time.Second} {
			began := time.Now()
			_, err := supply.Take(s)
			require.NoError(t, err)
			assert.Equal(t, want, time.Since(began))
		}
	})
}

func TestASharedEventGoesBackWithItsSecondUser(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		c := r.state()
		supply := c.NewEventSupply(0, 8)
		e := take(t, supply)
		e.Share()
		e.GiveBack()
		assert.NotSame(t, e, take(t, supply))
		e.GiveBack()
		assert.Same(t, e, take(t, supply))
	})
}
