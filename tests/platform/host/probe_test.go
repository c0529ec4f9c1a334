//go:build linux && !android && (amd64 || arm64)

package host_test

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/static"
	"github.com/cuevent/cuevent/internal/testutil/gobuild"
	"github.com/cuevent/cuevent/internal/testutil/testtool"
)

const probe = "./testdata/probe"

var (
	targetArch  = cmp.Or(os.Getenv("CUEVENT_TEST_ARCH"), runtime.GOARCH)
	loaderPath  = map[string]string{"amd64": "/lib64/ld-linux-x86-64.so.2", "arm64": "/lib/ld-linux-aarch64.so.1"}[targetArch]
	glibcLoader = os.Getenv("QEMU_LD_PREFIX") + loaderPath
)

func needGlibc(t *testing.T) {
	t.Helper()
	if loader, _ := os.ReadFile(glibcLoader); !bytes.Contains(loader, []byte("GLIBC_PRIVATE")) {
		testtool.Missing(t, "needs glibc's loader at %s", glibcLoader)
	}
}

// findings runs the probe, and returns what it printed.
func findings(t *testing.T, cmd *exec.Cmd, args ...string) map[string]string {
	t.Helper()
	cmd.Args = append(cmd.Args, args...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	require.NoError(t, err, "%s", out)
	found := map[string]string{}
	for line := range strings.Lines(string(out)) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		found[name] = value
	}
	return found
}

// makeStatic rewrites the program at path, and returns path.
func makeStatic(t *testing.T, path string) string {
	t.Helper()
	gobuild.NeedListedGo(t)
	image := content(t, path)
	_, err := static.Rewrite(image)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, image, 0o755))
	return path
}

func content(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}
