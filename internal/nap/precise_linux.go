package nap

import (
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

const hasPrecise = true

// A precise sleep is a nanosleep that can be interrupted: a timed futex wait.
type precise struct {
	asleep atomic.Uint32
}

const (
	futexWaitPrivate = 128
	futexWakePrivate = 129
)

func (p *precise) sleep(d time.Duration, woken <-chan struct{}) {
	p.asleep.Store(1)
	if len(woken) == 0 {
		p.wait(d)
	}
	p.asleep.Store(0)
	select {
	case <-woken:
	default:
	}
}

// wait ignores errors, since each only means that the sleep has ended.
func (p *precise) wait(d time.Duration) {
	// By default the kernel may add 50 µs to each of a thread's sleeps.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if slack, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_GET_TIMERSLACK, 0, 0); errno == 0 {
		setSlack(uintptr(time.Microsecond))
		defer setSlack(slack)
	}
	timeout := syscall.NsecToTimespec(int64(d))
	_, _, _ = syscall.Syscall6(syscall.SYS_FUTEX,
		uintptr(unsafe.Pointer(&p.asleep)), futexWaitPrivate, 1, uintptr(unsafe.Pointer(&timeout)), 0, 0)
}

func setSlack(ns uintptr) {
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, ns, 0)
}

func (p *precise) wake() {
	if p.asleep.Swap(0) == 1 {
		_, _, _ = syscall.RawSyscall(syscall.SYS_FUTEX, uintptr(unsafe.Pointer(&p.asleep)), futexWakePrivate, 1)
	}
}
