package text

import (
	"cmp"
	"log/slog"
	"math"
	"time"
)

// The limits of Fields. They also stop the recursion of a LogValuer that returns a group holding itself.
const (
	maxFields = 128
	maxDepth  = 8
)

// maxString is the most bytes of a key or a string. A profiler's records have none that is longer, but
// a sink can be given any record.
const maxString = 16 << 10

// A Field is an attribute that any encoder can take.
type Field struct {
	Key   string // printable, with the names of enclosing groups joined by dots
	Value any    // a bool, an int64, a finite float64 or a printable string
}

// Fields resolves and flattens attrs by the rules of [slog.Handler]. After 128
// fields, a last one says that the rest is missing. A group more than 8 deep
// becomes a string that says so.
func Fields(attrs []slog.Attr) []Field {
	fields := appendFields(nil, "", attrs, 0)
	if len(fields) > maxFields {
		fields[maxFields] = Field{"(truncated)", "too many attributes"}
	}
	return fields
}

func appendFields(fields []Field, prefix string, attrs []slog.Attr, depth int) []Field {
	for _, a := range attrs {
		if len(fields) > maxFields {
			break
		}
		v := a.Value.Resolve()
		switch {
		case a.Key == "" && v.Kind() == slog.KindAny && v.Any() == nil:
			// The zero Attr is ignored.
		case v.Kind() != slog.KindGroup:
			fields = append(fields, Field{keyOf(prefix, a.Key), scalar(v)})
		case depth == maxDepth:
			fields = append(fields, Field{keyOf(prefix, a.Key), "(nested too deeply)"})
		case a.Key == "":
			fields = appendFields(fields, prefix, v.Group(), depth+1)
		default:
			fields = appendFields(fields, prefix+a.Key+".", v.Group(), depth+1)
		}
	}
	return fields
}

// keyOf returns the printable key of an attribute in the groups that prefix names.
func keyOf(prefix, key string) string {
	return Printable(Shorten(prefix+cmp.Or(key, unnamed), maxString))
}

// scalar returns v as a Field's Value. What is not one of those types, or does not fit in it, becomes text.
func scalar(v slog.Value) any {
	switch v.Kind() {
	case slog.KindBool, slog.KindInt64:
		return v.Any()
	case slog.KindUint64:
		if n := v.Uint64(); n <= math.MaxInt64 {
			return int64(n)
		}
	case slog.KindFloat64:
		if f := v.Float64(); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return f
		}
	case slog.KindString:
		return Printable(Shorten(v.String(), maxString))
	case slog.KindTime:
		return v.Time().Format(time.RFC3339Nano)
	}
	return Value(v.Any())
}

// AttrBytes returns the size of the keys, strings and []byte in attrs and their groups, with overhead more for each
// attribute. It stops counting once it is past most, and runs no user's code.
func AttrBytes(attrs []slog.Attr, overhead, most int) (n int) {
	for i := 0; i < len(attrs) && n <= most; i++ {
		n += overhead + len(attrs[i].Key)
		switch v := attrs[i].Value; v.Kind() {
		case slog.KindString:
			n += len(v.String())
		case slog.KindGroup:
			n += AttrBytes(v.Group(), overhead, most-n)
		case slog.KindAny:
			b, _ := v.Any().([]byte)
			n += len(b)
		}
	}
	return n
}
