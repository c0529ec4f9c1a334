//go:build linux && !android && (amd64 || arm64) && !nocuda && !purego && !race

// The programs here are built afresh, so one build of the tests is enough. .ci/static runs them
// again with other releases of Go, and for arm64.

package host_test

import (
	"cmp"
	"debug/elf"
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/fakecuda"
	"github.com/cuevent/cuevent/internal/testutil/gobuild"
	"github.com/cuevent/cuevent/internal/testutil/testtool"
)

var emulator = strings.Fields(os.Getenv("CUEVENT_TEST_EXEC"))

// A movableLoader is a static probe that looks for glibc's loader in a place of the test's own.
type movableLoader struct{ program, loader, driver string }

func newMovableLoader(t *testing.T, buildMode, linkFlags string) movableLoader {
	needGlibc(t)
	loader := filepath.Join(t.TempDir(), "ld.so")
	program := gobuild.Linux(t, probe, []string{"GOARCH=" + targetArch}, "-buildmode="+buildMode, "-ldflags=-I '"+loader+"' "+linkFlags)
	return movableLoader{program, loader, fakecuda.New(t, fakecuda.Config{})}
}

func (m movableLoader) command(env ...string) *exec.Cmd {
	args := slices.Concat(emulator, []string{m.program})
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(append(os.Environ(), "CUEVENT_LIBCUDA="+m.driver), env...)
	return cmd
}

func TestAStaticProgramBehavesAsUsualWithAndWithoutGlibc(t *testing.T) {
	uid := fmt.Sprint(cmp.Or(os.Getuid(), 1234)) // only root can become another
	for name, build := range map[string][2]string{"plain": {"exe", ""}, "stripped": {"exe", "-s -w"}, "pie": {"pie", "-s"}} {
		t.Run(name, func(t *testing.T) {
			m := newMovableLoader(t, build[0], build[1])
			run := func() map[string]string {
				found := findings(t, m.command("UNSET=a=b c", "NEW_UID="+uid), "all", "", "two words")
				assert.Subset(t, found, map[string]string{
					"args": `["all" "" "two words"]`, "environment": `"a=b c"`, "executable": m.program, "child": "set",
					"signal": "user defined signal 1", "fault": "runtime error: invalid memory address or nil pointer dereference",
					"address": "[192.0.2.7]", "uid": uid + " " + uid,
				})
				assert.NotContains(t, found["files"], "ld")
				assert.Contains(t, profiledFunctions(t, found["profile"]), "main.spin")
				delete(found, "profile")
				return found
			}
			require.NoError(t, os.Symlink(glibcLoader, m.loader))
			usual := run()
			assert.Subset(t, usual, map[string]string{"version": "13000", "C SET": "set", "C UNSET": "", "all threads": syscall.ENOTSUP.Error()})

			makeStatic(t, m.program)
			assert.Equal(t, usual, run())

			require.NoError(t, os.Remove(m.loader))
			assert.Subset(t, run(), map[string]string{"glibc": "false", "unavailable": "true", "files": usual["files"], "all threads": "errno 0"})
		})
	}
}

func profiledFunctions(t *testing.T, encoded string) (names []string) {
	data, err := hex.DecodeString(encoded)
	require.NoError(t, err)
	p, err := profile.ParseData(data)
	require.NoError(t, err)
	for _, f := range p.Function {
		names = append(names, f.Name)
	}
	return names
}

