//go:build !nocuda && !android && (amd64 || arm64)

package loader

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/cuevent/cuevent/internal/cause"
)

const (
	soname = "libcuda.so.1"

	envLibraryPath     = "LD_LIBRARY_PATH"
	sourceSystemLoader = "system loader"
)

// libraryNames are the files to look for in a folder that the user names.
var libraryNames = []string{soname, "libcuda.so"}

func (s *search) trySystem() {
	folders := filepath.SplitList(os.Getenv(envLibraryPath))
	if path, why := trap(folders); why != nil {
		s.note(envLibraryPath, path, nil, why)
	} else {
		s.trySystemLoader()
	}
	// The system loader stops at the first library that loads, even a stub.
	for _, dir := range folders {
		if file := filepath.Join(dir, soname); s.found == nil && filepath.IsAbs(dir) && exists(file) {
			s.tryFile(envLibraryPath, file)
		}
	}
	for _, dir := range knownFolders() {
		s.tryFile(sourceKnownFolder, filepath.Join(dir, soname))
	}
}

// trap returns the file that the system loader would take from the folders of
// LD_LIBRARY_PATH, if it must not be given the chance: a damaged one, or the
// one in the working directory, which a stray colon is enough to select.
func trap(folders []string) (path string, why *rejection) {
	for _, dir := range folders {
		path = filepath.Join(dir, soname)
		why = inspect(path)
		switch {
		case why != nil && why.cause != cause.NotADriver:
			// The system loader goes past this one too.
		case path == soname:
			return "./" + soname, &rejection{cause.WorkingDirectory, "in the working directory, which is never searched"}
		default:
			return path, why
		}
	}
	return "", nil
}

func (s *search) trySystemLoader() {
	m, err := openModule(soname)
	if err != nil {
		why := &rejection{cause.Unloadable, err.Error()}
		if strings.HasPrefix(why.reason, "cannot open shared object file: No such file") {
			why = &rejection{cause.NotFound, "not found"}
		}
		s.note(sourceSystemLoader, soname, nil, why)
		return
	}
	path := cmp.Or(m.file(), soname)
	lib, why := adopt(m, path)
	s.note(sourceSystemLoader, path, lib, why)
}

// knownFolders are the places where systems install the driver, some of them
// without telling the system loader.
func knownFolders() []string {
	multiarch := "/usr/lib/x86_64-linux-gnu"
	var jetson []string
	if runtime.GOARCH == "arm64" {
		multiarch = "/usr/lib/aarch64-linux-gnu"
		jetson = []string{multiarch + "/nvidia", multiarch + "/tegra"}
	}
	return append([]string{
		multiarch,                     // Ubuntu, and NVIDIA's container toolkit
		multiarch + "/nvidia/current", // Debian
		"/usr/lib64",                  // RHEL, Fedora, SUSE
		"/usr/lib",                    // Arch
		"/usr/lib/wsl/lib",            // WSL2
		"/usr/local/nvidia/lib64",     // GKE
		"/run/opengl-driver/lib",      // NixOS
	}, jetson...)
}
