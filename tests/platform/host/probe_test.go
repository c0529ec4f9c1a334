//go:build linux && !android && (amd64 || arm64)

package host_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/static"
)

const probe = "./testdata/probe"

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
