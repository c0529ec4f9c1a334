package loader

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
)

// Library is a loaded driver library whose cuInit has succeeded. It is never
// unloaded, so its symbols stay valid for the life of the process. Every
// [Find] and [Open] that reaches the same library returns the same *Library.
// It is safe for concurrent use.
type Library struct {
	path     string
	version  int
	symbol   func(name string) uintptr // 0 if there is none
	attempts atomic.Pointer[[]Attempt]
}

// Find searches for the driver library, in the order that the package comment
// gives, and initialises it. Each call searches afresh. The first one that
// reaches a driver can take seconds, nearly all of them inside cuInit.
func Find() (*Library, error) { return find() }

// Open loads and initialises the driver library in the file at path, and tries
// nothing else. A relative path, even a bare name, is taken from the working
// directory. The path is the caller's choice, so a privileged program loads it too.
func Open(path string) (*Library, error) { return open(path) }

// Lookup returns the address of the C function with exactly this name, such as "cuMemAlloc_v2". It
// refuses a name that was obsolete by CUDA 11.0, such as "cuMemAlloc". Of a function that has changed
// since, each version has its own name and parameters.
func (l *Library) Lookup(name string) (uintptr, error) {
	if l == nil || l.symbol == nil {
		return 0, errors.New("loader: the Library did not come from Find or Open")
	}
	if slices.Contains(obsoleteNames, name) {
		return 0, fmt.Errorf("%q is obsolete; add the suffix that cuda.h gives it, as in %q", name, name+"_v2")
	}
	// C would read a name only as far as its first NUL.
	if !strings.ContainsRune(name, 0) {
		if addr := l.symbol(name); addr != 0 {
			return addr, nil
		}
	}
	return 0, fmt.Errorf("no symbol %q in %q", name, l.path)
}

// Path returns the file that the library was first loaded from.
func (l *Library) Path() string {
	if l == nil {
		return ""
	}
	return l.path
}

// Version returns the newest CUDA version that the driver supports, as
// 1000*major + 10*minor: 12080 is CUDA 12.8.
func (l *Library) Version() int {
	if l == nil {
		return 0
	}
	return l.version
}

// Attempts returns what was tried by the latest [Find] or [Open] that returned
// l, in order. The last one is l itself.
func (l *Library) Attempts() []Attempt {
	if l == nil || l.attempts.Load() == nil {
		return nil
	}
	return slices.Clone(*l.attempts.Load())
}
