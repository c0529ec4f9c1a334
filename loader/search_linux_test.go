//go:build !nocuda && !android && (amd64 || arm64)

package loader_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/fakecuda"
	"github.com/cuevent/cuevent/loader"
)

// The system loader reads LD_LIBRARY_PATH once, so each search needs a process.
const (
	envChild = "CUEVENT_TEST_FIND"
	envUnset = "CUEVENT_TEST_UNSET" // a variable for that process to remove first
)

func TestMain(m *testing.M) {
	if os.Getenv(envChild) == "" {
		m.Run()
		return
	}
	_ = os.Unsetenv(os.Getenv(envUnset))
	if err := json.NewEncoder(os.Stdout).Encode(attemptsOf(loader.Find())); err != nil {
		panic(err)
	}
}

// child returns a process that runs Find. Under an emulator, CUEVENT_TEST_EXEC is the
// command that starts one.
func child(t *testing.T, workingDir string, libraryPath ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	args := append(strings.Fields(os.Getenv("CUEVENT_TEST_EXEC")), self)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = workingDir
	cmd.Env = append(cmd.Environ(), envChild+"=1", "CUEVENT_LIBCUDA=", "GORACE=atexit_sleep_ms=0",
		"LD_LIBRARY_PATH="+strings.Join(libraryPath, ":"))
	cmd.Stderr = t.Output()
	return cmd
}

// search returns what a child tried.
func search(t *testing.T, workingDir string, libraryPath ...string) (attempts []loader.Attempt) {
	t.Helper()
	out, err := child(t, workingDir, libraryPath...).Output()
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(out, &attempts))
	require.NotEmpty(t, attempts)
	return attempts
}

func TestTheSystemLoaderComesFirst(t *testing.T) {
	first, second := fakecuda.New(t, fakecuda.Config{}), fakecuda.New(t, fakecuda.Config{})
	assert.Equal(t, []loader.Attempt{{Path: first, Source: "system loader", Cause: "ok", Reason: "loaded"}},
		search(t, "", t.TempDir(), filepath.Dir(first), filepath.Dir(second)))
}

func TestTheSearchGoesPastABadFileThatShadowsTheDriver(t *testing.T) {
	good := fakecuda.New(t, fakecuda.Config{})
	bads := append(badFiles(t), badFile{"cut short", fakecuda.Image(t, fakecuda.Config{})[:5000], "not-a-driver", "the file is cut short"})
	for _, bad := range bads {
		t.Run(bad.name, func(t *testing.T) {
			path := fakecuda.Install(t, t.TempDir(), bad.content)
			attempts := search(t, "", filepath.Dir(path), filepath.Dir(good))
			require.Len(t, attempts, 2)
			assert.Equal(t, []string{path, bad.cause, bad.reason}, []string{attempts[0].Path, attempts[0].Cause, attempts[0].Reason})
			assert.Equal(t, []string{good, "ok"}, []string{attempts[1].Path, attempts[1].Cause})
		})
	}
}

func TestEveryReasonIsKeptInOrder(t *testing.T) {
	stub := fakecuda.New(t, fakecuda.Config{Stub: true})
	dangling := filepath.Join(t.TempDir(), "libcuda.so.1")
	require.NoError(t, os.Symlink("libcuda.so.550.54", dangling))
	pipe := filepath.Join(t.TempDir(), "libcuda.so.1")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	stubAgain := filepath.Join(t.TempDir(), "libcuda.so.1")
	require.NoError(t, os.Symlink(stub, stubAgain))
	good := fakecuda.New(t, fakecuda.Config{})

	var folders, got []string
	for _, file := range []string{stub, dangling, pipe, stubAgain, good} {
		folders = append(folders, filepath.Dir(file))
	}
	attempts := search(t, "", folders...)
	for _, a := range attempts {
		got = append(got, a.Path+" "+a.Cause)
	}
	require.Equal(t, []string{stub + " stub", dangling + " dangling-link", pipe + " not-a-driver", good + " ok"}, got)
	assert.Equal(t, "a link to libcuda.so.550.54, which does not exist", attempts[1].Reason)
}

