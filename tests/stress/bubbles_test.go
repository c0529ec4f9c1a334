package stress

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/cuevent/cuevent/internal/life"
)

// A profiler that serves several tests has a signal for Flush. If one bubble leaves
// a channel there, the runtime kills the process when the next one uses it.
func TestASignalKeepsNothingOfABubble(t *testing.T) {
	var s life.Signal
	for range 2 {
		synctest.Test(t, func(t *testing.T) {
			s.Fire()
			looks := 0
			assert.True(t, s.Await(nil, func() bool {
				looks++
				return looks == 2 // just as Await begins to listen
			}))
		})
	}
}
