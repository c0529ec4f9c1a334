package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// source has the declarations of each package, by folder.
type source map[string]string

func module(t *testing.T, packages source) (folder string) {
	folder = t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "go.mod"), []byte("module example.invalid/top\ngo 1.25\n"), 0o600))
	for dir, code := range packages {
		require.NoError(t, os.MkdirAll(filepath.Join(folder, dir), 0o700))
		clause := "package " + filepath.Base(filepath.Join("top", dir)) + "\n"
		require.NoError(t, os.WriteFile(filepath.Join(folder, dir, "p.go"), []byte(clause+code), 0o600))
	}
	return folder
}

func TestChangesAreFoundAndNamedAsUsersKnowThem(t *testing.T) {
	const (
		whole     = "type T struct{ F int }; func (*T) M() {}; type I interface{ M() }"
		broken    = "type T struct{ F string }; type I interface{ M(); N() }"
		toPublic  = `import "example.invalid/top/b"; type T = b.T; type I = b.I`
		toPrivate = `import "example.invalid/top/internal/b"; type T = b.T; type I = b.I`
		user      = `import "example.invalid/top/a"; func New() *a.T { return nil }`
	)
	breaks := []string{"a.T.F", "a.T.M", "a.I.N"}
	for name, c := range map[string]struct {
		before, after source
		want          []string
	}{
		"an addition":         {source{"a": whole}, source{"a": whole + "; func F() {}"}, nil},
		"in place":            {source{"x/a": whole}, source{"x/a": broken}, breaks},
		"in the top package":  {source{".": "func F() {}"}, source{".": ""}, []string{"top.F"}},
		"of a generic type":   {source{"a": "type T[K, V any] int; func (*T[K, V]) M() {}"}, source{"a": "type T[K, V any] int"}, []string{"a.T.M"}},
		"a removed package":   {source{"a": "", "b": ""}, source{"a": ""}, []string{"example.invalid/top/b"}},
		"an internal package": {source{"a": "", "internal/b": whole}, source{"a": "", "internal/b": broken}, nil},
		"a move":              {source{"a": whole, "c": user}, source{"a": toPublic, "b": whole, "c": user}, nil},
		"a move and a new name": {
			source{"a": "type T int", "c": user}, source{"a": `import "example.invalid/top/b"; type T = b.U`, "b": "type U int", "c": user}, nil,
		},
		"a move that breaks":       {source{"a": whole}, source{"a": toPublic, "b": broken}, breaks},
		"a move with no alias":     {source{"a": whole}, source{"a": "", "b": whole}, []string{"a.T", "a.I"}},
		"behind a released alias":  {source{"a": toPrivate, "internal/b": whole}, source{"a": toPrivate, "internal/b": broken}, breaks},
		"a released alias is kept": {source{"a": toPublic, "b": whole}, source{"a": toPublic, "b": whole}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			changes, err := incompatibleChanges(module(t, c.before), module(t, c.after))
			require.NoError(t, err)
			var names []string
			for _, change := range changes {
				names = append(names, change.name)
			}
			assert.ElementsMatch(t, c.want, names)
		})
	}
}

func TestAModuleThatDoesNotCompileIsAnError(t *testing.T) {
	_, err := incompatibleChanges(module(t, source{"a": ""}), module(t, source{"a": "var V Missing"}))
	assert.Error(t, err)
}

func TestOnlyTheUpgradeStepsOfTheComingReleaseListAName(t *testing.T) {
	const changelog = "# Changelog\n## Unreleased\n`a.Intro`\n" +
		"### Upgrading\n- `a.T.M` is gone, and so is a.Bare.\n" +
		"### New\n- `a.New`\n" +
		"## v0.1.0\n### Upgrading\n- `a.Old`\n"
	assert.True(t, isListed(changelog, "a.T.M"))
	for _, name := range []string{"a.T", "T.M", "a.T.M2", "a.Bare", "a.Intro", "a.New", "a.Old"} {
		assert.False(t, isListed(changelog, name), name)
	}
}
