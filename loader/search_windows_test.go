//go:build !nocuda && amd64

package loader_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/fakecuda"
	"github.com/cuevent/cuevent/loader"
)

func TestOnlySystem32IsSearched(t *testing.T) {
	dir := filepath.Dir(fakecuda.New(t, fakecuda.Config{}))
	t.Chdir(dir)
	t.Setenv("PATH", dir)
	t.Setenv("CUEVENT_LIBCUDA", "")
	attempts := attemptsOf(loader.Find())
	require.Len(t, attempts, 1)
	assert.Equal(t, strings.ToLower(os.Getenv("SystemRoot"))+`\system32\nvcuda.dll`, strings.ToLower(attempts[0].Path))
}
