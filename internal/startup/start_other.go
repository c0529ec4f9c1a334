//go:build !(linux && !cgo && !nocuda && !android && (amd64 || arm64))

package startup

// WhyNoGlibc returns "", since this build cannot be made static.
func WhyNoGlibc() string { return "" }
