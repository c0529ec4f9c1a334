//go:build linux && !android && (amd64 || arm64)

package host_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/gobuild"
	"github.com/cuevent/cuevent/internal/testutil/testtool"
)

const module = "github.com/cuevent/cuevent"

// output runs a program that must succeed, with extra environment variables.
func output(t *testing.T, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(testtool.Need(t, program), args...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	require.NoError(t, err, "%s", out)
	return string(out)
}

// build compiles the command, without cgo, into a new folder.
func build(t *testing.T, tags string) (path string) {
	t.Helper()
	return gobuild.Linux(t, module+"/cmd/cuevent", nil, "-tags="+tags)
}

// userNamespace lets a child change its root, but gives it no power over the machine.
func userNamespace(t *testing.T) *syscall.SysProcAttr {
	t.Helper()
	attr := &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		Chroot:      "/",
	}
	probe := exec.Command(testtool.Need(t, "true"))
	probe.SysProcAttr = attr
	if err := probe.Run(); err != nil {
		testtool.Missing(t, "needs user namespaces: %v", err)
	}
	return attr
}

// report is the part of doctor's JSON that these tests read.
type report struct {
	Usable   bool
	Attempts []struct{ Path, Cause string }
	Problems []struct{ Cause, Reason, Remedy string }
}

func (r report) causes() (causes []string) {
	for _, p := range r.Problems {
		causes = append(causes, p.Cause)
	}
	return causes
}

// doctor runs cmd, which is the command with no arguments yet, and checks that
// its exit code agrees with its report.
func doctor(t *testing.T, cmd *exec.Cmd) (r report) {
	t.Helper()
	cmd.Args = append(cmd.Args, "doctor", "-json")
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	require.NoError(t, json.Unmarshal(out, &r), "the command ended with %v", err)
	require.Equal(t, map[bool]int{true: 0, false: 1}[r.Usable], cmd.ProcessState.ExitCode())
	return r
}
