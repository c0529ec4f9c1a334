package ccall

import (
	"sync"
	"sync/atomic"
)

// A process can make only so many C functions out of Go ones, and never frees them. So one serves
// every callback, and its argument says which.
var (
	callbacks    sync.Map // from a key to its func(); an entry for each that C has yet to call
	lastCallback atomic.Uintptr
	dispatch     = sync.OnceValue(func() uintptr {
		return newCallback(func(key uintptr) uintptr {
			if f, found := callbacks.LoadAndDelete(key); found {
				f.(func())()
			}
			return 0
		})
	})
)

// Callback returns a C function and an argument with which it calls f, from any thread. Only the
// first call counts, and none after cancel.
func Callback(f func()) (function, argument uintptr, cancel func()) {
	key := lastCallback.Add(1)
	callbacks.Store(key, f)
	return dispatch(), key, func() { callbacks.Delete(key) }
}
