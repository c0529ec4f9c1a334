package main

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
)

// replaceFile leaves at path either all of content or whatever was there. It creates the folder. Before the new file
// takes the old one's place, finish sets its metadata, which is returned as the system has stored it.
func replaceFile(path string, content []byte, finish func(*os.File) error) (written metadata, err error) {
	folder, _ := filepath.Split(path)
	folder = cmp.Or(folder, ".")
	if err := makeFolder(folder); err != nil {
		return written, err
	}
	f, err := os.CreateTemp(folder, ".cuevent-*")
	if err != nil {
		return written, err
	}
	if _, err = f.Write(content); err == nil {
		err = finish(f)
	}
	if err == nil {
		written, err = readMetadata(f)
	}
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return written, err
}
