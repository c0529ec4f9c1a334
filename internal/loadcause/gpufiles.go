package loadcause

import (
	"io/fs"
	"slices"
)

// HasGPUFiles reports whether a Linux root has the device files of an NVIDIA GPU.
func HasGPUFiles(root fs.FS) bool {
	// /dev/nvidiactl proves nothing: run by root, the library creates it even with no GPU.
	patterns := []string{"dev/nvidia[0-9]*", "dev/nvgpu", "dev/nvhost-gpu"} // the last two are Jetson's
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := fs.Glob(root, pattern)
		return len(matches) > 0
	})
}
