package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strings"
)

// Nothing here cleans a path, as filepath.Join and filepath.Dir do. They take "link/.." for ".", and the system
// takes it for the folder above the link's target.

// expandHome expands a leading ~ or ~user, which the shell leaves alone in -out=~/x. As in the shell, the name of no
// user stays as it is.
func expandHome(path string) (string, error) {
	first, _, _ := strings.Cut(filepath.ToSlash(path), "/")
	if first == "~" {
		home, err := os.UserHomeDir()
		return home + path[1:], err
	}
	if name, ok := strings.CutPrefix(first, "~"); ok {
		if u, err := user.Lookup(name); err == nil {
			return u.HomeDir + path[len(first):], nil
		}
	}
	return path, nil
}

// namesFolder reports whether path is a folder, or is written as only a folder can be.
func namesFolder(path string) bool {
	if _, last := filepath.Split(path); last == "" || last == "." || last == ".." {
		return true
	}
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func inFolder(folder, name string) string {
	if _, last := filepath.Split(folder); last == "" {
		return folder + name
	}
	return folder + string(filepath.Separator) + name
}

// makeFolder creates a folder and those above it. It does not create the target of a link, which may be on a disk
// that is not mounted.
func makeFolder(path string) error {
	err := os.MkdirAll(path, 0o777)
	if failure := (*fs.PathError)(nil); errors.Is(err, fs.ErrExist) && errors.As(err, &failure) {
		link := strings.TrimRight(filepath.ToSlash(failure.Path), "/")
		if target, err := os.Readlink(link); err == nil {
			return fmt.Errorf("%s is a link to %s, and there is no such folder", link, target)
		}
	}
	return err
}

// followLinks returns the path of the file that a write to path would change or create. A loop of links is an error
// other than ErrNotExist, so the search ends.
func followLinks(path string) (string, error) {
	for {
		if _, err := os.Stat(path); err == nil {
			return filepath.EvalSymlinks(path)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		target, err := os.Readlink(path)
		if err != nil { // it is not a link, but the place for a new file
			return path, nil
		}
		if folder, _ := filepath.Split(path); !filepath.IsAbs(target) {
			target = folder + target
		}
		path = target
	}
}
