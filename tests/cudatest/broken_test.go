//go:build !nocuda && !android && ((linux && (amd64 || arm64)) || (windows && amd64))

package cudatest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cuevent/cuevent/internal/testutil/fakecuda"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/internal/testutil/testtool"
)

func TestRequireFailsOnAGPUThatIsThereButBroken(t *testing.T) {
	const fail, skip = "^fail: cudatest: the GPU does not work: .*", "^skip: needs a GPU: .*"
	for name, c := range map[string]struct {
		library *fakecuda.Config
		want    string
	}{
		"working":  {&fakecuda.Config{}, "^$"},
		"100":      {&fakecuda.Config{InitResult: 100}, skip + "NO_DEVICE"},
		"802":      {&fakecuda.Config{InitResult: 802}, fail + "SYSTEM_NOT_READY"},
		"803":      {&fakecuda.Config{InitResult: 803}, fail + "MISMATCH"},
		"999":      {&fakecuda.Config{InitResult: 999}, fail + "UNKNOWN"},
		"old":      {&fakecuda.Config{Version: 10020}, fail + "CUDA 10.2"},
		"stub":     {&fakecuda.Config{Stub: true}, fail + "CUEVENT_LIBCUDA"},
		"partial":  {&fakecuda.Config{Without: []string{"cuCtxPushCurrent_v2"}}, fail + "not a CUDA driver"},
		"misspelt": {nil, fail + "CUEVENT_LIBCUDA"},
	} {
		t.Run(name, func(t *testing.T) {
			path := testtool.Dir(t)
			if c.library != nil {
				path = fakecuda.New(t, *c.library)
			}
			fixture.InChild(t, func() { // Load keeps what it finds
				t.Setenv("CUEVENT_REQUIRE_GPU", "")
				t.Setenv("CUEVENT_LIBCUDA", path)
				assert.Regexp(t, c.want, ending(t))
			})
		})
	}
}
