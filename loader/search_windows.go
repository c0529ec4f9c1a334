//go:build !nocuda && amd64

package loader

// libraryNames are the files to look for in a folder that the user names.
var libraryNames = []string{"nvcuda.dll"}

// Windows has no program that gains rights and keeps its starter's environment.
func privileged() bool  { return false }
func unsetDriverPaths() {}

func (s *search) trySystem() { s.tryKnownFolders() }
