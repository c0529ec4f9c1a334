//go:build unix

package gobuild_test

import (
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/gobuild"
)

// ending records how a test would have ended.
type ending struct {
	testing.TB
	how string
}

func (e *ending) Skipf(string, ...any)  { e.how = "skip"; runtime.Goexit() }
func (e *ending) Fatalf(string, ...any) { e.how = "fail"; runtime.Goexit() }

func TestAnUnlistedGoSkipsUnlessToolsAreRequired(t *testing.T) {
	goCommand := filepath.Join(t.TempDir(), "go")
	require.NoError(t, os.WriteFile(goCommand, []byte("#!/bin/sh\necho \"$VERSION\"\n"), 0o700))
	t.Setenv("CUEVENT_TEST_GO", goCommand)
	for _, c := range []struct{ version, required, want string }{
		{"go1.25.0", "", "run"},
		{"go1.25.0", "1", "run"},
		{"go1.99.0", "", "skip"},
		{"devel go1.99-1a2b3c", "", "skip"},
		{"go1.99.0", "1", "fail"},
	} {
		t.Setenv("VERSION", c.version)
		t.Setenv("CUEVENT_REQUIRE_TOOLS", c.required)
		e := &ending{t, "run"}
		var test sync.WaitGroup
		test.Go(func() { gobuild.NeedListedGo(e) })
		test.Wait()
		assert.Equal(t, c.want, e.how, c)
	}
}
