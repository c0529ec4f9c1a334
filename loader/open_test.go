//go:build !nocuda && !android && ((linux && (amd64 || arm64)) || (windows && amd64))

package loader_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/fakecuda"
	"github.com/cuevent/cuevent/internal/testutil/testtool"
	"github.com/cuevent/cuevent/loader"
)

// onlyAttempt returns the one attempt that a failed load made.
func onlyAttempt(t *testing.T, err error) loader.Attempt {
	t.Helper()
	require.ErrorIs(t, err, loader.ErrUnavailable)
	var failure *loader.Error
	require.ErrorAs(t, err, &failure)
	require.Len(t, failure.Attempts, 1)
	return failure.Attempts[0]
}

// foreign returns a library whose header names another processor: a 32-bit one,
// or else the 64-bit one that this is not.
func foreign(t *testing.T, bits32 bool) []byte {
	image, le := fakecuda.Image(t, fakecuda.Config{}), binary.LittleEndian
	switch {
	case runtime.GOOS == "windows" && bits32:
		le.PutUint16(image[le.Uint32(image[0x3c:])+4:], 0x14c)
	case runtime.GOOS == "windows":
		le.PutUint16(image[le.Uint32(image[0x3c:])+4:], 0xaa64)
	case bits32:
		image[4] = 1
	default:
		le.PutUint16(image[18:], map[string]uint16{"amd64": 183, "arm64": 62}[runtime.GOARCH])
	}
	return image
}

// badFile is a candidate that must be rejected, with the cause and reason.
type badFile struct {
	name          string
	content       []byte
	cause, reason string
}

func badFiles(t *testing.T) []badFile {
	fake := func(c fakecuda.Config) []byte { return fakecuda.Image(t, c) }
	other := map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH]
	return []badFile{
		{"empty", nil, "not-a-driver", "an empty file"},
		{"text", []byte("INPUT(libcuda.so.580)\n"), "not-a-driver", "not a shared library for " + runtime.GOOS},
		{"32-bit", foreign(t, true), "wrong-architecture", "built for a 32-bit processor, but this program is " + runtime.GOARCH},
		{"other processor", foreign(t, false), "wrong-architecture", "built for " + other + ", but this program is " + runtime.GOARCH},
		{"other library", fake(fakecuda.Config{Without: []string{"cuInit"}}), "not-a-driver",
			"a library, but not the CUDA driver: it lacks cuInit or cuDriverGetVersion"},
		{"stub", fake(fakecuda.Config{Stub: true}), "stub",
			"the CUDA toolkit's stub, which is only for linking: cuDriverGetVersion gave CUDA_ERROR_STUB_LIBRARY"},
		{"too old", fake(fakecuda.Config{Version: 10020}), "too-old", "a driver for CUDA 10.2, but 11.0 or newer is needed"},
		{"other kernel module", fake(fakecuda.Config{InitResult: 803}), "mismatch",
			"the library does not match the kernel module: cuInit gave CUDA_ERROR_SYSTEM_DRIVER_MISMATCH (CUDA 13.0)"},
		{"compat on a desktop GPU", fake(fakecuda.Config{InitResult: 804}), "mismatch",
			"the library does not match the kernel module: cuInit gave CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE (CUDA 13.0)"},
		{"no fabric manager", fake(fakecuda.Config{InitResult: 802}), "not-ready",
			"the GPUs are waiting for NVIDIA's fabric manager: cuInit gave CUDA_ERROR_SYSTEM_NOT_READY (CUDA 13.0)"},
		{"no GPU", fake(fakecuda.Config{InitResult: 100}), "no-device", "the driver sees no GPU: cuInit gave CUDA_ERROR_NO_DEVICE (CUDA 13.0)"},
		{"unknown failure", fake(fakecuda.Config{InitResult: 999}), "init-failed", "the driver did not start: cuInit gave CUDA_ERROR_UNKNOWN (CUDA 13.0)"},
	}
}

