// Package gobuild compiles programs for tests.
package gobuild

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/testtool"
)

// Linux builds a package for Linux, without cgo unless env says otherwise, and returns the
// program's path in a folder of its own. CUEVENT_TEST_GO names another go command to use.
func Linux(t testing.TB, pkg string, env []string, flags ...string) string {
	t.Helper()
	goCommand := os.Getenv("CUEVENT_TEST_GO")
	if goCommand == "" {
		goCommand = testtool.Need(t, "go")
	}
	program := filepath.Join(testtool.Dir(t), path.Base(pkg))
	cmd := exec.Command(goCommand, append(append([]string{"build", "-buildvcs=false", "-o", program}, flags...), pkg)...)
	cmd.Env = append(append(os.Environ(), "GOROOT=", "GOOS=linux", "CGO_ENABLED=0"), env...)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return program
}
