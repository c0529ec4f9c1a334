package profile

import (
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/errs"
	"github.com/cuevent/cuevent/internal/recordjson"
	"github.com/cuevent/cuevent/internal/text"
)

// A record is read long after it was made, on other goroutines. So the attributes and the errors that a caller gives
// are frozen at once, into values that nothing can change. Freezing runs the caller's LogValue, String and Error
// methods, so it is done on the caller's goroutine, with no lock held.

// frozenAttrs returns a frozen copy of attrs that is within the limit, and whether anything had to be left out.
// It takes one allocation, and more only for values that must be resolved or formatted.
func frozenAttrs(attrs []slog.Attr) (frozen []slog.Attr, cut bool) {
	if len(attrs) == 0 {
		return nil, false
	}
	f := attrFreezer{spare: make([]slog.Attr, countAttrs(attrs, mostAttrs)), left: mostAttrs}
	frozen = f.freezeAll(attrs)
	if !attrsFit(frozen) {
		return cutAttrs(frozen), true
	}
	return frozen, f.cut
}

// eachFrozen is frozenAttrs with a limit for each attribute, and none for them all. If they are all plain it returns attrs itself.
func eachFrozen(attrs []slog.Attr) (frozen []slog.Attr, cut bool) {
	if !slices.ContainsFunc(attrs, needsFreezing) {
		return attrs, false
	}
	for i := range attrs {
		one, oneCut := frozenAttrs(attrs[i : i+1])
		frozen, cut = append(frozen, one...), cut || oneCut
	}
	return frozen, cut
}

// countAttrs counts attrs and the members of their groups, up to most.
func countAttrs(attrs []slog.Attr, most int) (n int) {
	for i := 0; i < len(attrs) && n < most; i++ {
		n++
		if v := attrs[i].Value; v.Kind() == slog.KindGroup {
			n += countAttrs(v.Group(), most-n)
		}
	}
	return n
}

// An attrFreezer makes one frozen copy.
type attrFreezer struct {
	spare []slog.Attr // for the copy and its groups
	left  int         // how many more attributes it may take, which also ends a group that holds itself
	cut   bool
}

func (f *attrFreezer) freezeAll(attrs []slog.Attr) []slog.Attr {
	n := min(len(attrs), len(f.spare))
	frozen := f.spare[:0:n]
	f.spare = f.spare[n:]
	for _, a := range attrs {
		if f.left == 0 {
			f.cut = true
			return append(frozen, attrsMissing)
		}
		f.left--
		frozen = append(frozen, slog.Attr{Key: a.Key, Value: f.freeze(a.Value)})
	}
	return frozen
}

func (f *attrFreezer) freeze(v slog.Value) slog.Value {
	if v.Kind() == slog.KindLogValuer {
		v = v.Resolve()
	}
	switch v.Kind() {
	case slog.KindGroup:
		return slog.GroupValue(f.freezeAll(v.Group())...)
	case slog.KindAny:
		return f.freezeAny(v)
	}
	return v
}

func (f *attrFreezer) freezeAny(v slog.Value) slog.Value {
	switch given := v.Any().(type) {
	case nil:
		return v
	case []byte:
		return slog.AnyValue(slices.Clone(given[:min(len(given), maxAttrBytes)])) // that many do not fit, so they are cut later
	default:
		s, whole := text.Format(given)
		f.cut = f.cut || !whole
		return slog.StringValue(s)
	}
}

// needsFreezing reports whether a's value leads to anything that the caller could change.
func needsFreezing(a slog.Attr) bool {
	kind := a.Value.Kind()
	return kind == slog.KindAny || kind == slog.KindLogValuer || kind == slog.KindGroup
}

// A frozenError has the text that its cause had when it was given.
type frozenError struct {
	text  string
	cause error
}

func (e *frozenError) Error() string { return e.text }
func (e *frozenError) Unwrap() error { return e.cause }

// fixedErrors are the types of pointer whose text is fixed when the error is made.
var fixedErrors = []reflect.Type{
	reflect.TypeOf(errors.New("")), reflect.TypeOf(fmt.Errorf("%w", ErrDropped)), reflect.TypeOf(fmt.Errorf("%w%w", ErrDropped, ErrDropped)),
	reflect.TypeOf(errs.New("", "")), reflect.TypeFor[*driver.Error](), reflect.TypeFor[*frozenError](), reflect.TypeFor[*recordjson.Error](),
}

// frozenErr returns an error that matches err, and whose text cannot change. That is err itself if it can be, so that == still works:
// for the errors of errors.New and fmt.Errorf, and for those that are a number or a string, or have no fields.
func frozenErr(err error) error {
	if err == nil {
		return nil
	}
	v := reflect.ValueOf(err)
	if hasFixedText(v) || v.CanInt() || v.CanUint() || v.Kind() == reflect.String || v.Type().Size() == 0 {
		return err
	}
	return &frozenError{fmt.Sprint(err), err}
}

func hasFixedText(err reflect.Value) bool {
	return slices.Contains(fixedErrors, err.Type()) && !err.IsNil()
}

// errBytes returns the size of the text that a frozen error holds. It runs no user's code.
func errBytes(err error) int {
	switch v := reflect.ValueOf(err); {
	case v.Kind() == reflect.String:
		return v.Len()
	case err != nil && hasFixedText(v):
		return len(err.Error())
	}
	return 0
}
