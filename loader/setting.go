//go:build !nocuda && !android && ((linux && (amd64 || arm64)) || (windows && amd64))

package loader

import (
	"os"
	"path/filepath"
	"strings"
	"unicode"
)

// configuredFile returns the file that a value of CUEVENT_LIBCUDA stands for,
// or "" if the value is blank.
func configuredFile(value string) string {
	path := value
	if !exists(path) {
		path = tidy(value)
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return path
	}
	for _, name := range libraryNames {
		if file := filepath.Join(path, name); exists(file) {
			return file
		}
	}
	return filepath.Join(path, libraryNames[0])
}

// tidy does what a shell would have done to a value that reached us from an env
// file, a unit file or cmd.exe: it drops the quotes and space around it and
// expands a leading ~.
func tidy(value string) string {
	path := strings.TrimFunc(value, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.Is(unicode.Quotation_Mark, r)
	})
	if path == "~" || strings.HasPrefix(path, "~/") {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, path[1:])
		}
	}
	return path
}

// exists reports whether anything, even a dangling link, is at path.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
