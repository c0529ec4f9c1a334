//go:build !(!nocuda && !android && ((linux && (amd64 || arm64)) || (windows && amd64)))

package nvml

func load(string) (symbol func(name string) uintptr) { return nil }
