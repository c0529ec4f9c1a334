//go:build !cgo && !nocuda && !android && (amd64 || arm64)

package startup

// It defines the hooks that the assembly names.
import _ "github.com/ebitengine/purego"
