package profile

import (
	"log/slog"
	"runtime"
	"slices"
)

// SetAttrs adds attributes to s, each in place of any that has its key. After End it does nothing.
//
// With those from Start, a span's attributes may take 16 KiB. Each counts as 40 bytes, its key,
// and its string, []byte or group. Beyond that, keys and values are cut to 1 KiB, and if that
// is not enough "(truncated)" replaces the last attributes.
func (s *Span) SetAttrs(attrs ...slog.Attr) {
	s.annotate(func(v *guardedValues) (cut bool) {
		all := slices.Clone(v.current().attrs)
		for _, a := range attrs {
			if i := slices.IndexFunc(all, func(old slog.Attr) bool { return old.Key == a.Key }); i >= 0 && a.Key != "" {
				all[i] = a
			} else if len(all) <= maxAttrBytes/attrOverhead { // one more than can fit is enough to mark the cut
				all = append(all, a)
			}
		}
		cut = !attrsFit(all)
		if cut {
			all = cutAttrs(all)
		}
		v.setAttrs(all)
		return cut
	})
}

// Link adds the ID of other to the Links of s: a request's to its batch, for example. other may have
// ended, and may belong to another profiler. It does nothing after the End of s, or if other has no record
// of its own: it was dropped, or is in a graph. For a replay, link to the span of [Profiler.Launch].
func (s *Span) Link(other *Span) {
	if other == nil || other == s || other.state == nil || other.state.captured != nil {
		return
	}
	s.annotate(func(v *guardedValues) (cut bool) {
		room := maxLinks
		if s.state.captured != nil {
			room-- // for a replay's link to its launch
		}
		if slices.Contains(v.links, other.state.id) {
			return false
		}
		if len(v.links) == room {
			return true
		}
		v.links = append(v.links, other.state.id)
		return false
	})
}

// annotate calls change with the values locked, unless s has ended, has failed or is not measured.
func (s *Span) annotate(change func(*guardedValues) (cut bool)) {
	if s == nil || s.state == nil {
		return
	}
	defer runtime.KeepAlive(s) // and so its guard
	v := &s.state.values
	v.mu.Lock()
	defer v.mu.Unlock()
	if s.state.endedAfter.Load() != notEnded {
		return
	}
	if cut := change(v); cut && !v.cut {
		v.cut = true
		s.state.p.lose(truncated, 1)
	}
}
