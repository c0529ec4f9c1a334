package sim_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/event"
)

// The longer a call has been blocked, the longer it sleeps. One that is still asleep when its bubble ends would
// make synctest panic.
func TestNoCallIsLeftAsleepOnceEverythingIsClosed(t *testing.T) {
	for name, release := range map[string]func(*sim.GPU, *event.Gate){
		"the gate opens": func(_ *sim.GPU, gate *event.Gate) { gate.Open() },
		"a fault":        func(g *sim.GPU, _ *event.Gate) { g.Fault(700) },
		"a reset":        func(g *sim.GPU, _ *event.Gate) { g.Reset() },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := sim.New(sim.QueueLimit(1))
				c, err := g.Driver().Primary(0)
				require.NoError(t, err)
				s, err := c.NewStream(driver.Name("full"))
				require.NoError(t, err)
				gate, err := event.NewGate(s)
				require.NoError(t, err)
				go func() { _ = g.Run(s, 0) }()
				synctest.Wait()

				// This leaves a goroutine of cuevent's blocked behind that call.
				ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
				defer cancel()
				require.ErrorIs(t, s.Wait(ctx), context.DeadlineExceeded)
				release(g, gate)
				gate.Open()
				_ = errors.Join(s.Close(), c.Close()) // they report a fault or a reset
				assert.NoError(t, g.Check())
			})
		})
	}
}
