//go:build !nocuda && !android && ((linux && (amd64 || arm64)) || (windows && amd64))

package nvml

import (
	"path/filepath"
	"runtime"

	"github.com/cuevent/cuevent/internal/dynlib"
)

// load looks only beside the driver and in the system's folders, so that no setting can lead a
// privileged program to a library of the user's. It returns nil if it finds none.
func load(driverPath string) (symbol func(name string) uintptr) {
	name := "libnvidia-ml.so.1"
	if runtime.GOOS == "windows" {
		name = "nvml.dll"
	}
	folders, _ := dynlib.DriverFolders() // without them there is still the driver's own
	if filepath.IsAbs(driverPath) {
		folders = append([]string{filepath.Dir(driverPath)}, folders...)
	}
	for _, dir := range folders {
		if m, err := dynlib.Open(filepath.Join(dir, name)); err == nil {
			return m.Symbol
		}
	}
	return nil
}
