//go:build !nocuda && !android && ((linux && (amd64 || arm64)) || (windows && amd64))

package loader_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/fakecuda"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/internal/testutil/testtool"
	"github.com/cuevent/cuevent/loader"
)

// attemptsOf returns what a Find tried, whether or not it succeeded.
func attemptsOf(lib *loader.Library, err error) []loader.Attempt {
	if err != nil {
		return err.(*loader.Error).Attempts //nolint:errorlint // documented to be exactly this type
	}
	return lib.Attempts()
}

func TestTheSettingIsReadAsPeopleTypeIt(t *testing.T) {
	home := testtool.Dir(t)
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	dir := filepath.Join(home, "GPU drivers", "größe 驱动")
	file := fakecuda.Install(t, dir, fakecuda.Image(t, fakecuda.Config{}))

	for name, value := range map[string]string{
		"file":               file,
		"folder":             dir,
		"trailing slash":     dir + "/",
		"slash after a file": file + "/",
		"double quotes":      `"` + file + `"`,
		"single quotes":      "'" + dir + "/'",
		"one stray quote":    dir + `"`,
		"curly quotes":       "“" + dir + "”",
		"line end":           " " + file + " \r\n",
		"home":               "~/GPU drivers/größe 驱动",
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("CUEVENT_LIBCUDA", value)
			lib, err := loader.Find()
			require.NoError(t, err)
			assert.Equal(t, []loader.Attempt{{Path: file, Source: "CUEVENT_LIBCUDA", Cause: "ok", Reason: "loaded"}}, lib.Attempts())
		})
	}
}

func TestAQuoteThatIsPartOfTheNameIsKept(t *testing.T) {
	dir := filepath.Join(testtool.Dir(t), "drivers'")
	file := fakecuda.Install(t, dir, fakecuda.Image(t, fakecuda.Config{}))
	t.Setenv("CUEVENT_LIBCUDA", dir)
	lib, err := loader.Find()
	require.NoError(t, err)
	assert.Equal(t, file, lib.Path())
}

func TestABlankSettingIsUnset(t *testing.T) {
	for _, value := range []string{"", "  ", `""`} {
		t.Setenv("CUEVENT_LIBCUDA", value)
		attempts := attemptsOf(loader.Find())
		require.NotEmpty(t, attempts)
		assert.NotEqual(t, "CUEVENT_LIBCUDA", attempts[0].Source, "%q", value)
	}
}

func TestAWrongSettingEndsTheSearch(t *testing.T) {
	dir := testtool.Dir(t)
	t.Setenv("CUEVENT_LIBCUDA", dir)
	_, err := loader.Find()
	assert.Equal(t, loader.Attempt{
		Path: filepath.Join(dir, fakecuda.FileName()), Source: "CUEVENT_LIBCUDA", Cause: "not-found", Reason: "not found",
	}, onlyAttempt(t, err))
}

func TestAPrivilegedProgramSaysThatItLoadedAnotherDriverThanTheSetting(t *testing.T) {
	log, system := fixture.CaptureLog(t), fakecuda.New(t, fakecuda.Config{})
	t.Setenv("CUEVENT_LIBCUDA", "")
	_, err := loader.FindPrivileged(system)
	require.NoError(t, err)
	assert.Empty(t, log.String())

	t.Setenv("CUEVENT_LIBCUDA", fakecuda.New(t, fakecuda.Config{}))
	lib, err := loader.FindPrivileged(system)
	require.NoError(t, err)
	assert.Equal(t, system, lib.Path())
	assert.Contains(t, log.String(), "CUEVENT_LIBCUDA is ignored")
}
