//go:build darwin || dragonfly || freebsd || linux || netbsd || openbsd

package gpulog

import (
	"errors"
	"os"
	"syscall"
)

// markInUse makes isInUse true until f is closed or the process ends, however it does. A PID would not do, since containers share those.
func markInUse(f *os.File) { _ = flock(f, syscall.LOCK_EX) }

// isInUse takes a file that is about to be closed.
func isInUse(f *os.File) (inUse, isSure bool) {
	err := flock(f, syscall.LOCK_SH|syscall.LOCK_NB)
	inUse = errors.Is(err, syscall.EWOULDBLOCK)
	return inUse, inUse || err == nil
}

func flock(f *os.File, how int) error {
	for {
		if err := syscall.Flock(int(f.Fd()), how); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}
