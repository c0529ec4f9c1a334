package cudatest

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"

	"github.com/cuevent/cuevent/loader"
)

func TestWithNoDriverToAskTheDeviceFilesDecide(t *testing.T) {
	laptop, server := fstest.MapFS{"dev/nvidiactl": {}, "dev/dxg": {}}, fstest.MapFS{"dev/nvidia2": {}}
	for causes, want := range map[string][2]bool{
		"not-found":          {true, false},
		"stub not-a-driver":  {true, false},
		"no-glibc":           {true, false},
		"stub no-device":     {true, true}, // as with CUDA_VISIBLE_DEVICES empty
		"unsupported-build":  {true, true},
		"no-device mismatch": {false, false},
	} {
		var err loader.Error
		for cause := range strings.FieldsSeq(causes) {
			err.Attempts = append(err.Attempts, loader.Attempt{Cause: cause})
		}
		assert.Equal(t, want, [2]bool{noGPU(&err, laptop), noGPU(&err, server)}, causes)
	}
}
