package core

import (
	"errors"
	"log/slog"
)

// logFailure reports an error that has no caller to go to. After a fault every
// release fails in the same way, so that is reported once.
func (c *ContextState) logFailure(err error) {
	if err != nil && (!errors.Is(err, ErrDeviceFault) || !c.faultLogged.Swap(true)) {
		slog.Error("cuevent: releasing a handle failed", "error", err.Error())
	}
}

// recordFault returns err, and remembers it if it is a fault.
func (c *ContextState) recordFault(err error) error {
	if err != nil {
		c.noteFailure(err)
	}
	return err
}

func (c *ContextState) noteFailure(err error) {
	if errors.Is(err, ErrDeviceFault) {
		c.fault.CompareAndSwap(nil, &err)
	}
}

// knownFault is the error for an answer that is given without asking the driver.
func (c *ContextState) knownFault() error {
	if err := c.fault.Load(); err != nil {
		return *err
	}
	return nil
}