func TestOpenExplainsABadFile(t *testing.T) {
	for _, bad := range badFiles(t) {
		t.Run(bad.name, func(t *testing.T) {
			path := fakecuda.Install(t, testtool.Dir(t), bad.content)
			lib, err := loader.Open(path)
			assert.Nil(t, lib)
			assert.Equal(t, loader.Attempt{Path: path, Cause: bad.cause, Reason: bad.reason}, onlyAttempt(t, err))
		})
	}
}

func TestOpenExplainsABadPath(t *testing.T) {
	dir := testtool.Dir(t)
	file := fakecuda.Install(t, dir, nil)
	for path, want := range map[string]string{
		"":                            "not-found",
		filepath.Join(dir, "absent"):  "not-found",
		filepath.Join(file, "inside"): "not-found",
		filepath.Join(dir, "a\x00b"):  "unloadable",
		dir:                           "not-a-driver",
	} {
		_, err := loader.Open(path)
		assert.Equal(t, want, onlyAttempt(t, err).Cause, "%q", path)
	}
}

func TestOpenSurvivesAFileCutShort(t *testing.T) {
	image := fakecuda.Image(t, fakecuda.Config{})
	for _, size := range []int{1, 4, 63, 64, 130, 1000} {
		_, err := loader.Open(fakecuda.Install(t, testtool.Dir(t), image[:size]))
		assert.Contains(t, []string{"not-a-driver", "unloadable"}, onlyAttempt(t, err).Cause, "%d bytes", size)
	}
}

func TestOpenGivesTheLibrary(t *testing.T) {
	path := fakecuda.New(t, fakecuda.Config{Version: 11000})
	lib, err := loader.Open(path)
	require.NoError(t, err)
	assert.Equal(t, path, lib.Path())
	assert.Equal(t, 11000, lib.Version())
	assert.Equal(t, []loader.Attempt{{Path: path, Cause: "ok", Reason: "loaded"}}, lib.Attempts())

	record, err := lib.Lookup("cuEventRecord")
	require.NoError(t, err)
	query, err := lib.Lookup("cuEventQuery")
	require.NoError(t, err)
	assert.NotEqual(t, record, query)
	for _, name := range []string{"cuNoSuchCall", "", "cuEventRecord\x00WithFlags"} {
		addr, err := lib.Lookup(name)
		assert.Zero(t, addr)
		assert.ErrorContains(t, err, "no symbol", "%q", name)
	}
}

func TestOpenTakesABareNameFromTheWorkingDirectory(t *testing.T) {
	t.Chdir(filepath.Dir(fakecuda.New(t, fakecuda.Config{Version: 12010})))
	lib, err := loader.Open(fakecuda.FileName())
	require.NoError(t, err)
	assert.Equal(t, 12010, lib.Version())
	assert.True(t, filepath.IsAbs(lib.Path()), lib.Path())
}

func TestConcurrentOpensShareOneLibrary(t *testing.T) {
	path := fakecuda.New(t, fakecuda.Config{})
	libs := make([]*loader.Library, 16)
	var wg sync.WaitGroup
	for i := range libs {
		wg.Go(func() {
			var err error
			libs[i], err = loader.Open(path)
			assert.NoError(t, err)
		})
	}
	wg.Wait()
	for _, lib := range libs {
		assert.Same(t, libs[0], lib)
	}
}

func TestARejectedLibraryIsUnloaded(t *testing.T) {
	path := fakecuda.New(t, fakecuda.Config{Stub: true})
	_, err := loader.Open(path)
	require.Equal(t, "stub", onlyAttempt(t, err).Cause)

	// If the stub were still loaded, it would answer for this path.
	require.NoError(t, os.Remove(path))
	fakecuda.Install(t, filepath.Dir(path), fakecuda.Image(t, fakecuda.Config{}))
	_, err = loader.Open(path)
	assert.NoError(t, err)
}
