// Package testtool lets a test depend on a program or file that only some
// machines have. The test is skipped where it is missing, unless
// CUEVENT_REQUIRE_TOOLS=1 turns that skip into a failure, as CI does.
package testtool

import (
	"os"
	"os/exec"
	"testing"
)

// Need returns the path of program, which is looked up on PATH. Without it,
// Need ends the test as [Missing] does.
func Need(t testing.TB, program string) (path string) {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Missing(t, "needs %s on PATH", program)
	}
	return path
}

// Missing skips the test with the given reason, or fails it if
// CUEVENT_REQUIRE_TOOLS=1. It does not return.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CUEVENT_REQUIRE_TOOLS") == "1" {
		t.Fatalf(format+" (CUEVENT_REQUIRE_TOOLS=1 forbids skipping)", args...)
	}
	t.Skipf(format, args...)
}
