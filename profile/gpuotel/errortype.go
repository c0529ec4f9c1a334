package gpuotel

import (
	"context"
	"errors"
	"strings"

	"github.com/cuevent/cuevent/driver"
)

// otherError is OpenTelemetry's error.type for an error that has no class.
const otherError = "_OTHER"

// errorTypes are tried in order, since an error may match several.
var errorTypes = []struct {
	err  error
	name string
}{
	{driver.ErrDeviceFault, "device_fault"},
	{driver.ErrCapturing, "capturing"},
	{driver.ErrClosed, "closed"},
	{driver.ErrWrongContext, "wrong_context"},
	{driver.ErrUnsupported, "unsupported"},
	{driver.ErrUnavailable, "unavailable"},
	{context.DeadlineExceeded, "deadline_exceeded"},
	{context.Canceled, "canceled"},
}

// errorType returns one of a fixed set of names, whatever err is.
func errorType(err error) (name string) {
	defer func() {
		if recover() != nil { // such as in the Unwrap of a nil pointer
			name = otherError
		}
	}()
	for _, t := range errorTypes {
		if errors.Is(err, t.err) {
			return t.name
		}
	}
	if code := driver.Result(0); errors.As(err, &code) && strings.HasPrefix(code.String(), "CUDA_ERROR_") {
		return code.String()
	}
	return otherError
}
