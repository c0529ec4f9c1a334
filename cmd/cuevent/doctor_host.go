package main

import (
	"io/fs"
	"regexp"
	"slices"

	"github.com/cuevent/cuevent/internal/loadcause"
)

// host is what the machine itself says about why a driver might not work.
type host struct {
	linux          bool
	container      bool
	noProc         bool
	deviceFiles    bool    // the files through which the library reaches a GPU exist
	kernelModule   string  // the version of NVIDIA's, if it is loaded
	visibleDevices *string // CUDA_VISIBLE_DEVICES; nil if unset, since empty hides every GPU
}

var moduleVersionPattern = regexp.MustCompile(`NVRM version:.*?\s(\d+(?:\.\d+)+)\s`)

// inspectHost reads the root file system and the environment of a goos machine.
func inspectHost(goos string, root fs.FS, lookupEnv func(string) (string, bool)) host {
	h := host{linux: goos == "linux"}
	if value, ok := lookupEnv("CUDA_VISIBLE_DEVICES"); ok {
		h.visibleDevices = &value
	}
	if !h.linux {
		return h
	}
	anyFile := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			_, err := fs.Stat(root, name)
			return err == nil
		})
	}
	anyVariable := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			value, _ := lookupEnv(name)
			return value != ""
		})
	}
	h.container = anyFile(".dockerenv", "run/.containerenv", ".singularity.d") || anyVariable("KUBERNETES_SERVICE_HOST", "container")
	h.noProc = !anyFile("proc/self")
	h.deviceFiles = loadcause.HasGPUFiles(root) || anyFile("dev/dxg") // WSL2's, for a GPU of any make
	if banner, err := fs.ReadFile(root, "proc/driver/nvidia/version"); err == nil {
		if match := moduleVersionPattern.FindSubmatch(banner); match != nil {
			h.kernelModule = string(match[1])
		}
	}
	return h
}
