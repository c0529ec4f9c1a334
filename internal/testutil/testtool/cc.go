package testtool

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// cc is $CC, which may have arguments, or else cc.
func cc() []string { return strings.Fields(cmp.Or(strings.TrimSpace(os.Getenv("CC")), "cc")) }

// NeedCC is [Need] for the compiler that [CompileShared] runs.
func NeedCC(t testing.TB) {
	t.Helper()
	Need(t, cc()[0])
}

// CompileShared compiles a C file into a shared library.
func CompileShared(library, file string, flags ...string) error {
	args := slices.Concat(cc(), flags, []string{"-shared", "-fPIC", "-o", library, file})
	if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("compiling %s: %w\n%s", file, err, out)
	}
	return nil
}
