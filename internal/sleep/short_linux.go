package sleep

import (
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// A short sleep is a nanosleep that can be interrupted: a timed futex wait.
type short struct {
	asleep atomic.Uint32
}

const (
	futexWaitPrivate = 128
	futexWakePrivate = 129
)

func (s *short) sleep(d time.Duration, woken <-chan struct{}) {
	s.asleep.Store(1)
	if len(woken) == 0 {
		s.wait(d)
	}
	s.asleep.Store(0)
}

// wait ignores errors, since each only means that the sleep has ended.
func (s *short) wait(d time.Duration) {
	// By default the kernel may add 50 µs to each of a thread's sleeps.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if slack, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_GET_TIMERSLACK, 0, 0); errno == 0 {
		setSlack(uintptr(time.Microsecond))
		defer setSlack(slack)
	}
	timeout := syscall.NsecToTimespec(int64(d))
	_, _, _ = syscall.Syscall6(syscall.SYS_FUTEX,
		uintptr(unsafe.Pointer(&s.asleep)), futexWaitPrivate, 1, uintptr(unsafe.Pointer(&timeout)), 0, 0)
}

func setSlack(ns uintptr) {
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, ns, 0)
}

func (s *short) wake() {
	if s.asleep.Swap(0) == 1 {
		_, _, _ = syscall.RawSyscall(syscall.SYS_FUTEX, uintptr(unsafe.Pointer(&s.asleep)), futexWakePrivate, 1)
	}
}
