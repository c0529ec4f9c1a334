package stress

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

// A long span is polled so seldom that each poll asks for a new anchor.
func TestALongSpanEndsAlthoughTheClockCannotBeRead(t *testing.T) {
	for entry, code := range map[string]driver.Result{
		"StreamCreate": outOfMemory,
		"StreamQuery":  cuda.ErrorNotReady, // the clock's stream is stuck
	} {
		t.Run(entry, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fixture.CaptureLog(t)
				var broken atomic.Bool
				r := fixture.Sim(t, fixture.Intercept(func(called string) driver.Result {
					if called == entry && broken.Load() {
						return code
					}
					return 0
				}))
				s := r.Stream()
				broken.Store(true)

				p := fixture.Keep(profile.New(), nil)(r)
				span := p.Start(context.Background(), s, "work")
				r.Work(s, 20*time.Second)
				span.End()
				record, err := span.Result(r.After(21 * time.Second))
				require.NoError(t, err)
				assert.Equal(t, 20*time.Second, record.Duration)
				assert.WithinDuration(t, record.Queued, record.Start, record.Uncertainty)
			})
		})
	}
}
