package gpuotel

import (
	"log/slog"

	"go.opentelemetry.io/otel/attribute"

	"github.com/cuevent/cuevent/internal/text"
)

// label returns the name of a span or a stream as cuevent's other outputs show it.
func label(name string) string { return text.Name(text.Shorten(name, text.MaxName)) }

// attributesOf resolves and flattens attrs as cuevent's other outputs do.
func attributesOf(attrs []slog.Attr) []attribute.KeyValue {
	fields := text.Fields(attrs)
	all := make([]attribute.KeyValue, len(fields))
	for i, f := range fields {
		switch v := f.Value.(type) {
		case bool:
			all[i] = attribute.Bool(f.Key, v)
		case int64:
			all[i] = attribute.Int64(f.Key, v)
		case float64:
			all[i] = attribute.Float64(f.Key, v)
		case string:
			all[i] = attribute.String(f.Key, v)
		}
	}
	return all
}
