package profile

import (
	"log/slog"
	"slices"

	"github.com/cuevent/cuevent/internal/text"
)

// The limits on one record. Queues and tables limit how many records they hold, so these bound their memory too.
const (
	maxAttrBytes = 16 << 10
	maxLinks     = 1024

	attrOverhead = 40                            // the size of a slog.Attr
	mostAttrs    = maxAttrBytes/attrOverhead + 1 // one more than can fit, which is enough to show that there were too many
)

// roomFor returns how many bytes of names, attributes, links, errors and stacks a Recorder or a sink's queue
// may hold, given its limit on records.
func roomFor(records int) int {
	const least, perRecord, most = 64 << 20, 1 << 10, 1 << 30
	return max(least, min(records, most/perRecord)*perRecord)
}

// bytes returns the size of what rec points to. It leaves out the stream's name, which all the records of a stream
// share, and likewise ParentName and Process.
func (rec *Record) bytes() int { return rec.bytesBesideAttrs() + attrBytes(rec.Attrs) }

func (rec *Record) bytesBesideAttrs() int {
	return len(rec.Name) + len(rec.From) + errBytes(rec.Err) + 8*(len(rec.Links)+len(rec.Stack))
}

// freeze freezes the values of rec and cuts it down to the limits, and reports whether it left anything out. A profiler's
// records need neither, but a user can give a Recorder any record.
func (rec *Record) freeze() (cut bool) {
	cut = max(len(rec.Name), len(rec.Stream), len(rec.ParentName), len(rec.Process), len(rec.From)) > text.MaxName
	rec.ParentName = text.Shorten(rec.ParentName, text.MaxName)
	rec.Process, rec.From = text.Shorten(rec.Process, text.MaxName), text.Shorten(rec.From, text.MaxName)
	rec.Name, rec.Stream = text.Shorten(rec.Name, text.MaxName), text.Shorten(rec.Stream, text.MaxName)
	rec.Err = frozenErr(rec.Err)
	if !attrsFit(rec.Attrs) || slices.ContainsFunc(rec.Attrs, needsFreezing) {
		attrs, attrsCut := frozenAttrs(rec.Attrs)
		rec.Attrs, cut = attrs, cut || attrsCut
	}
	if len(rec.Links) > maxLinks {
		rec.Links, cut = append([]uint64(nil), rec.Links[:maxLinks]...), true
	}
	return cut
}

func attrsFit(attrs []slog.Attr) bool { return attrBytes(attrs) <= maxAttrBytes }

// attrBytes returns the size of frozen attributes, but stops counting once it is past the limit.
func attrBytes(attrs []slog.Attr) int { return text.AttrBytes(attrs, attrOverhead, maxAttrBytes) }

// An attrCounter is attrBytes for a caller that mostly has the same slice again, which is quicker to recognise than to count.
// It keeps that slice alive, and so remembers only a small one.
type attrCounter struct {
	last      []slog.Attr
	lastBytes int
}

func (c *attrCounter) bytes(attrs []slog.Attr) int {
	const mostRemembered = 2 << 10
	if len(attrs) > 0 && len(attrs) == len(c.last) && &attrs[0] == &c.last[0] {
		return c.lastBytes
	}
	bytes := attrBytes(attrs)
	if bytes <= mostRemembered {
		c.last, c.lastBytes = attrs, bytes
	}
	return bytes
}

// attrsMissing stands for the attributes that there was no room for.
var attrsMissing = slog.String("(truncated)", "too many attributes")

// cutAttrs returns a copy of frozen attributes that fits: long keys and values are shortened, and if that is
// not enough the last attributes are left out.
func cutAttrs(attrs []slog.Attr) []slog.Attr {
	room := maxAttrBytes - attrBytes([]slog.Attr{attrsMissing})
	kept := takeAttrs(attrs, &room)
	if room < 0 {
		kept = append(kept, attrsMissing)
	}
	return kept
}

// takeAttrs returns shortened copies of as many of attrs as fit in room, and subtracts their size from it. It
// leaves room negative if it leaves any out, or if it meets the attrsMissing of an earlier cut, which the caller
// must then put back.
func takeAttrs(attrs []slog.Attr, room *int) (kept []slog.Attr) {
	for _, a := range attrs {
		if a.Key == attrsMissing.Key {
			*room = -1
		}
		var group []slog.Attr
		a.Key = text.Shorten(a.Key, text.MaxName)
		switch a.Value.Kind() {
		case slog.KindString:
			a.Value = slog.StringValue(text.Shorten(a.Value.String(), text.MaxName))
		case slog.KindGroup:
			group, a.Value = a.Value.Group(), slog.GroupValue() // its members are counted below
		case slog.KindAny:
			if b, _ := a.Value.Any().([]byte); len(b) > text.MaxName {
				a.Value = slog.AnyValue(append([]byte(nil), b[:text.MaxName]...))
			}
		}
		*room -= attrBytes([]slog.Attr{a})
		if *room < 0 {
			break
		}
		if group != nil {
			a.Value = slog.GroupValue(takeAttrs(group, room)...)
		}
		kept = append(kept, a)
	}
	return kept
}