func TestAStaticProgramRunsNothingButGlibcsOwnLoader(t *testing.T) {
	m := newMovableLoader(t, "exe", "-s")
	makeStatic(t, m.program)
	glibc := content(t, glibcLoader)
	file := func(content []byte) func() error {
		return func() error { return os.WriteFile(m.loader, content, 0o755) }
	}
	changed := func(offset int, to byte) func() error {
		return file(append(append(glibc[:offset:offset], to), glibc[offset+1:]...))
	}
	// NixOS's stand-in and gcompat's are programs of their own. These end the process if they are run.
	standIn := func(how string) func() error {
		return func() error {
			cc := exec.Command(testtool.Need(t, cmp.Or(os.Getenv("CUEVENT_TEST_CC"), "cc")), how, "-nostdlib", "-fPIC", "-o", m.loader, "-x", "c", "-")
			cc.Stdin, cc.Stderr = strings.NewReader("void _start(void) { __builtin_trap(); }"), t.Output()
			return cc.Run()
		}
	}
	const stranger = "ld.so is not glibc's own loader"
	for name, c := range map[string]struct {
		install func() error
		want    string
	}{
		"a dangling link":     {func() error { return os.Symlink("nowhere", m.loader) }, "there is no " + m.loader},
		"a link to itself":    {func() error { return os.Symlink("ld.so", m.loader) }, "too many levels"},
		"a folder":            {func() error { return os.Mkdir(m.loader, 0o777) }, "is a directory"},
		"a pipe":              {func() error { return syscall.Mkfifo(m.loader, 0o777) }, "illegal seek"},
		"an empty file":       {file(nil), stranger},
		"a script":            {file([]byte("#!/bin/sh\nexit 127\n")), stranger},
		"cut in its headers":  {file(glibc[:100]), stranger},
		"cut in its code":     {file(glibc[:endOfData(t, glibcLoader)/2]), stranger},
		"cut in its data":     {file(glibc[:endOfData(t, glibcLoader)-1]), stranger},
		"another processor's": {changed(18, 3), stranger},
		"too many headers":    {changed(57, 1), stranger},
		"a static stand-in":   {standIn("-static"), stranger},
		"a movable stand-in":  {standIn("-static-pie"), stranger},
		"a dynamic stand-in":  {standIn("-pie"), stranger},
		"a shared stand-in":   {standIn("-shared"), stranger},
	} {
		t.Run(name, func(t *testing.T) {
			require.NoError(t, os.RemoveAll(m.loader))
			require.NoError(t, c.install())
			found := findings(t, m.command(), "load")
			assert.Subset(t, found, map[string]string{"glibc": "false", "unavailable": "true"})
			assert.Contains(t, found["error"], c.want)
		})
	}
}

func endOfData(t *testing.T, path string) (end uint64) {
	f, err := elf.Open(path)
	require.NoError(t, err)
	defer f.Close()
	for _, s := range f.Progs {
		end = max(end, s.Off+s.Filesz)
	}
	return end
}

func TestOneStaticFileStartsInEveryRoot(t *testing.T) {
	if len(emulator) > 0 {
		t.Skip("the emulator cannot start in another root")
	}
	needGlibc(t)
	gobuild.NeedListedGo(t)
	r := newRoot(t, "")
	glibc := r.glibcFiles(t)
	output(t, nil, r.path("/cuevent"), "static", r.path("/cuevent"))
	assert.Empty(t, linkedLibraries(t, r.path("/cuevent")))
	r.write(t, "/usr/lib/libcuda.so.1", fakecuda.Image(t, fakecuda.Config{}))
	withoutGlibc := func(t *testing.T, why string) {
		problems := doctor(t, r.command()).Problems
		require.Len(t, problems, 1)
		assert.Equal(t, "no-glibc", problems[0].Cause)
		assert.Contains(t, problems[0].Reason, why)
		assert.Contains(t, problems[0].Remedy, "image with glibc")

		demo := r.command()
		demo.Args = append(demo.Args, "demo")
		out, err := demo.CombinedOutput()
		require.NoError(t, err, "%s", out)
		assert.Contains(t, string(out), "Every word of the output is correct")
	}

	t.Run("empty", func(t *testing.T) { withoutGlibc(t, "there is no "+loaderPath) })
	t.Run("musl", func(t *testing.T) {
		musl, _ := filepath.Glob("/lib/ld-musl-*.so.1")
		if len(musl) == 0 {
			testtool.Missing(t, "needs musl")
		}
		r.write(t, musl[0], content(t, musl[0]))
		withoutGlibc(t, "there is no "+loaderPath)

		require.NoError(t, os.MkdirAll(filepath.Dir(r.path(loaderPath)), 0o755))
		require.NoError(t, os.Symlink(musl[0], r.path(loaderPath))) // as Alpine's libc6-compat has
		defer os.Remove(r.path(loaderPath))
		withoutGlibc(t, "is not glibc's own loader")
	})
	t.Run("glibc", func(t *testing.T) {
		r.copyIn(t, glibc)
		assert.True(t, doctor(t, r.command()).Usable)
	})
	t.Run("NVIDIA's library", func(t *testing.T) { assertNoDevice(t, r.path("/cuevent")) })
}
