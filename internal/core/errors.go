package core

import "errors"

// The errors that package driver exports and documents.
var (
	ErrUnsupported  = errors.New("not supported by this driver")
	ErrClosed       = errors.New("closed")
	ErrNotReady     = errors.New("not ready")
	ErrWrongContext = errors.New("wrong context")
	ErrCapturing    = errors.New("stream is capturing")
	ErrDeviceFault  = errors.New("device fault")
)

type failure struct {
	op, why string
	kinds   []error
}

func (f *failure) Error() string   { return "cuevent: " + f.op + ": " + f.why }
func (f *failure) Unwrap() []error { return f.kinds }

// Fail returns an error that names an operation and a cause, and matches kinds.
func Fail(op, why string, kinds ...error) error { return &failure{op, why, kinds} }

// Unusable returns the ErrClosed of a thing that is closed or was never opened.
func Unusable(op, thing string, opened bool) error {
	if opened {
		return Fail(op, "the "+thing+" is closed", ErrClosed)
	}
	return Fail(op, "the "+thing+" is nil or a zero value", ErrClosed)
}

// NilContext returns the error for a nil context.Context.
func NilContext(op string) error { return Fail(op, "the context.Context is nil") }

// Join is errors.Join, except that a lone error keeps its type.
func Join(a, b error) error {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return errors.Join(a, b)
}
