package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// expandHome expands a leading ~, which the shell leaves alone in -out=~/x.
func expandHome(path string) (string, error) {
	if path != "~" && (len(path) < 2 || path[0] != '~' || !os.IsPathSeparator(path[1])) {
		return path, nil
	}
	home, err := os.UserHomeDir()
	return home + path[1:], err
}

// writeAtomically leaves at path either all of content or whatever was there, whose owner it
// keeps if this user may. It creates the folder.
func writeAtomically(path string, content []byte, mode fs.FileMode) error {
	folder := filepath.Dir(path)
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	f, err := os.CreateTemp(folder, ".cuevent-*")
	if err != nil {
		return err
	}
	if old, err := os.Stat(path); err == nil {
		copyOwner(f, old)
	}
	_, err = f.Write(content)
	if err = errors.Join(err, f.Sync(), f.Close(), os.Chmod(f.Name(), mode)); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}
