package text

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
)

// Write sends what produce writes to a user's writer, through a buffer. The
// first failure of w is returned even if produce ignores it. An error, including
// that of a nil writer, starts with op.
func Write(w io.Writer, op string, produce func(io.Writer) error) error {
	if w == nil {
		return fmt.Errorf("%s: nil writer", op)
	}
	buffer := bufio.NewWriterSize(w, 64<<10)
	if err := cmp.Or(produce(buffer), buffer.Flush()); err != nil {
		return fmt.Errorf("%s: %w", op, err)
	}
	return nil
}
