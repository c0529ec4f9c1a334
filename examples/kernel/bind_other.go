//go:build nocuda || android || !((linux && (amd64 || arm64)) || (windows && amd64))

package kernel

import "github.com/cuevent/cuevent/driver"

// bind keeps the examples compiling where CUDA cannot be loaded. They run there
// on the simulator.
func bind(*driver.Driver, any, string) error { return driver.ErrUnavailable }
