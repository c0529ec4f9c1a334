//go:build linux && !android && (amd64 || arm64)

package host_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/fakecuda"
	"github.com/cuevent/cuevent/internal/testutil/gobuild"
	"github.com/cuevent/cuevent/internal/testutil/testtool"
)

// makeSetgid gives a program another of this user's groups, which needs no special rights.
func makeSetgid(t *testing.T, path string) {
	t.Helper()
	groups, err := os.Getgroups()
	require.NoError(t, err)
	if os.Geteuid() == 0 {
		groups = append(groups, 65534)
	}
	i := slices.IndexFunc(groups, func(gid int) bool { return gid != os.Getgid() })
	if i < 0 {
		testtool.Missing(t, "needs a user with two groups")
	}
	require.NoError(t, os.Chown(path, -1, groups[i]))
	require.NoError(t, os.Chmod(path, 0o755|fs.ModeSetgid))
}

func TestAPrivilegedProgramLoadsNothingThatItsEnvironmentNames(t *testing.T) {
	needGlibc(t)
	const planted = "11010"
	library := fakecuda.New(t, fakecuda.Config{Version: 11010})
	check := func(t *testing.T, program string) {
		run := func(settings ...string) map[string]string {
			cmd := exec.Command(program)
			cmd.Env = append([]string{"CUDA_INJECTION64_PATH=theirs", "CUDA_LOG_FILE=theirs", "CUDA_CACHE_PATH=theirs", "CUDA_VISIBLE_DEVICES=-1"}, settings...)
			return findings(t, cmd, "load")
		}
		setting, path := "CUEVENT_LIBCUDA="+library, "LD_LIBRARY_PATH="+filepath.Dir(library)
		for _, env := range []string{setting, path} {
			assert.Subset(t, run(env), map[string]string{"version": planted, "C CUDA_INJECTION64_PATH": "theirs"})
		}

		makeSetgid(t, program)
		for _, env := range [][]string{{setting}, {path}, {setting, path}} {
			found := run(env...)
			if found["setgid"] != "true" {
				testtool.Missing(t, "needs a temporary folder in which the setgid bit works")
			}
			assert.Subset(t, found, map[string]string{"version": "0",
				"C CUDA_INJECTION64_PATH": "", "C CUDA_LOG_FILE": "", "C CUDA_CACHE_PATH": "own", "C CUDA_VISIBLE_DEVICES": "-1"}, env)
			assert.NotContains(t, found["error"], library)
			if env[0] == setting {
				assert.Contains(t, found["error"], "CUEVENT_LIBCUDA is ignored")
			}
		}
	}
	t.Run("default", func(t *testing.T) { check(t, gobuild.Linux(t, probe, nil)) })
	t.Run("static", func(t *testing.T) { check(t, makeStatic(t, gobuild.Linux(t, probe, nil))) })
}
