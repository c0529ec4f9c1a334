//go:build !(!nocuda && !android && ((linux && (amd64 || arm64)) || (windows && amd64)))

package ccall

import "github.com/cuevent/cuevent/internal/cuda"

// Direct fails, since this build cannot call C.
func Direct(uintptr, ...uintptr) int32 { return cuda.ErrorNotSupported }

func newCallback(func(uintptr) uintptr) uintptr { return 0 }
