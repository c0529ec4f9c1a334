//go:build !nocuda && !android && ((linux && (amd64 || arm64)) || (windows && amd64))

package kernel

import (
	"github.com/ebitengine/purego"

	"github.com/cuevent/cuevent/driver"
)

// bind makes *fn call the driver function of exactly this name.
func bind(d *driver.Driver, fn any, name string) error {
	address, err := d.Symbol(name)
	if err != nil {
		return err
	}
	purego.RegisterFunc(fn, address)
	return nil
}
