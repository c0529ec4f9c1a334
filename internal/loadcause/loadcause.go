// Package loadcause names the outcomes of trying to load a driver library. The
// strings are public: they appear in loader.Attempt and in doctor's JSON.
package loadcause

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
	InitFailed        = "init-failed"
	UnsupportedBuild  = "unsupported-build"
)
