package event_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

func TestAGateDoesNotOvertakeAnAfterFuncThatHasStalled(t *testing.T) {
	for _, stalled := range []string{"EventCreate", "EventRecord"} {
		t.Run(stalled, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				trap, change := fixture.NewTrap(stalled)
				r := fixture.Sim(t, change)
				s := r.Stream()
				r.Work(s, time.Second)
				event.AfterFunc(s, func(error) {}) // which takes the stream's spare event

				called := make(chan error, 1)
				release := trap.Catch(func() error {
					event.AfterFunc(s, func(err error) { called <- err })
					return nil
				})
				time.AfterFunc(100*time.Millisecond, func() { _ = release() })
				time.Sleep(50 * time.Millisecond) // by when AfterFunc has returned
				gate := r.Hold(s)

				time.Sleep(time.Minute)
				assert.Len(t, called, 1, "the function waits for a gate that came after it")
				gate.Open()
				assert.NoError(t, <-called)
			})
		})
	}
}

func TestACaptureThatBeginsDuringNewGateDoesNotTakeTheGate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		trap, change := fixture.NewTrap("StreamWaitValue64")
		r := fixture.Sim(t, change)
		s := r.Stream()
		var gate *event.Gate
		release := trap.Catch(func() (err error) {
			gate, err = event.NewGate(s)
			return err
		})
		var g *driver.Graph
		captured := fixture.Go(func() (err error) {
			g, err = s.Capture(func() error {
				time.Sleep(time.Second)
				return r.Spin(s, 0)
			})
			return err
		})
		synctest.Wait()
		require.NoError(t, release())
		defer gate.Open()
		require.NoError(t, captured())
		assert.False(t, r.Complete(s), "the gate holds the stream")
		assert.NoError(t, g.Close())
	})
}
