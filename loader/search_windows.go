//go:build !nocuda && amd64

package loader

import (
	"path/filepath"
	"syscall"
	"unsafe"

	"github.com/cuevent/cuevent/internal/loadcause"
)

// libraryNames are the files to look for in a folder that the user names.
var libraryNames = []string{"nvcuda.dll"}

// Windows has no program that gains rights and keeps its starter's environment.
func privileged() bool  { return false }
func unsetDriverPaths() {}

func (s *search) trySystem() {
	buf := make([]uint16, syscall.MAX_PATH)
	n, _, err := kernel32.NewProc("GetSystemDirectoryW").Call(uintptr(unsafe.Pointer(&buf[0])), uintptr(len(buf)))
	if n == 0 || n >= uintptr(len(buf)) {
		s.note(sourceKnownFolder, "", nil, &rejection{loadcause.Unloadable, "cannot locate System32: " + err.Error()})
		return
	}
	s.tryFile(sourceKnownFolder, filepath.Join(syscall.UTF16ToString(buf), libraryNames[0]))
}
