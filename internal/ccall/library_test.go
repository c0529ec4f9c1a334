//go:build !nocuda && !android && ((linux && (amd64 || arm64)) || (windows && amd64))

package ccall_test

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ebitengine/purego"

	"github.com/cuevent/cuevent/internal/ccall"
	"github.com/cuevent/cuevent/internal/cuda"
)

// These tests need no C compiler, since their driver is made of Go callbacks. They expect the same of
// the assembly routines and of the steps in Go, which the purego build tag selects.

const (
	context, contextID = 0xc0, 0x1_0000_0007
	threadLocalMode    = 1
)

// A library is what the callbacks act on. Its functions are named "id", "push", "relax", "first",
// "call", "then", "restore" and "pop". The thread's capture mode is exchanged by "relax" and "restore".
type library struct {
	results map[string]int32      // of the functions that do not succeed
	outs    map[string]uint32     // what "first" and "then" give
	inCall  func(args [4]uintptr) // unless nil, the body of "call"

	demandsContext bool // "call" fails unless a context is current

	called  []string
	args    map[string][4]uintptr // the latest of each function
	current uintptr
	mode    uint32
}

var loaded atomic.Pointer[library]

// cFunction makes a C function that notes its call, and runs body unless it is to fail.
func cFunction(name string, body func(l *library, args [4]uintptr)) uintptr {
	return purego.NewCallback(func(a0, a1, a2, a3 uintptr) uintptr {
		l, name, args := loaded.Load(), name, [4]uintptr{a0, a1, a2, a3}
		if name == "relax" && *at[uint32](a0) != cuda.StreamCaptureModeRelaxed {
			name = "restore"
		}
		l.called, l.args[name] = append(l.called, name), args
		result := l.results[name]
		if name == "call" && l.demandsContext && l.current == 0 {
			result = cuda.ErrorInvalidContext
		}
		if result == cuda.Success {
			body(l, args)
		}
		return 0xdead<<32 | uintptr(uint32(result)) // C leaves anything in the upper half
	})
}

func at[T any](address uintptr) *T { return &ccall.Slice[T](address, 1)[0] }

// A process can make only so many callbacks, so all the tests share these.
var functions = sync.OnceValue(func() map[string]uintptr {
	addresses := map[string]uintptr{}
	for name, body := range map[string]func(*library, [4]uintptr){
		"id":    func(_ *library, args [4]uintptr) { *at[uint64](args[1]) = contextID },
		"push":  func(l *library, args [4]uintptr) { l.current = args[0] },
		"pop":   func(l *library, args [4]uintptr) { *at[uintptr](args[0]), l.current = l.current, 0 },
		"relax": func(l *library, args [4]uintptr) { *at[uint32](args[0]), l.mode = l.mode, *at[uint32](args[0]) },
		"first": func(l *library, args [4]uintptr) { *at[uint32](args[1]) = l.outs["first"] },
		"then":  func(l *library, args [4]uintptr) { *at[uint32](args[1]) = l.outs["then"] },
		"call": func(l *library, args [4]uintptr) {
			if l.inCall != nil {
				l.inCall(args)
			}
		},
	} {
		addresses[name] = cFunction(name, body)
	}
	return addresses
})

// load puts a new library behind the callbacks, and returns a Func for its "call" that has no checks.
func load() (*library, *ccall.Func) {
	l := &library{results: map[string]int32{}, args: map[string][4]uintptr{}, mode: threadLocalMode}
	loaded.Store(l)
	caller := &ccall.Caller{Push: functions()["push"], Pop: functions()["pop"], Exchange: functions()["relax"]}
	return l, onHeap(&ccall.Func{Caller: caller, Address: functions()["call"], Context: context})
}

var escaped any

func onHeap[T any](p *T) *T {
	escaped = p
	return p
}

// takeCalls returns the names of the functions that have been called since it last did.
func (l *library) takeCalls() string {
	calls := strings.Join(l.called, " ")
	l.called = nil
	return calls
}
