package gpulog_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

func TestAHangIsLoggedWhileAnotherThreadStallsTheDriver(t *testing.T) {
	for _, cause := range []fixture.Cause{fixture.FullStream, fixture.FullDefaultStream, fixture.MemFree, fixture.MemFreeHost} {
		t.Run(string(cause), func(t *testing.T) {
			inBubble(t, func(t *testing.T, r *rig) {
				r.trace()
				r.span("hung", 2*time.Second)
				_, end := r.Stall(cause)
				pass(200 * ms)
				assert.Regexp(t, `running .* hung on GPU 0`, inFlightOf(t, read(t, r.dir)))

				ctx, cancel := context.WithTimeout(t.Context(), ms)
				defer cancel()
				began := time.Now()
				require.ErrorIs(t, r.p.Flush(ctx), context.DeadlineExceeded)
				require.NoError(t, r.log.Close())
				assert.Less(t, time.Since(began), 10*ms, "on the bubble's clock, neither has waited for the driver")
				end()
			})
		})
	}
}

func TestLookingAtSpansInFlightRuinsNoCapture(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig) {
		r.span("hung", time.Second)
		open := r.p.Start(t.Context(), r.s, "open")
		_, err := r.Capture(r.s, func() error {
			pass(500 * ms)
			return r.Spin(r.s, 0)
		})
		require.NoError(t, err)
		assert.Regexp(t, `(?s)running .* hung on GPU 0.*queued .* open on GPU 0`, inFlightOf(t, read(t, r.dir)))
		open.End()
	})
}
