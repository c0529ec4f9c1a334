// Package fakecuda gives tests a small CUDA driver library written in C. It
// covers what the simulator cannot: loading, symbol versions, argument passing,
// and the state that belongs to an OS thread.
//
// The library is compiled once per process, by $CC or cc. Under an emulator,
// which has no compiler, CUEVENT_TEST_FAKE names one that was compiled before.
// Each test gets a copy with its [Config] written in, and so a driver of its own.
package fakecuda

import (
	"bytes"
	"cmp"
	_ "embed" // for the C source
	"encoding/binary"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/testtool"
)

// Config is how one copy behaves. The zero value is a working CUDA 13.0 driver.
type Config struct {
	Version       int32    // what cuDriverGetVersion gives, if not 13000
	Stub          bool     // cuDriverGetVersion gives 34, as the toolkit's stub does
	InitResult    int32    // what cuInit returns
	DemandContext bool     // every call on a stream or event needs its context current
	MIG           bool     // device 1 is a MIG instance
	Without       []string // symbols that the library lacks
}

// FileName is the driver library's name on this system.
func FileName() string {
	if runtime.GOOS == "windows" {
		return "nvcuda.dll"
	}
	return "libcuda.so.1"
}

// New writes a library into a folder of its own and returns the file's path.
func New(t testing.TB, c Config) string {
	t.Helper()
	return Install(t, testtool.Dir(t), Image(t, c))
}

// Install writes content under the driver's file name into dir, which it
// creates, and returns the file's path.
func Install(t testing.TB, dir string, content []byte) string {
	t.Helper()
	path := filepath.Join(dir, FileName())
	require.NoError(t, os.MkdirAll(dir, 0o755))
	require.NoError(t, os.WriteFile(path, content, 0o755))
	return path
}

// Image returns the bytes of a library. It skips the test without a C compiler.
func Image(t testing.TB, c Config) []byte {
	t.Helper()
	if os.Getenv(envPrebuilt) == "" {
		testtool.NeedCC(t)
	}
	image, err := compiled()
	require.NoError(t, err)
	image = bytes.Clone(image)

	_, settings, ok := bytes.Cut(image, []byte("fakecuda config\x00"))
	require.True(t, ok, "the library has no settings block")
	_, err = binary.Encode(settings, binary.LittleEndian, struct {
		version, initResult      int32
		stub, demandContext, mig bool
	}{cmp.Or(c.Version, 13000), c.InitResult, c.Stub, c.DemandContext, c.MIG})
	require.NoError(t, err)

	for _, name := range c.Without {
		// Lowering the last letter keeps a DLL's export table sorted.
		symbol, hidden := []byte(name+"\x00"), []byte(name+"\x00")
		hidden[len(name)-1]--
		require.True(t, bytes.Contains(image, symbol), "the library has no %s", name)
		image = bytes.ReplaceAll(image, symbol, hidden)
	}
	return image
}

const envPrebuilt = "CUEVENT_TEST_FAKE"

//go:embed testdata/libcuda.c
var source []byte

var compiled = sync.OnceValues(func() ([]byte, error) {
	if path := os.Getenv(envPrebuilt); path != "" {
		return os.ReadFile(path)
	}
	dir, err := os.MkdirTemp("", "fakecuda")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path, file := filepath.Join(dir, FileName()), filepath.Join(dir, "libcuda.c")
	if err := os.WriteFile(file, source, 0o600); err != nil {
		return nil, err
	}
	if err := testtool.CompileShared(path, file, "-O1"); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
})
