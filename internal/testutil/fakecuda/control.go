//go:build !nocuda && !android && ((linux && (amd64 || arm64)) || (windows && amd64))

package fakecuda

import (
	"bytes"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/loader"
)

// Fake is a loaded library, which a test can watch and disturb.
type Fake struct {
	t   testing.TB
	lib *loader.Library
}

// Load writes a library and loads it. When the test ends, it fails if the
// library was misused.
func Load(t testing.TB, c Config) *Fake {
	t.Helper()
	lib, err := loader.Open(New(t, c))
	require.NoError(t, err)
	f := &Fake{t, lib}
	t.Cleanup(func() {
		var misuse [128]byte
		f.Call("fakeMisuse", uintptr(unsafe.Pointer(&misuse)))
		require.Empty(t, string(bytes.TrimRight(misuse[:], "\x00")))
	})
	return f
}

// Path returns the library's file.
func (f *Fake) Path() string { return f.lib.Path() }

// Call calls a function of the library on this thread, as other CUDA code in
// the process would.
//
//go:uintptrescapes
func (f *Fake) Call(name string, args ...uintptr) int32 {
	addr, err := f.lib.Lookup(name)
	require.NoError(f.t, err)
	r, _, _ := purego.SyscallN(addr, args...)
	return int32(r)
}

// Seen is how often a function was called, and what it saw the last time.
type Seen struct {
	Count         uint64
	Context, Mode uint64    // the calling thread's
	Args          [4]uint64 // those that are not pointers
}

// Seen returns the record of the function with this name.
func (f *Fake) Seen(name string) (s Seen) {
	f.Call("fakeSeen", uintptr(cString(name)), uintptr(unsafe.Pointer(&s)))
	return s
}

// Fail makes a function do nothing but return code, or work again if that is 0.
func (f *Fake) Fail(name string, code int32) {
	f.Call("fakeFail", uintptr(cString(name)), uintptr(code))
}

// Hook makes a function start by calling back into Go.
func (f *Fake) Hook(name string, hook func()) {
	callback := purego.NewCallback(func() uintptr { hook(); return 0 })
	f.Call("fakeHook", uintptr(cString(name)), callback)
}

// Slow makes a function block for long enough that Go gives its processor away.
func (f *Fake) Slow(name string) { f.Call("fakeSlow", uintptr(cString(name))) }

// Thread is the state of one OS thread.
type Thread struct{ Context, Depth, Mode uint64 }

// State is what the library holds at one moment.
type State struct {
	Thread         Thread    // the calling one
	PushedContexts uint64    // on all threads
	ChangedModes   uint64    // threads that are not in global capture mode
	Touches        [2]uint64 // uses of each device, or of anything on it
}

// State returns the library's state.
func (f *Fake) State() (s State) {
	f.Call("fakeState", uintptr(unsafe.Pointer(&s)))
	return s
}

func cString(s string) unsafe.Pointer { return unsafe.Pointer(unsafe.StringData(s + "\x00")) }
