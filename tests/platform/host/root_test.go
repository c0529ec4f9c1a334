//go:build linux && !android && (amd64 || arm64)

package host_test

import (
	"debug/elf"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/fakecuda"
)

// root is a root file system that starts with nothing but /cuevent.
type root struct{ attr *syscall.SysProcAttr }

func newRoot(t *testing.T, tags string) root {
	t.Helper()
	attr := userNamespace(t)
	attr.Chroot = filepath.Dir(build(t, tags))
	return root{attr}
}

// command returns /cuevent, to be run inside r with only this environment.
func (r root) command(env ...string) *exec.Cmd {
	return &exec.Cmd{Path: "/cuevent", Args: []string{"cuevent"}, Dir: "/", Env: append([]string{}, env...), SysProcAttr: r.attr}
}

// glibcFiles returns the system loader and the libraries that /cuevent links.
func (r root) glibcFiles(t *testing.T) (paths []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(`(/\S+) \(0x`).FindAllStringSubmatch(output(t, nil, "ldd", r.path("/cuevent")), -1) {
		paths = append(paths, match[1])
	}
	return paths
}

func (r root) copyIn(t *testing.T, paths []string) {
	t.Helper()
	for _, path := range paths {
		r.write(t, path, content(t, path))
	}
}

func (r root) path(name string) string { return filepath.Join(r.attr.Chroot, name) }

func (r root) write(t *testing.T, name string, content []byte) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	require.NoError(t, os.WriteFile(r.path(name), content, 0o755))
}

func linkedLibraries(t *testing.T, path string) []string {
	f, err := elf.Open(path)
	require.NoError(t, err)
	defer f.Close()
	libraries, err := f.ImportedLibraries()
	require.NoError(t, err)
	return libraries
}

func TestTheNocudaBuildStartsInAnEmptyRoot(t *testing.T) {
	r := newRoot(t, "nocuda")
	assert.Empty(t, linkedLibraries(t, r.path("/cuevent")))
	assert.Equal(t, []string{"unsupported-build"}, doctor(t, r.command()).causes())
}

func TestTheDefaultBuildNeedsGlibcAndNothingElse(t *testing.T) {
	r := newRoot(t, "")
	assert.ElementsMatch(t, []string{"libc.so.6", "libdl.so.2", "libpthread.so.0"}, linkedLibraries(t, r.path("/cuevent")))
	assert.ErrorIs(t, r.command().Run(), fs.ErrNotExist, "it started without the system loader")

	r.copyIn(t, r.glibcFiles(t))
	assert.Equal(t, []string{"no-driver"}, doctor(t, r.command()).causes())
	r.write(t, "/.dockerenv", nil)
	assert.Equal(t, []string{"container-without-gpu"}, doctor(t, r.command()).causes())
}

func TestTheSearchCoversKnownFoldersAndNoOthers(t *testing.T) {
	driver, stub := fakecuda.Image(t, fakecuda.Config{}), fakecuda.Image(t, fakecuda.Config{Stub: true})
	r := newRoot(t, "")
	r.copyIn(t, r.glibcFiles(t))

	for _, dir := range []string{"/", "/usr/local/cuda/compat", "/usr/local/cuda/lib64/stubs"} {
		r.write(t, dir+"/libcuda.so.1", driver)
	}
	assert.Equal(t, []string{"no-driver"}, doctor(t, r.command()).causes())

	multiarch := "/usr/lib/" + map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH] + "-linux-gnu"
	folders := []string{multiarch, multiarch + "/nvidia/current", "/usr/lib64", "/usr/lib", "/usr/lib/wsl/lib",
		"/usr/local/nvidia/lib64", "/run/opengl-driver/lib"}
	if runtime.GOARCH == "arm64" {
		folders = append(folders, multiarch+"/nvidia", multiarch+"/tegra")
	}
	r.write(t, "/stubs/libcuda.so.1", stub)
	for _, dir := range folders {
		file := dir + "/libcuda.so.1"
		r.write(t, file, driver)
		assert.True(t, doctor(t, r.command()).Usable, dir)

		shadowed := doctor(t, r.command("LD_LIBRARY_PATH=/stubs"))
		assert.True(t, shadowed.Usable, dir)
		assert.Equal(t, []string{"stub"}, shadowed.causes())
		assert.Equal(t, file, shadowed.Attempts[len(shadowed.Attempts)-1].Path)

		wrongSetting := doctor(t, r.command("CUEVENT_LIBCUDA=/nowhere"))
		assert.False(t, wrongSetting.Usable, dir)
		assert.Equal(t, []string{"bad-setting"}, wrongSetting.causes())
		require.NoError(t, os.Remove(r.path(file)))
	}
}
