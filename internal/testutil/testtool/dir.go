package testtool

import (
	"os"
	"testing"
)

// Dir is t.TempDir, but lets its removal fail: Windows cannot delete a loaded
// library, and wine 8 lacks a call that os.RemoveAll makes.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "cuevent")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
