//go:build !nocuda && !android && (amd64 || arm64)

package loader

import (
	"errors"
	"runtime"
	"strings"
	"structs"
	"unsafe"

	"github.com/ebitengine/purego"
)

// module is a handle from dlopen.
type module uintptr

func openModule(name string) (module, error) { return dlopen(name, 0) }

// isLoaded reports whether the library at path is in the process.
func isLoaded(path string) bool {
	const rtldNoload = 4
	m, err := dlopen(path, rtldNoload)
	if err == nil {
		m.close()
	}
	return err == nil
}

func dlopen(name string, flags int) (module, error) {
	// dlerror is per thread, and purego reads it in a second call.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	h, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL|flags)
	if err != nil {
		return 0, errors.New(strings.TrimPrefix(err.Error(), name+": "))
	}
	return module(h), nil
}

// symbol returns the address of name, or 0.
func (m module) symbol(name string) uintptr {
	// Off this thread, purego's dlerror could take another caller's message.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	addr, _ := purego.Dlsym(uintptr(m), name)
	return addr
}

// close drops one reference. It cannot fail on a handle from openModule.
func (m module) close() { _ = purego.Dlclose(uintptr(m)) }

// file returns the path that the system loader chose for m, or "".
func (m module) file() string {
	const rtldDILinkmap = 2
	var link *struct { // the start of struct link_map
		_    structs.HostLayout
		_    uintptr
		name *byte
	}
	dlinfo := module(purego.RTLD_DEFAULT).symbol("dlinfo")
	if dlinfo == 0 {
		return ""
	}
	if r, _, _ := purego.SyscallN(dlinfo, uintptr(m), rtldDILinkmap, uintptr(unsafe.Pointer(&link))); int32(r) != 0 {
		return ""
	}
	n := 0
	for *(*byte)(unsafe.Add(unsafe.Pointer(link.name), n)) != 0 {
		n++
	}
	return string(unsafe.Slice(link.name, n))
}
