package recordjson

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cuevent/cuevent/driver/api"
	"github.com/cuevent/cuevent/internal/errs"
	"github.com/cuevent/cuevent/internal/jsonio"
)

type sentinel struct {
	word string
	err  error
}

// sentinels are the errors that a record's still matches once it has been read.
var sentinels = []sentinel{
	{"device_fault", errs.ErrDeviceFault},
	{"closed", errs.ErrClosed},
	{"dropped", errs.ErrDropped},
	{"capturing", errs.ErrCapturing},
	{"unsupported", errs.ErrUnsupported},
	{"unavailable", errs.ErrUnavailable},
	{"not_ready", errs.ErrNotReady},
	{"wrong_context", errs.ErrWrongContext},
	{"not_recorded", errs.ErrNotRecorded},
	{"no_timing", errs.ErrNoTiming},
	{"rerecorded", errs.ErrRerecorded},
	{"not_registered", errs.ErrNotRegistered},
	{"canceled", context.Canceled},
	{"deadline_exceeded", context.DeadlineExceeded},
}

// An Error is one that has been read. It wraps the sentinels that the original matched, and its driver's result.
type Error struct {
	text   string
	causes []error
}

func (e *Error) Error() string { return e.text }

// Unwrap is for [errors.Is] and [errors.As].
func (e *Error) Unwrap() []error { return e.causes }

// WithText returns an error that matches err, and has another text.
func WithText(err error, text string) error { return &Error{text, []error{err}} }

func appendError(b []byte, err error) []byte {
	b = jsonio.AppendString(append(b, `{"text":`...), fmt.Sprint(err)) // which survives a nil pointer
	matched, code := causesOf(err)
	for i, word := range matched {
		if i == 0 {
			b = append(b, `,"is":[`...)
		} else {
			b = append(b, ',')
		}
		b = jsonio.AppendString(b, word)
	}
	if len(matched) > 0 {
		b = append(b, ']')
	}
	return append(appendNumber(b, `,"code":`, int64(code)), '}')
}

// causesOf returns the words of the sentinels that err matches, and any result of the driver's that it wraps.
func causesOf(err error) (words []string, code api.Result) {
	defer func() { _ = recover() }() // from the Unwrap method of a nil pointer, which matches no more than has been found
	for _, s := range sentinels {
		if errors.Is(err, s.err) {
			words = append(words, s.word)
		}
	}
	errors.As(err, &code)
	return words, code
}

// readError returns a sentinel itself if that is what was written, so that == works too.
func (d *Decoder) readError() error {
	e := new(Error)
	for more := d.Open('{'); more; more = d.Next('}') {
		switch key := d.Key(); string(key) {
		case "text":
			e.text = d.Text()
		case "is":
			for more := d.Open('['); more; more = d.Next(']') {
				word := d.Text()
				if i := slices.IndexFunc(sentinels, func(s sentinel) bool { return s.word == word }); i >= 0 { // a later release may have more
					e.add(sentinels[i].err)
				}
			}
		case "code":
			e.add(api.Result(d.Int32()).Err())
		default:
			d.SkipMember(key)
		}
	}
	if len(e.causes) == 1 && e.causes[0].Error() == e.text {
		return e.causes[0]
	}
	return e
}

// add keeps no more causes than an error can have been written with.
func (e *Error) add(cause error) {
	if cause != nil && len(e.causes) <= len(sentinels) {
		e.causes = append(e.causes, cause)
	}
}
