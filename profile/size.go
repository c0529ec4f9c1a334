package profile

import (
	"log/slog"

	"github.com/cuevent/cuevent/internal/text"
)

// What one record may hold, and so with their limits on items what every queue and table may.
const (
	maxAttrBytes = 16 << 10
	maxLinks     = 1024

	// leastRoom is the bytes that a Recorder, or the queue of a sink, has for its records' names,
	// attributes, links and stacks. One that takes very many has roomEach for each.
	leastRoom, roomEach = 64 << 20, 1 << 10

	attrOverhead = 40 // the size of a slog.Attr
)

// roomFor returns the bytes for a place that takes so many records.
func roomFor(records int) int { return max(leastRoom, min(records, 1<<20)*roomEach) }

// bytes returns the size of what rec points to. A stream's name is shared by all its records.
func (rec *Record) bytes() int {
	return len(rec.Name) + attrBytes(rec.Attrs, maxAttrBytes) + 8*(len(rec.Links)+len(rec.Stack))
}

// fit cuts rec down to the limits, and reports whether it had to. A profiler's records are within them.
func (rec *Record) fit() (cut bool) {
	cut = max(len(rec.Name), len(rec.Stream)) > text.MaxName
	rec.Name, rec.Stream = text.Shorten(rec.Name, text.MaxName), text.Shorten(rec.Stream, text.MaxName)
	if !attrsFit(rec.Attrs) {
		rec.Attrs, cut = cutAttrs(rec.Attrs), true
	}
	if len(rec.Links) > maxLinks {
		rec.Links, cut = append([]uint64(nil), rec.Links[:maxLinks]...), true
	}
	return cut
}

func attrsFit(attrs []slog.Attr) bool { return attrBytes(attrs, maxAttrBytes) <= maxAttrBytes }

// attrBytes stops counting once it is past most. It runs no code of a user's, so of the values
// of slog.Any it can measure only bytes.
func attrBytes(attrs []slog.Attr, most int) (n int) {
	for i := 0; i < len(attrs) && n <= most; i++ {
		n += attrOverhead + len(attrs[i].Key)
		switch v := attrs[i].Value; v.Kind() {
		case slog.KindString:
			n += len(v.String())
		case slog.KindGroup:
			n += attrBytes(v.Group(), most-n)
		case slog.KindAny:
			b, _ := v.Any().([]byte)
			n += len(b)
		}
	}
	return n
}

// attrsMissing stands for the attributes that there was no room for.
var attrsMissing = slog.String("(truncated)", "too many attributes")

// cutAttrs returns a copy of attrs that fits: long keys and values are shortened, and if that is
// not enough the last attributes are left out.
func cutAttrs(attrs []slog.Attr) []slog.Attr {
	room := maxAttrBytes - attrBytes([]slog.Attr{attrsMissing}, maxAttrBytes)
	kept := attrsWithin(attrs, &room)
	if room < 0 {
		kept = append(kept, attrsMissing)
	}
	return kept
}

// attrsWithin leaves room negative if it leaves anything out.
func attrsWithin(attrs []slog.Attr, room *int) (kept []slog.Attr) {
	for _, a := range attrs {
		if a.Key == attrsMissing.Key {
			*room = -1
		}
		var group []slog.Attr
		switch a.Key = text.Shorten(a.Key, text.MaxName); a.Value.Kind() {
		case slog.KindString:
			a.Value = slog.StringValue(text.Shorten(a.Value.String(), text.MaxName))
		case slog.KindGroup:
			group, a.Value = a.Value.Group(), slog.GroupValue()
		case slog.KindAny:
			if b, _ := a.Value.Any().([]byte); len(b) > text.MaxName {
				a.Value = slog.AnyValue(append([]byte(nil), b[:text.MaxName]...))
			}
		}
		if *room -= attrBytes([]slog.Attr{a}, maxAttrBytes); *room < 0 {
			break
		}
		if group != nil {
			a.Value = slog.GroupValue(attrsWithin(group, room)...)
		}
		kept = append(kept, a)
	}
	return kept
}
