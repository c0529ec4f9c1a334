package interop

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/testtool"
	"github.com/cuevent/cuevent/tests/cudatest"
)

func TestUUIDsAreThoseThatNvidiaSmiLists(t *testing.T) {
	devices, err := cudatest.Require(t).Driver().Devices()
	require.NoError(t, err)
	listing, err := exec.Command(testtool.Need(t, "nvidia-smi"), "-L").Output()
	require.NoError(t, err)
	for _, d := range devices {
		assert.Contains(t, string(listing), "(UUID: "+d.UUID+")")
	}
}
