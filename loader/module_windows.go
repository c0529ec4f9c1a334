//go:build !nocuda && amd64

package loader

import (
	"syscall"
	"unsafe"
)

// kernel32 is one of the DLLs that package syscall loads only from System32.
var kernel32 = syscall.NewLazyDLL("kernel32.dll")

// module is a handle from LoadLibraryEx.
type module syscall.Handle

// openModule loads the DLL at an absolute path. Its dependencies come from
// its own folder and System32, not from the working directory or PATH.
func openModule(path string) (module, error) {
	const searchDLLLoadDir, searchSystem32 = 0x100, 0x800
	name, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		return 0, err
	}
	h, _, err := kernel32.NewProc("LoadLibraryExW").Call(uintptr(unsafe.Pointer(name)), 0, searchDLLLoadDir|searchSystem32)
	if h == 0 {
		return 0, err
	}
	return module(h), nil
}

// isLoaded reports whether the library at path is in the process.
func isLoaded(path string) bool {
	name, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		return false
	}
	h, _, _ := kernel32.NewProc("GetModuleHandleW").Call(uintptr(unsafe.Pointer(name)))
	return h != 0
}

// symbol returns the address of name, or 0.
func (m module) symbol(name string) uintptr {
	addr, _ := syscall.GetProcAddress(syscall.Handle(m), name)
	return addr
}

// close drops one reference. It cannot fail on a handle from openModule.
func (m module) close() { _ = syscall.FreeLibrary(syscall.Handle(m)) }
