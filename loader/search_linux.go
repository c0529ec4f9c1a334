//go:build !nocuda && !android && (amd64 || arm64)

package loader

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/cuevent/cuevent/internal/loadcause"
)

const (
	soname = "libcuda.so.1"

	envLibraryPath     = "LD_LIBRARY_PATH"
	sourceSystemLoader = "system loader"
)

// libraryNames are the files to look for in a folder that the user names.
var libraryNames = []string{soname, "libcuda.so"}

func (s *search) trySystem() {
	// glibc takes a semicolon for a colon.
	folders := filepath.SplitList(strings.ReplaceAll(os.Getenv(envLibraryPath), ";", ":"))
	if s.screen(folders) {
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

// screen goes through the folders of LD_LIBRARY_PATH as the system loader would,
// and notes the files that it would pass over in silence. It reports false if
// the system loader must not be given the file that it would take: a damaged
// one, or the one in the working directory, which a stray colon selects.
func (s *search) screen(folders []string) (safe bool) {
	for _, dir := range folders {
		path := filepath.Join(dir, soname)
		why := inspect(path)
		if path == soname && (why == nil || why.cause != loadcause.NotFound) {
			path, why = "./"+soname, &rejection{loadcause.WorkingDirectory, "in the working directory, which is never searched"}
		}
		if why == nil {
			return true
		}
		if why.cause != loadcause.NotFound && !s.tried(path) {
			s.note(envLibraryPath, path, nil, why)
		}
		if why.cause == loadcause.NotADriver || why.cause == loadcause.WorkingDirectory {
			return false
		}
	}
	return true
}

func (s *search) trySystemLoader() {
	m, err := openModule(soname)
	if err != nil {
		why := &rejection{loadcause.Unloadable, err.Error()}
		switch {
		case strings.HasPrefix(why.reason, "cannot open shared object file: No such file"):
			why = &rejection{loadcause.NotFound, "not found"}
		case strings.HasPrefix(why.reason, "wrong ELF class"):
			why.cause = loadcause.WrongArchitecture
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
