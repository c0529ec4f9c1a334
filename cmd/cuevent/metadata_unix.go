//go:build unix

package main

import (
	"io/fs"
	"syscall"
)

// ownerAndLinks returns a file's owner, and its number of hard links.
func ownerAndLinks(info fs.FileInfo) (owner, int) {
	stat := info.Sys().(*syscall.Stat_t)
	return owner{int(stat.Uid), int(stat.Gid)}, int(stat.Nlink)
}
