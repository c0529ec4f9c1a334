package gpuotel

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"log/slog"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
)

// This file spells users' text as cuevent's other outputs do. This module cannot import
// their code, which is internal to another, so tests/otlp checks that the two agree.

// These limits also end a LogValuer that returns a group holding itself.
const maxAttributes, maxDepth = 128, 8

// The most bytes, before escaping, of a name, of a value that is formatted, and of a key or a string.
const maxName, maxValue, maxString = 1 << 10, 4 << 10, 16 << 10

// shorten returns s, or if that has more than most bytes, as much of it as leaves room for an
// ellipsis and a checksum. So long names that differ only at the end stay apart.
func shorten(s string, most int) string {
	if len(s) <= most {
		return s
	}
	tail := fmt.Sprintf("…%08x", crc32.ChecksumIEEE([]byte(s)))
	n := most - len(tail)
	for back := 1; back < utf8.UTFMax && !utf8.RuneStart(s[n]); back++ {
		n--
	}
	return s[:n] + tail
}

// printable turns control and formatting characters and invalid bytes into Go escapes.
func printable(s string) string {
	var b strings.Builder
	copied := 0
	for i, r := range s {
		if _, size := utf8.DecodeRuneInString(s[i:]); !strconv.IsGraphic(r) || r == utf8.RuneError && size == 1 {
			b.WriteString(s[copied:i] + strings.Trim(strconv.QuoteToASCII(s[i:i+size]), `"`))
			copied = i + size
		}
	}
	return b.String() + s[copied:]
}

const unnamed = "(unnamed)"

// label spells the name of a span or a stream.
func label(s string) string { return printable(shorten(cmp.Or(s, unnamed), maxName)) }

// formatted spells any value. A panic in its Error or String method becomes part of the text.
func formatted(v any) string { return printable(shorten(fmt.Sprint(v), maxValue)) }

// keyOf spells the key of an attribute in the groups that prefix names.
func keyOf(prefix, key string) attribute.Key {
	return attribute.Key(printable(shorten(prefix+cmp.Or(key, unnamed), maxString)))
}

// attributesOf resolves and flattens attrs by the rules of [slog.Handler].
func attributesOf(attrs []slog.Attr) []attribute.KeyValue {
	all := appendAttributes(nil, "", attrs, 0)
	if len(all) > maxAttributes {
		all[maxAttributes] = attribute.String("(truncated)", "too many attributes")
	}
	return all
}

func appendAttributes(all []attribute.KeyValue, prefix string, attrs []slog.Attr, depth int) []attribute.KeyValue {
	for i := 0; i < len(attrs) && len(all) <= maxAttributes; i++ {
		switch key, v := attrs[i].Key, attrs[i].Value.Resolve(); {
		case key == "" && v.Kind() == slog.KindAny && v.Any() == nil: // the zero Attr is ignored
		case v.Kind() != slog.KindGroup:
			all = append(all, scalar(keyOf(prefix, key), v))
		case depth == maxDepth:
			all = append(all, keyOf(prefix, key).String("(nested too deeply)"))
		case key == "":
			all = appendAttributes(all, prefix, v.Group(), depth+1)
		default:
			all = appendAttributes(all, prefix+key+".", v.Group(), depth+1)
		}
	}
	return all
}

func scalar(key attribute.Key, v slog.Value) attribute.KeyValue {
	switch kind := v.Kind(); {
	case kind == slog.KindBool:
		return key.Bool(v.Bool())
	case kind == slog.KindInt64:
		return key.Int64(v.Int64())
	case kind == slog.KindUint64 && v.Uint64() <= math.MaxInt64:
		return key.Int64(int64(v.Uint64()))
	case kind == slog.KindFloat64 && math.Abs(v.Float64()) <= math.MaxFloat64:
		return key.Float64(v.Float64())
	case kind == slog.KindString:
		return key.String(printable(shorten(v.String(), maxString)))
	case kind == slog.KindTime:
		return key.String(v.Time().Format(time.RFC3339Nano))
	}
	return key.String(formatted(v.Any()))
}
