//go:build unix

package main

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/static"
	"github.com/cuevent/cuevent/internal/testutil/gobuild"
)

// inFolderWithApp makes a new working directory and home, with a program called app. It returns
// the program as it is, and as it should become.
func inFolderWithApp(t *testing.T) (plain, want []byte) {
	plain = read(t, gobuild.Linux(t, "../../internal/static/testdata/small", []string{"GOARCH=amd64"}, "-ldflags=-s"))
	want = bytes.Clone(plain)
	_, err := static.Rewrite(want)
	require.NoError(t, err)
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("HOME", dir)
	require.NoError(t, os.WriteFile("app", plain, 0o700))
	return plain, want
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func stat(t *testing.T, path string) fs.FileInfo {
	t.Helper()
	info, err := os.Lstat(path)
	require.NoError(t, err)
	return info
}

func succeeds(t *testing.T, args ...string) {
	t.Helper()
	code, stdout, stderr := invoke(append([]string{"static"}, args...)...)
	require.Equal(t, []any{0, "", ""}, []any{code, stdout, stderr}, args)
}

func TestStaticWritesWhereItIsTold(t *testing.T) {
	plain, want := inFolderWithApp(t)
	require.NoError(t, os.Mkdir("there", 0o777))
	require.NoError(t, os.WriteFile("old", []byte("old"), 0o600))
	for out, args := range map[string][]string{
		"new":         {"-o", "new", "app"},
		"after":       {"./app", "-o", "after"},
		"old":         {"-o", "old", "app"},
		"größe 2/a/b": {"-o=~/größe 2/a/b", "~/app"},
		"there/app":   {"-o", "there", "app"},
		"dist/app":    {"--o", "dist/", "app"},
	} {
		succeeds(t, args...)
		assert.True(t, bytes.Equal(want, read(t, out)), args)
		assert.Equal(t, fs.FileMode(0o700), stat(t, out).Mode())
	}
	assert.True(t, bytes.Equal(plain, read(t, "app")))

	succeeds(t, "-o", "copy", "new")
	assert.True(t, bytes.Equal(want, read(t, "copy")))
}

func TestStaticReplacesAProgramAtOnceAndOnlyOnce(t *testing.T) {
	plain, want := inFolderWithApp(t)
	owner := cmp.Or(os.Getuid(), 1234) // only root can give a file away
	require.NoError(t, os.Chown("app", owner, -1))
	require.NoError(t, os.Chmod("app", 0o750|fs.ModeSetuid))
	require.NoError(t, os.Link("app", "as-it-was"))
	require.NoError(t, os.Symlink("app", "link"))

	code, _, stderr := invoke("static", "link")
	assert.Equal(t, 0, code)
	assert.Contains(t, stderr, "app has no setuid or setgid bit")
	first := stat(t, "app")
	assert.EqualValues(t, owner, first.Sys().(*syscall.Stat_t).Uid)
	assert.True(t, bytes.Equal(want, read(t, "app")))
	assert.True(t, bytes.Equal(plain, read(t, "as-it-was")), "the old file was written to")
	assert.Equal(t, fs.FileMode(0o750), first.Mode())
	assert.Equal(t, fs.ModeSymlink, stat(t, "link").Mode().Type())

	succeeds(t, "app")
	assert.True(t, os.SameFile(first, stat(t, "app")))
	assert.Len(t, must(os.ReadDir(".")), 3)
}

func TestStaticExplainsAFailureAndChangesNothing(t *testing.T) {
	plain, _ := inFolderWithApp(t)
	require.NoError(t, os.WriteFile("notes\x1b", []byte("text"), 0o600))
	require.NoError(t, syscall.Mkfifo("pipe", 0o600))
	for want, args := range map[string][]string{
		`cannot rewrite notes\x1b: it is not an ELF file`: {"-o", "app", "notes\x1b"},
		"stat absent: no such file":                       {"absent"},
		"stat : no such file":                             {""},
		". is not a regular file":                         {"."},
		"pipe is not a regular file; name":                {"pipe"},
		"pipe is not a regular file, so":                  {"-o", "pipe", "app"},
		"app/x: not a directory":                          {"-o", "app/x", "app"},
	} {
		code, stdout, stderr := invoke(append([]string{"static"}, args...)...)
		assert.Equal(t, 1, code, args)
		assert.Empty(t, stdout)
		assert.Contains(t, stderr, want)
	}
	assert.True(t, bytes.Equal(plain, read(t, "app")))
	assert.Len(t, must(os.ReadDir(".")), 3)
}

func TestAWriteThatFailsLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "in the way", "x"), 0o777))
	require.Error(t, writeAtomically(filepath.Join(dir, "in the way"), []byte("new"), 0o600))
	assert.Len(t, must(os.ReadDir(dir)), 1)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
