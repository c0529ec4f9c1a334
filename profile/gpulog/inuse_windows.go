package gpulog

import (
	"errors"
	"os"
	"syscall"
)

// markInUse has nothing to do, since Windows knows which files are open for writing.
func markInUse(*os.File) {}

// isInUse opens the file again, in a way that allows no writer.
func isInUse(f *os.File) (inUse, isSure bool) {
	const sharingViolation = syscall.Errno(32)
	name, err := syscall.UTF16PtrFromString(f.Name())
	if err != nil {
		return false, false
	}
	handle, err := syscall.CreateFile(name, syscall.GENERIC_READ, syscall.FILE_SHARE_READ, nil, syscall.OPEN_EXISTING, syscall.FILE_ATTRIBUTE_NORMAL, 0)
	if err == nil {
		_ = syscall.CloseHandle(handle)
	}
	inUse = errors.Is(err, sharingViolation)
	return inUse, inUse || err == nil
}
