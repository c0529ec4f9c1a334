package sleep

import (
	"errors"
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// A long sleep is a read of a timerfd. That parks the goroutine as a Go timer does,
// for about half the CPU time. If every processor stays busy, the runtime can take
// 10 ms to notice its end, which is why shorter sleeps do not use it.
type long struct {
	file atomic.Pointer[os.File]
	fd   uintptr
}

const clockMonotonic = 1

// sleep reports false if the system has refused.
func (l *long) sleep(d time.Duration, woken <-chan struct{}) bool {
	file := l.file.Load()
	if file == nil {
		fd, _, errno := syscall.RawSyscall(syscall.SYS_TIMERFD_CREATE, clockMonotonic, syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
		if errno != 0 {
			return false
		}
		file, l.fd = os.NewFile(fd, "timerfd"), fd
		l.file.Store(file)
	}
	intervalAndDelay := [2]syscall.Timespec{1: syscall.NsecToTimespec(int64(d))}
	_, _, errno := syscall.RawSyscall6(syscall.SYS_TIMERFD_SETTIME, l.fd, 0, uintptr(unsafe.Pointer(&intervalAndDelay)), 0, 0, 0)
	if errno != 0 || file.SetReadDeadline(time.Time{}) != nil {
		return false
	}
	if len(woken) > 0 {
		return true
	}
	var expiries [8]byte
	_, err := file.Read(expiries[:])
	return err == nil || errors.Is(err, os.ErrDeadlineExceeded)
}

func (l *long) wake() {
	if file := l.file.Load(); file != nil {
		_ = file.SetReadDeadline(time.Unix(0, 1)) // fails only once the sleeper has gone
	}
}

func (l *long) close() {
	if file := l.file.Load(); file != nil {
		_ = file.Close()
	}
}
