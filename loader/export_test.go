//go:build !nocuda && !android && ((linux && (amd64 || arm64)) || (windows && amd64))

package loader

// FindPrivileged is Find as a privileged program makes it, on a system whose driver is at path.
func FindPrivileged(path string) (*Library, error) {
	return run(func(s *search) {
		s.privileged = true
		if obeyed := s.trySetting(); !obeyed {
			s.tryFile(sourceKnownFolder, path)
		}
	})
}
