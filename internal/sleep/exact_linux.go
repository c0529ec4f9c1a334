package sleep

import (
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// An exact sleep is a nanosleep that can be interrupted: a timed futex wait.
type exact struct {
	asleep atomic.Uint32
}

const (
	hasExact = true

	futexWaitPrivate = 128
	futexWakePrivate = 129
)

// sleep gives its processor back first if release is set.
func (s *exact) sleep(d time.Duration, release bool, woken <-chan struct{}) {
	s.asleep.Store(1)
	if len(woken) == 0 {
		s.wait(d, release)
	}
	s.asleep.Store(0)
}

// wait ignores errors, since each only means that the sleep has ended.
func (s *exact) wait(d time.Duration, release bool) {
	// By default the kernel may add 50 µs to each of a thread's sleeps.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if slack, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_GET_TIMERSLACK, 0, 0); errno == 0 {
		setSlack(uintptr(time.Microsecond))
		defer setSlack(slack)
	}
	timeout := syscall.NsecToTimespec(int64(d))
	futexWait(&s.asleep, &timeout, release)
}

// futexWait is syscall.Syscall6 with a choice of how to enter it. The stack must not move meanwhile.
//
//go:nosplit
//go:norace
//go:nocheckptr
func futexWait(word *atomic.Uint32, timeout *syscall.Timespec, release bool) {
	if release {
		entersyscallblock()
	} else {
		entersyscall()
	}
	_, _, _ = syscall.RawSyscall6(syscall.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWaitPrivate, 1, uintptr(unsafe.Pointer(timeout)), 0, 0)
	exitsyscall()
}

// The runtime promises to keep these linkable, as it does cgocall.
//
//go:linkname entersyscall runtime.entersyscall
func entersyscall()

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

func setSlack(ns uintptr) {
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, ns, 0)
}

func (s *exact) wake() {
	if s.asleep.Swap(0) == 1 {
		_, _, _ = syscall.RawSyscall(syscall.SYS_FUTEX, uintptr(unsafe.Pointer(&s.asleep)), futexWakePrivate, 1)
	}
}
