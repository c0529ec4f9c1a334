// Package loadcause names the outcomes of trying to load a driver library, and has the other facts that explain a
// failure. The strings are public: they appear in loader.Attempt and in doctor's JSON.
package loadcause

import "sync/atomic"

// The outcomes. docs/deploy.md describes each one.
const (
	OK                = "ok"
	NotFound          = "not-found"
	DanglingLink      = "dangling-link"
	NotADriver        = "not-a-driver"
	WrongArchitecture = "wrong-architecture"
	Unloadable        = "unloadable"
	WorkingDirectory  = "working-directory"
	Stub              = "stub"
	TooOld            = "too-old"
	Mismatch          = "mismatch"
	NoDevice          = "no-device"
	NotReady          = "not-ready"
	InitFailed        = "init-failed"
	Ignored           = "ignored"
	NoGlibc           = "no-glibc"
	UnsupportedBuild  = "unsupported-build"
)

// OldestVersion is the oldest driver that has every symbol cuevent requires. One before it is TooOld.
const OldestVersion = 11000

// Initialising holds the path of the library whose cuInit is running, or nil. cuInit can hang, and doctor then
// reads this to say which library it is stuck in.
var Initialising atomic.Pointer[string]
