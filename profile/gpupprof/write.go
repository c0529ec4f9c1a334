package gpupprof

import (
	"io"

	"github.com/cuevent/cuevent/internal/pprofbuild"
	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile"
)

// An Option changes what [Write] writes. A nil Option changes nothing.
type Option func(*settings)

type settings struct{ byStack bool }

// ByStack puts each span's name below the Go stack that started it. For a nested span, that is the
// functions that its outer span's stack does not begin with. A Stack must come from this process. A record with none, such as one
// from a log, is below the one function of its From, or has only its name.
func ByStack() Option {
	return func(s *settings) { s.byStack = true }
}

// Write writes records to w as a gzip-compressed pprof profile, with one sample
// for each distinct stack of spans and kernels on each stream. No records make a valid, empty
// profile. Control characters and invalid UTF-8 in names become Go escapes.
//
// Records that are [profile.Record.Notable] are left out, since they would give the slowest spans too much weight.
func Write(w io.Writer, records []profile.Record, opts ...Option) error {
	var s settings
	for _, opt := range opts {
		if opt != nil {
			opt(&s)
		}
	}
	b := pprofbuild.New(s.byStack)
	b.AddRecords(records)
	return text.Write(w, "gpupprof: write", b.Write)
}