func TestTheWorkingDirectoryIsNeverSearched(t *testing.T) {
	cwd := filepath.Dir(fakecuda.New(t, fakecuda.Config{}))
	good := fakecuda.New(t, fakecuda.Config{})

	for _, a := range search(t, cwd) {
		assert.NotContains(t, a.Path, cwd)
		assert.NotEqual(t, "./libcuda.so.1", a.Path)
	}
	// "export LD_LIBRARY_PATH=$LD_LIBRARY_PATH:dir" leaves an empty entry, which means ".".
	for _, entry := range []string{"", ".", "./"} {
		assert.Equal(t, []loader.Attempt{
			{Path: "./libcuda.so.1", Source: "LD_LIBRARY_PATH", Cause: "working-directory", Reason: "in the working directory, which is never searched"},
			{Path: good, Source: "LD_LIBRARY_PATH", Cause: "ok", Reason: "loaded"},
		}, search(t, cwd, entry, filepath.Dir(good)), "%q", entry)
	}
}

func TestNoFolderUnderTheWorkingDirectoryIsSearchedEither(t *testing.T) {
	good := fakecuda.New(t, fakecuda.Config{})
	for _, folder := range append(systemLoaderSubfolders(t), "glibc-hwcaps/x86-64-v2", "glibc-hwcaps/future", "tls") {
		cwd := t.TempDir()
		fakecuda.Install(t, filepath.Join(cwd, folder), fakecuda.Image(t, fakecuda.Config{}))
		attempts := search(t, cwd, "", filepath.Dir(good))
		require.Len(t, attempts, 2, folder)
		assert.Equal(t, []string{"./" + folder + "/libcuda.so.1", "working-directory", good}, []string{attempts[0].Path, attempts[0].Cause, attempts[1].Path})
	}
}

// systemLoaderSubfolders asks this machine's loader where it looks under a folder.
func systemLoaderSubfolders(t *testing.T) (folders []string) {
	cmd := child(t, "", "/marker")
	cmd.Env, cmd.Stderr = append(cmd.Env, "LD_DEBUG=libs"), nil
	out, err := cmd.CombinedOutput()
	require.NoError(t, err)
	for _, match := range regexp.MustCompile(`trying file=/marker/(\S+)/lib\w+\.so`).FindAllStringSubmatch(string(out), -1) {
		folders = append(folders, match[1])
	}
	return slices.Compact(slices.Sorted(slices.Values(folders)))
}

func TestTheSearchGoesByTheLibraryPathThatTheSystemLoaderRead(t *testing.T) {
	cwd := filepath.Dir(fakecuda.New(t, fakecuda.Config{}))
	t.Setenv(envUnset, "LD_LIBRARY_PATH")
	assert.Equal(t, "working-directory", search(t, cwd, "", "")[0].Cause)
}

func TestADamagedFileForThisProcessorIsPassedOver(t *testing.T) {
	good := fakecuda.New(t, fakecuda.Config{})
	fakecuda.Install(t, filepath.Join(filepath.Dir(good), "glibc-hwcaps", "x86-64-v2"), fakecuda.Image(t, fakecuda.Config{})[:5000])
	attempts := search(t, "", filepath.Dir(good))
	assert.Equal(t, []string{"not-a-driver", good}, []string{attempts[0].Cause, attempts[1].Path})
}

func TestARejectedDriverThatStaysLoadedIsReported(t *testing.T) {
	stuck, good := fakecuda.New(t, fakecuda.Config{InitResult: 803}), fakecuda.New(t, fakecuda.Config{})
	for preload, stays := range map[string]bool{"": false, stuck: true} {
		var log strings.Builder
		cmd := child(t, "", filepath.Dir(stuck), filepath.Dir(good))
		cmd.Env, cmd.Stderr = append(cmd.Env, "LD_PRELOAD="+preload), &log
		out, err := cmd.Output()
		require.NoError(t, err)
		assert.Equal(t, stays, strings.Contains(string(out), "(CUDA 13.0); it stays loaded, so other libraries"), "%s", out)
		assert.Equal(t, stays, strings.Contains(log.String(), "may get it and fail rejected="+stuck+" using="+good), &log)
	}
}

func TestAFolderInTheSettingMayHoldOnlyTheLinkName(t *testing.T) {
	file := filepath.Join(t.TempDir(), "libcuda.so")
	require.NoError(t, os.Rename(fakecuda.New(t, fakecuda.Config{}), file))
	t.Setenv("CUEVENT_LIBCUDA", filepath.Dir(file))
	lib, err := loader.Find()
	require.NoError(t, err)
	assert.Equal(t, file, lib.Path())
}
