package nvml_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cuevent/cuevent/internal/nvml"
)

func TestOnlyReasonsThatNobodyChoseAreLimits(t *testing.T) {
	for reasons, want := range map[uint64]string{
		0x1 | 0x2 | 0x10 | 0x100: "",
		0x4 | 0x20:               "the power cap and heat",
		0x8:                      "a hardware slowdown",
		0x8 | 0x40:               "heat",
		0x8 | 0x80:               "the power brake",
	} {
		assert.Equal(t, want, nvml.ThrottleCauses(reasons))
	}
}
