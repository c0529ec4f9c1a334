//go:build !nocuda && !android && ((linux && (amd64 || arm64)) || (windows && amd64))

package loader_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/testutil/fakecuda"
	"github.com/cuevent/cuevent/internal/testutil/testtool"
	"github.com/cuevent/cuevent/loader"
)

func TestAnObsoleteNameIsRefusedWithItsReplacement(t *testing.T) {
	path := fakecuda.New(t, fakecuda.Config{})
	lib, err := loader.Open(path)
	require.NoError(t, err)
	_, err = lib.Lookup("cuEventDestroy")
	assert.ErrorContains(t, err, `"cuEventDestroy_v2"`)

	d, err := driver.Open(path)
	require.NoError(t, err)
	_, err = d.Symbol("cuEventDestroy")
	assert.ErrorIs(t, err, driver.ErrUnsupported)
	assert.ErrorContains(t, err, `"cuEventDestroy_v2"`)
	for _, name := range []string{"cuEventDestroy_v2", "cuEventElapsedTime", "cuEventElapsedTime_v2"} {
		_, err = d.Symbol(name)
		assert.NoError(t, err)
	}
}

func TestTheObsoleteNamesAreThoseOfNVIDIAsHeaders(t *testing.T) {
	toolkit := os.Getenv("CUEVENT_TEST_CUDA")
	if toolkit == "" {
		testtool.Missing(t, "needs NVIDIA's files: set CUEVENT_TEST_CUDA")
	}
	find := func(header, pattern string) [][]string {
		text, err := os.ReadFile(filepath.Join(toolkit, "include", header))
		require.NoError(t, err)
		matches := regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1)
		require.NotEmpty(t, matches)
		return matches
	}
	versionsBy11 := map[string]int{}
	for _, match := range find("cudaTypedefs.h", `\*PFN_(cu[[:alnum:]]+)_v(\d+)\)`) {
		if version, _ := strconv.Atoi(match[2]); version <= 11000 {
			versionsBy11[match[1]]++
		}
	}
	delete(versionsBy11, "cuIpcOpenMemHandle") // its two versions have the same parameters

	lib, err := loader.Open(fakecuda.New(t, fakecuda.Config{}))
	require.NoError(t, err)
	for _, match := range find("cuda.h", `#define (cu[[:alnum:]]+) .*_v\d`) {
		name := match[1]
		_, err := lib.Lookup(name)
		if versionsBy11[name] > 1 {
			assert.ErrorContains(t, err, "is obsolete", name)
		} else if err != nil {
			assert.ErrorContains(t, err, "no symbol", name)
		}
	}
}
