package gpulog

import (
	"log/slog"

	"github.com/cuevent/cuevent/internal/recordjson"
	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/internal/export"
)

// withheld stands in a pending line for what has been left out of it.
const withheld = "(withheld)"

// maxPassedNames bounds the names that a withholder remembers. Later ones are withheld.
const maxPassedNames = 1 << 13

var withheldAttrs = []slog.Attr{slog.String(withheld, "the log is behind another sink")}

// A withholder keeps secrets out of pending lines. Those come straight from the profiler, so a sink in front of the log
// has had no chance to redact them. The zero value is ready for use.
type withholder struct {
	// These are what the log has been given in records, and so may write.
	names  map[string]bool
	places bool
}

// notePassed takes a record that has come through a sink which did not pass Observe on.
func (w *withholder) notePassed(rec *profile.Record) {
	if w.names == nil {
		w.names = map[string]bool{}
	}
	for _, name := range [...]string{rec.Name, rec.ParentName, rec.Stream} {
		if name != "" && !w.names[name] && len(w.names) < maxPassedNames && len(name) <= text.MaxName {
			w.names[name] = true
		}
	}
	w.places = w.places || len(rec.Stack) > 0 || rec.From != ""
}

// apply returns rec, or a copy with only as much as may be written if its profiler's records come by that route.
func (w *withholder) apply(rec *profile.Record, route export.Route) *profile.Record {
	if route == export.Direct {
		return rec
	}
	safe := *rec
	if len(safe.Attrs) > 0 {
		safe.Attrs = withheldAttrs
	}
	if safe.Err != nil {
		safe.Err = recordjson.WithText(safe.Err, withheld)
	}
	if route == export.Unannounced {
		for _, name := range [...]*string{&safe.Name, &safe.ParentName, &safe.Stream} {
			if *name != "" && !w.names[*name] {
				*name = withheld
			}
		}
		if !w.places {
			safe.Stack = nil
		}
	}
	return &safe
}
