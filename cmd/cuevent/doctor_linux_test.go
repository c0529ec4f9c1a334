//go:build !nocuda && !android && (amd64 || arm64)

package main

import (
	"encoding/json"
	"testing"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/fakecuda"
)

func TestDoctorReportsACuInitThatHangs(t *testing.T) {
	path := fakecuda.New(t, fakecuda.Config{})
	t.Setenv("CUEVENT_LIBCUDA", path)
	lib, err := purego.Dlopen(path, purego.RTLD_NOW) // not by the loader, which would call cuInit
	require.NoError(t, err)
	hook, err := purego.Dlsym(lib, "fakeHook")
	require.NoError(t, err)
	expired := make(chan time.Time)
	purego.SyscallN(hook, uintptr(unsafe.Pointer(unsafe.StringData("cuInit\x00"))), purego.NewCallback(func() {
		expired <- time.Time{}
		<-t.Context().Done()
	}))

	r := examine(host{}, watchdog{defaultTimeout, func(limit time.Duration) <-chan time.Time {
		assert.Less(t, limit, 30*time.Second)
		return expired
	}})
	assert.False(t, r.Usable)
	assert.NotContains(t, string(must(json.Marshal(r))), "null")
	assert.Equal(t, []problem{{"hung", "cuInit in " + path + ": no answer after 25s", remedies["hung"]}}, r.Problems)
}
