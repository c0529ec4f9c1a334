package text

import (
	"fmt"
	"io"
)

// Write hands a finished output to a user's writer in one call. An error,
// including that of a nil writer, starts with op.
func Write(w io.Writer, op string, output []byte) error {
	if w == nil {
		return fmt.Errorf("%s: nil writer", op)
	}
	if _, err := w.Write(output); err != nil {
		return fmt.Errorf("%s: %w", op, err)
	}
	return nil
}
