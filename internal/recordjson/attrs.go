package recordjson

import (
	"encoding/base64"
	"fmt"
	"log/slog"
	"math"
	"strconv"

	"github.com/cuevent/cuevent/internal/jsonio"
	"github.com/cuevent/cuevent/internal/text"
)

// maxGroupDepth is more than a profiler's records can have, and leaves a Scanner room for what is around them.
const maxGroupDepth = jsonio.MaxDepth - 16

var errTooDeep = fmt.Errorf("groups of attributes are nested more than %d deep", maxGroupDepth)

// appendAttrs appends an object that has a member for each attribute, in order, even if keys repeat.
func appendAttrs(b []byte, attrs []slog.Attr, depth int) (_ []byte, err error) {
	if depth > maxGroupDepth {
		return b, errTooDeep
	}
	b = append(b, '{')
	for i := 0; i < len(attrs) && err == nil; i++ {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(jsonio.AppendString(b, attrs[i].Key), ':')
		b, err = appendValue(b, attrs[i].Value, depth)
	}
	return append(b, '}'), err
}

// appendValue appends v as itself if JSON then shows its kind, and otherwise as a pair of the kind's name and the value.
func appendValue(b []byte, v slog.Value, depth int) ([]byte, error) {
	switch v.Kind() {
	case slog.KindString:
		return jsonio.AppendString(b, v.String()), nil
	case slog.KindBool:
		return strconv.AppendBool(b, v.Bool()), nil
	case slog.KindInt64:
		if jsonio.IsExact(v.Int64()) {
			return jsonio.AppendInt(b, v.Int64()), nil
		}
		b = jsonio.AppendInt(append(b, `["int64",`...), v.Int64())
	case slog.KindUint64:
		b = jsonio.AppendUint(append(b, `["uint64",`...), v.Uint64())
	case slog.KindFloat64:
		return appendFloat(b, v.Float64()), nil
	case slog.KindDuration:
		b = jsonio.AppendInt(append(b, `["duration",`...), int64(v.Duration()))
	case slog.KindTime:
		b = jsonio.AppendTime(append(b, `["time",`...), v.Time())
	case slog.KindGroup:
		return appendAttrs(b, resolved(v.Group()), depth+1)
	case slog.KindLogValuer:
		return appendValue(b, v.Resolve(), depth)
	default:
		return appendAny(b, v.Any()), nil
	}
	return append(b, ']'), nil
}

// resolved returns the members of a group as they will be read: slog leaves out those that are empty groups.
func resolved(group []slog.Attr) []slog.Attr {
	for i := range group {
		if group[i].Value.Kind() == slog.KindLogValuer {
			members := make([]slog.Attr, len(group))
			for j, a := range group {
				members[j] = slog.Attr{Key: a.Key, Value: a.Value.Resolve()}
			}
			return slog.GroupValue(members...).Group()
		}
	}
	return group
}

// appendFloat always writes a point or an exponent, since a number with neither is read as an integer.
func appendFloat(b []byte, f float64) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return fmt.Appendf(b, `["float64","%v"]`, f)
	}
	from := len(b)
	if b = strconv.AppendFloat(b, f, 'g', -1, 64); !isFloat(b[from:]) {
		b = append(b, ".0"...)
	}
	return b
}

func isFloat(number []byte) bool {
	for _, c := range number {
		if c == '.' || c == 'e' || c == 'E' {
			return true
		}
	}
	return false
}

// appendAny writes what a profiler would have kept of v.
func appendAny(b []byte, v any) []byte {
	switch v := v.(type) {
	case nil:
		return append(b, "null"...)
	case []byte:
		return append(base64.StdEncoding.AppendEncode(append(b, `["bytes","`...), v), `"]`...)
	}
	s, _ := text.Format(v)
	return jsonio.AppendString(b, s)
}

func (d *Decoder) readAttrs() (attrs []slog.Attr) {
	from := len(d.attrs)
	for more := d.Open('{'); more; more = d.Next('}') {
		key := d.Strings.Of(d.Key())
		value := d.readValue()
		d.attrs = append(d.attrs, slog.Attr{Key: key, Value: value})
	}
	if n := len(d.attrs) - from; n > 0 {
		attrs = make([]slog.Attr, n)
		copy(attrs, d.attrs[from:])
	}
	d.attrs = d.attrs[:from]
	return attrs
}

func (d *Decoder) readValue() slog.Value {
	switch d.Peek() {
	case '"':
		return slog.StringValue(d.Text())
	case 't', 'f':
		return slog.BoolValue(d.Bool())
	case 'n':
		d.SkipNull()
		return slog.Value{}
	case '{':
		return slog.GroupValue(d.readAttrs()...)
	case '[':
		return d.readPair()
	}
	number := d.Number()
	if isFloat(number) {
		return d.parseFloat(number)
	}
	return slog.Int64Value(d.ParseInt(number))
}

func (d *Decoder) readPair() (v slog.Value) {
	d.Expect('[')
	kind := d.Bytes()
	d.Expect(',')
	switch string(kind) {
	case "int64":
		v = slog.Int64Value(d.Int())
	case "uint64":
		v = slog.Uint64Value(d.Uint())
	case "float64":
		v = d.parseFloat(d.Bytes())
	case "duration":
		v = slog.DurationValue(d.Duration())
	case "time":
		v = slog.TimeValue(d.Time())
	case "bytes":
		b, err := base64.StdEncoding.AppendDecode([]byte{}, d.Bytes())
		if err != nil {
			d.Fail(err)
		}
		v = slog.AnyValue(b)
	default:
		d.Fail(fmt.Errorf("%.32q is not a kind of attribute", kind))
	}
	d.Expect(']')
	return v
}

func (d *Decoder) parseFloat(number []byte) slog.Value {
	f, err := strconv.ParseFloat(string(number), 64)
	if err != nil {
		d.Fail(fmt.Errorf("%.32q is not a number", number))
	}
	return slog.Float64Value(f)
}
