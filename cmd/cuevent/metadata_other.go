//go:build !unix

package main

import "io/fs"

func ownerAndLinks(fs.FileInfo) (owner, int) { return owner{}, 1 }
