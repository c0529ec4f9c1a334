package text

import (
	"log/slog"
	"math"
	"time"
)

// These limits also end a LogValuer that returns a group holding itself.
const (
	maxFields = 128
	maxDepth  = 8
)

// maxString is for what a LogValuer returns, since a record cannot hold a longer one.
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
			fields = append(fields, Field{prefix + Name(a.Key), scalar(v)})
		case depth == maxDepth:
			fields = append(fields, Field{prefix + Name(a.Key), "(nested too deeply)"})
		case a.Key == "":
			fields = appendFields(fields, prefix, v.Group(), depth+1)
		default:
			fields = appendFields(fields, prefix+Printable(a.Key)+".", v.Group(), depth+1)
		}
	}
	return fields
}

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
