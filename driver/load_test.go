//go:build !nocuda && !android && ((linux && (amd64 || arm64)) || (windows && amd64))

package driver_test

import (
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/testutil/fakecuda"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/internal/testutil/testtool"
)

func TestLoadSearchesAgainAtMostOnceASecondUntilItSucceeds(t *testing.T) {
	image := fakecuda.Image(t, fakecuda.Config{Version: 12040})
	fixture.InChild(t, func() {
		dir := testtool.Dir(t)
		t.Setenv("CUEVENT_LIBCUDA", filepath.Join(dir, fakecuda.FileName()))
		_, err := driver.Load() // by the real clock, which must not hold the bubble up
		require.ErrorContains(t, err, "no driver library")

		synctest.Test(t, func(t *testing.T) {
			fakecuda.Install(t, dir, nil)
			_, first := driver.Load()
			require.ErrorContains(t, first, "an empty file")

			fakecuda.Install(t, dir, image)
			time.Sleep(time.Second - 1)
			_, err := driver.Load()
			require.Same(t, first, err)

			time.Sleep(time.Nanosecond)
			var group sync.WaitGroup
			for range 8 {
				group.Go(func() {
					d, err := driver.Load()
					assert.NoError(t, err)
					assert.Equal(t, 12040, d.Version())
				})
			}
			group.Wait()

			t.Setenv("CUEVENT_LIBCUDA", dir+"-gone")
			time.Sleep(time.Hour)
			_, err = driver.Load()
			assert.NoError(t, err)
		})
	})
}
