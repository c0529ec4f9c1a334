//go:build !(darwin || dragonfly || freebsd || linux || netbsd || openbsd || windows)

package gpulog

import "os"

func markInUse(*os.File) {}

func isInUse(*os.File) (inUse, isSure bool) { return false, false }
