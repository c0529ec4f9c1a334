package kernels

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cuevent/cuevent/internal/testutil/testtool"
)

func TestKernelsAssemble(t *testing.T) {
	out, err := exec.Command(testtool.Need(t, "ptxas"), "kernels.ptx", "-o", filepath.Join(t.TempDir(), "cubin")).CombinedOutput()
	assert.NoError(t, err, "%s", out)
}

func TestMixedIsSoManyRounds(t *testing.T) {
	x := uint32(12345)
	for rounds := range 100 {
		assert.Equal(t, x, Mixed(rounds)(12345))
		x = x*1664525 + 1013904223
	}
}
