//go:build !cgo && !nocuda && !android && (amd64 || arm64)

package startup

import (
	"bytes"
	"syscall"

	_ "github.com/ebitengine/purego" // which defines the hooks that the assembly names
)

// plan is defined in the assembly.
var plan Plan

// errno is read at initialisation, so that the linker keeps the plan even in a program that
// never loads CUDA.
var errno = syscall.Errno(plan.Errno)

// notGlibc is the plan's Errno when the file at the loader's path is not glibc's loader. It is above every errno
// of the kernel's.
const notGlibc = 1 << 12

// WhyNoGlibc returns why a static file has started without glibc, or "" if the program can call C. Without glibc,
// any call of purego would crash the program.
func WhyNoGlibc() string {
	path, _, _ := bytes.Cut(plan.Loader[:], []byte{0})
	switch errno {
	case 0:
		return ""
	case syscall.ENOENT, syscall.ENOTDIR:
		return "there is no " + string(path)
	case notGlibc:
		return string(path) + " is not glibc's own loader"
	}
	return string(path) + ": " + errno.Error()
}
