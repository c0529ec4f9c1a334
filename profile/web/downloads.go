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

type writeFunc func(io.Writer, *profile.Recorder) error

type file struct {
	contentType string
	write       writeFunc
	compressed  bool // by its own format
}

// downloads are the files that the handler serves and that a page carries.
var downloads = map[string]file{
	"trace.json": {contentType: "application/json", write: func(w io.Writer, r *profile.Recorder) error {
		return r.WriteTrace(w)
	}},
	"gpu.pprof": {contentType: "application/octet-stream", compressed: true, write: func(w io.Writer, r *profile.Recorder) error {
		return gpupprof.Write(w, r.Records(), gpupprof.ByStack())
	}},
	"table.txt": {contentType: "text/plain; charset=utf-8", write: func(w io.Writer, r *profile.Recorder) error {
		return r.WriteTable(w)
	}},
}

func gzipped(write writeFunc) writeFunc {
	return func(w io.Writer, r *profile.Recorder) error {
		compressor, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
		return errors.Join(write(compressor, r), compressor.Close())
	}
}

// pack returns r's version of f as gzip in base64, which is a fraction of the
// size and holds nothing that means anything to HTML.
func (f file) pack(r *profile.Recorder) (string, error) {
	var packed strings.Builder
	encoder := base64.NewEncoder(base64.StdEncoding, &packed)
	err := errors.Join(gzipped(f.write)(encoder, r), encoder.Close())
	return packed.String(), err
}
