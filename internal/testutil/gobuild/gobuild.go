// Package gobuild compiles programs for tests.
package gobuild

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/static"
	"github.com/cuevent/cuevent/internal/testutil/testtool"
)

// Linux builds a package for Linux, without cgo unless env says otherwise, and returns the
// program's path in a folder of its own. CUEVENT_TEST_GO names another go command to use.
func Linux(t testing.TB, pkg string, env []string, flags ...string) string {
	t.Helper()
	program := filepath.Join(testtool.Dir(t), path.Base(pkg))
	run(t, env, append(append([]string{"build", "-buildvcs=false", "-o", program}, flags...), pkg)...)
	return program
}

// NeedListedGo is for a test that makes a program static. It ends the test as [testtool.Missing] does if Linux builds
// with a release of Go that "cuevent static" refuses.
func NeedListedGo(t testing.TB) {
	t.Helper()
	if version := strings.TrimSpace(run(t, nil, "env", "GOVERSION")); static.CheckGo(version) != nil {
		testtool.Missing(t, "needs a release of Go that internal/static/known.go lists, and this is %s", version)
	}
}

// run returns the output of a go command that must succeed.
func run(t testing.TB, env []string, args ...string) string {
	t.Helper()
	goCommand := os.Getenv("CUEVENT_TEST_GO")
	if goCommand == "" {
		goCommand = testtool.Need(t, "go")
	}
	cmd := exec.Command(goCommand, args...)
	cmd.Env = append(append(os.Environ(), "GOROOT=", "GOOS=linux", "CGO_ENABLED=0"), env...)
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	require.NoError(t, err, "%s", &complaints)
	return string(out)
}
