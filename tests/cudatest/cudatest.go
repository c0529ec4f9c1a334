// Package cudatest helps with tests and benchmarks that need a real GPU, so that
// "go test" still passes on a laptop:
//
//	func BenchmarkKernel(b *testing.B) {
//		c := cudatest.Require(b)
//		s, _ := c.NewStream()
//		defer s.Close()
//		cudatest.Benchmark(b, s, func() error { return launch(s) })
//	}
//
// Set CUEVENT_REQUIRE_GPU=1 on a machine that should have a GPU. A missing one
// then fails the run, instead of letting it pass with nothing tested.
package cudatest

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/loadcause"
	"github.com/cuevent/cuevent/loader"
)

const requireGPU = "CUEVENT_REQUIRE_GPU"

// anchor keeps the primary context from one test to the next, since creating it
// takes a good part of a second.
var anchor atomic.Pointer[driver.Context]

func primary() (*driver.Context, error) {
	d, err := driver.Load()
	if err != nil {
		return nil, err
	}
	c, err := d.Primary(0)
	if err == nil && anchor.CompareAndSwap(nil, c) {
		return d.Primary(0)
	}
	return c, err
}

// noGPU reports whether err means that there is no GPU to use, and not that something is broken.
func noGPU(err error, root fs.FS) bool {
	var search *loader.Error
	if !errors.As(err, &search) {
		return errors.Is(err, driver.Result(cuda.ErrorNoDevice))
	}
	settled := false // by the driver or the build; otherwise no driver was reached
	for _, a := range search.Attempts {
		switch a.Cause {
		case loadcause.Mismatch, loadcause.NotReady, loadcause.InitFailed, loadcause.TooOld:
			return false
		case loadcause.NoDevice, loadcause.UnsupportedBuild:
			settled = true
		default:
			if a.Source == "CUEVENT_LIBCUDA" {
				return false
			}
		}
	}
	return settled || !loadcause.HasGPUFiles(root)
}

// Require returns the primary context of device 0, which is closed when the test
// ends. With no GPU it skips the test and gives the reason, or fails it if
// CUEVENT_REQUIRE_GPU is 1 or true. A GPU that is there but does not work always
// fails the test: a driver that does not start, device files with no driver library,
// or a CUEVENT_LIBCUDA that leads to no driver.
func Require(t testing.TB) *driver.Context {
	t.Helper()
	required := false
	if setting := strings.TrimSpace(os.Getenv(requireGPU)); setting != "" {
		var err error
		if required, err = strconv.ParseBool(setting); err != nil {
			t.Fatalf("cudatest: %s is %q; set it to 1 or 0", requireGPU, setting)
		}
	}
	c, err := primary()
	switch {
	case err == nil:
	case !noGPU(err, os.DirFS("/")):
		t.Fatalf("cudatest: the GPU does not work: %v", err)
	case required:
		t.Fatalf("cudatest: %s is set, but: %v", requireGPU, err)
	default:
		t.Skipf("needs a GPU: %v", err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Errorf("cudatest: %v", err)
		}
	})
	return c
}
