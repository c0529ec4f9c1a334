package web

import (
	"compress/gzip"
	"encoding/base64"
	"errors"
	"io"
	"strings"

	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpupprof"
)

type file struct {
	contentType string
	write       func(io.Writer, *profile.Recorder) error
}

// downloads are the files that the handler serves and that a page carries.
var downloads = map[string]file{
	"trace.json": {"application/json", func(w io.Writer, r *profile.Recorder) error {
		return r.WriteTrace(w)
	}},
	"gpu.pprof": {"application/octet-stream", func(w io.Writer, r *profile.Recorder) error {
		return gpupprof.Write(w, r.Records(), gpupprof.ByStack())
	}},
	"table.txt": {"text/plain; charset=utf-8", func(w io.Writer, r *profile.Recorder) error {
		return r.WriteTable(w)
	}},
}

// pack returns r's version of f as gzip in base64, which is a fraction of the
// size and holds nothing that means anything to HTML.
func (f file) pack(r *profile.Recorder) (string, error) {
	var packed strings.Builder
	encoder := base64.NewEncoder(base64.StdEncoding, &packed)
	compressor, _ := gzip.NewWriterLevel(encoder, gzip.BestSpeed) // the level is valid
	err := errors.Join(f.write(compressor, r), compressor.Close(), encoder.Close())
	return packed.String(), err
}
