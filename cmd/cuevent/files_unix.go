//go:build unix

package main

import (
	"io/fs"
	"os"
	"syscall"
)

// copyOwner gives f another file's group and owner, as far as this user may.
func copyOwner(f *os.File, from fs.FileInfo) {
	if stat, ok := from.Sys().(*syscall.Stat_t); ok {
		_ = f.Chown(-1, int(stat.Gid))
		_ = f.Chown(int(stat.Uid), -1)
	}
}
