package profile

import (
	"log/slog"
	"runtime"
	"slices"
)

// SetAttrs adds attributes to s, each in place of any that has its key. After End it does nothing.
//
// An attribute keeps the value that it has when it is given, here or to Start. A [slog.LogValuer] is resolved, groups and
// []byte are copied, and any other value of [slog.Any] becomes its text, as from fmt.Sprint. Of a very large value, or one that
// holds itself, that text has only the start or the type. Nothing is resolved or formatted for a span that is not sampled.
//
// With those from Start, a span's attributes may take 16 KiB. Each counts as 40 bytes, its key,
// and its string, []byte or group. Beyond that, keys and values are cut to 1 KiB, and if that
// is not enough "(truncated)" replaces the last attributes.
func (s *Span) SetAttrs(attrs ...slog.Attr) {
	if !s.takesAnnotations() {
		return
	}
	attrs, cutEarlier := eachFrozen(attrs)
	s.annotate(func(v *spanValues) (cut bool) {
		all := slices.Clone(v.attrs)
		for _, a := range attrs {
			if i := slices.IndexFunc(all, func(old slog.Attr) bool { return old.Key == a.Key }); i >= 0 && a.Key != "" {
				all[i] = a
			} else if len(all) < mostAttrs {
				all = append(all, a)
			}
		}
		cut = !attrsFit(all)
		if cut {
			all = cutAttrs(all)
		}
		v.attrs = all
		return cut || cutEarlier
	})
}

// Link adds the ID of other to the Links of s: a request's to its batch, for example. other may have
// ended, and may belong to another profiler. It does nothing after the End of s, or if other has no record
// of its own: it was dropped, or is in a graph. For a replay, link to the span of [Profiler.Launch].
func (s *Span) Link(other *Span) {
	if other == nil || other == s || other.state == nil || other.state.captured != nil {
		return
	}
	s.annotate(func(v *spanValues) (cut bool) {
		s.state.noteLinkedWith(other.state)
		other.state.noteLinkedWith(s.state)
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

// takesAnnotations reports whether s is measured, and has neither ended nor failed.
func (s *Span) takesAnnotations() bool {
	return s != nil && s.state != nil && s.state.endedAfter.Load() == notEnded
}

// annotate calls change with the values locked, if s takes annotations.
func (s *Span) annotate(change func(*spanValues) (cut bool)) {
	if !s.takesAnnotations() {
		return
	}
	defer runtime.KeepAlive(s) // and so its guard
	v := &s.state.values
	v.mu.Lock()
	defer v.mu.Unlock()
	if !s.takesAnnotations() {
		return
	}
	if cut := change(v); cut && !v.cut {
		v.cut = true
		s.state.p.lose(truncated, 1)
	}
}
