package outputs

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/testtool"
)

// needNode ends the test unless the scripts of this folder can run.
func needNode(t *testing.T) {
	t.Helper()
	testtool.Need(t, "node")
	if _, err := os.Stat("node_modules"); err != nil {
		testtool.Missing(t, `needs "npm ci" in tests/outputs`)
	}
}

func needBrowser(t *testing.T) {
	t.Helper()
	needNode(t)
	if os.Getenv("CHROMIUM") == "" {
		testtool.Need(t, "chromium")
	}
}

// run runs a script with its arguments and returns what it prints.
func run(t *testing.T, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "node", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s", &stderr)
	return out
}

// report is run for a script that prints JSON.
func report[T any](t *testing.T, args ...string) (seen T) {
	t.Helper()
	out := run(t, args...)
	require.NoError(t, json.Unmarshal(out, &seen), "%s", out)
	return seen
}

// saved returns the path of a new file that holds what write wrote.
func saved(t *testing.T, name string, write func(io.Writer) error) string {
	t.Helper()
	var b bytes.Buffer
	require.NoError(t, write(&b))
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, b.Bytes(), 0o600))
	return path
}
