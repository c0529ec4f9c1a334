package loader_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cuevent/cuevent/loader"
)

func TestErrorPutsFilesBeforeAbsencesOnOneLine(t *testing.T) {
	err := &loader.Error{Attempts: []loader.Attempt{
		{Path: "libcuda.so.1", Cause: "not-found", Reason: "not found"},
		{Path: "/a\n\x1b[2J/libcuda.so.1", Source: "CUEVENT_LIBCUDA", Cause: "stub", Reason: "a stub"},
		{Path: "/b/libcuda.so.1", Cause: "not-found", Reason: "not found"},
	}}
	assert.ErrorIs(t, err, loader.ErrUnavailable)
	assert.EqualError(t, err, `CUDA is unavailable: /a\n\x1b[2J/libcuda.so.1 (from CUEVENT_LIBCUDA): a stub; `+
		`no driver library at libcuda.so.1, /b/libcuda.so.1`)
}

func TestANilOrZeroLibraryGivesErrors(t *testing.T) {
	for _, lib := range []*loader.Library{nil, {}} {
		_, err := lib.Lookup("cuInit")
		assert.ErrorContains(t, err, "did not come from Find or Open")
		assert.Empty(t, lib.Path())
		assert.Zero(t, lib.Version())
		assert.Empty(t, lib.Attempts())
	}
}
