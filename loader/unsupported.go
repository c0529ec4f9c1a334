//go:build !(!nocuda && !android && ((linux && (amd64 || arm64)) || (windows && amd64)))

package loader

import (
	"runtime"

	"github.com/cuevent/cuevent/internal/loadcause"
)

func open(string) (*Library, error) { return find() }

func find() (*Library, error) {
	platform := runtime.GOOS + "/" + runtime.GOARCH
	reason := "cuevent cannot load CUDA on " + platform + ", only on linux/amd64, linux/arm64 and windows/amd64"
	switch platform {
	case "linux/amd64", "linux/arm64", "windows/amd64":
		reason = "this program was built with the nocuda tag"
	}
	return nil, &Error{Attempts: []Attempt{{Cause: loadcause.UnsupportedBuild, Reason: reason}}}
}
