package profile

import (
	"slices"
	"time"
)

// A usageWindow has the records from which the Usage of one device is worked out. A Recorder's spans and its kernels reach back
// to different times, and a time for which it lacks either must not be taken for idle.
type usageWindow struct {
	records []*Record // in order of their start
	kernels bool      // some are kernels that belong to no GPU span, so the spans alone would not do
	partial bool      // some work in that time may not have been seen
}

// usageWindow takes the measured spans and kernels of one device, in order of their start, and removes those of
// times that are known only in part. That can leave none.
func (s *snapshot) usageWindow(records []*Record) usageWindow {
	kernelsFrom := s.kernelsFrom
	if s.spansFrom.After(kernelsFrom) && slices.ContainsFunc(records, func(rec *Record) bool { return rec.Kind == KindSpan }) {
		kernelsFrom = s.spansFrom
	}
	w := usageWindow{records: removeOlder(records, kernelsFrom, false), partial: s.losses.spansLeftOut() > 0}
	// While all the kernels are in GPU spans, those stand for them, and usually reach much further back.
	w.kernels = slices.ContainsFunc(w.records, func(rec *Record) bool { return rec.Kind != KindSpan && !s.onlyGPUSpansHave(rec.ParentName) })
	if w.kernels {
		w.records = removeOlder(w.records, s.kernelsFrom, true)
		w.partial = w.partial || s.losses.Kernels > 0 || s.untracedAmong(w.records)
	}
	return w
}

// removeOlder removes the spans, or else the kernels, that had ended by t.
func removeOlder(records []*Record, t time.Time, spans bool) []*Record {
	return slices.DeleteFunc(records, func(rec *Record) bool { return (rec.Kind == KindSpan) == spans && !endOf(rec).After(t) })
}

func (s *snapshot) onlyGPUSpansHave(name string) bool {
	return name != "" && s.names[seriesKey{name, 0}] && !s.names[seriesKey{name, -1}]
}

// untracedAmong reports whether a span shows that tracing was off at some time between the first of records and the last.
// Such a span could have been traced and was not: it is one of the records, or a host span of a name that has had Calls.
func (s *snapshot) untracedAmong(records []*Record) bool {
	if slices.ContainsFunc(records, func(rec *Record) bool { return rec.Kind == KindSpan && rec.State == StateFinished && !rec.Traced }) {
		return true
	}
	first, last := records[0].Start, records[len(records)-1].Start
	for i := range s.records {
		rec := &s.records[i]
		if rec.Device < 0 && !rec.Traced && rec.Err == nil && rec.Start.After(first) && endOf(rec).Before(last) && s.series[seriesKeyOf(rec)].Traced > 0 {
			return true
		}
	}
	return false
}

func endOf(rec *Record) time.Time { return rec.Start.Add(max(rec.Duration, 0)) }
