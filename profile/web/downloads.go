package web

import (
	"bufio"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"io"
	"strings"

	"github.com/cuevent/cuevent/internal/pprofbuild"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpupprof"
	"github.com/cuevent/cuevent/profile/internal/export"
)

// A snapshot is a recorder at one moment. All the parts of a page are made from the same one.
type snapshot = export.Snapshot[profile.Record, profile.Stats, profile.KernelStats, profile.Usage]

func takeSnapshot(r *profile.Recorder) *snapshot { return export.TakeSnapshot(r).(*snapshot) }

// A writeFunc writes a snapshot in some format.
type writeFunc func(io.Writer, *snapshot) error

type file struct {
	contentType string
	write       writeFunc
	compressed  bool // by its own format
}

// downloads are the files that the handler serves and that a page carries.
var downloads = map[string]file{
	"trace.json": {contentType: "application/json", write: func(w io.Writer, s *snapshot) error {
		return s.Trace().Write(w)
	}},
	"gpu.pprof": {contentType: "application/octet-stream", compressed: true, write: func(w io.Writer, s *snapshot) error {
		if s.FromLog { // which has most kernels only as sums
			b := pprofbuild.New(true)
			b.AddRestored(s.Records, s.Kernels, s.Evicted)
			return b.Write(w)
		}
		return gpupprof.Write(w, s.Records, gpupprof.ByStack())
	}},
	"table.txt": {contentType: "text/plain; charset=utf-8", write: func(w io.Writer, s *snapshot) error {
		return s.WriteTable(w)
	}},
}

// gzipLevel makes a trace a tenth smaller than gzip.BestSpeed does, in about the same time. Higher levels are much slower.
const gzipLevel = 2

func gzipped(write writeFunc) writeFunc {
	return func(w io.Writer, s *snapshot) error {
		compressor, _ := gzip.NewWriterLevel(w, gzipLevel) // the level is valid
		buffer := bufio.NewWriterSize(compressor, 64<<10)
		return errors.Join(write(buffer, s), buffer.Flush(), compressor.Close())
	}
}

// pack returns what write writes as gzip in base64, which is a fraction of the
// size and holds nothing that means anything to HTML.
func pack(write writeFunc, s *snapshot) (string, error) {
	var packed strings.Builder
	encoder := base64.NewEncoder(base64.StdEncoding, &packed)
	err := errors.Join(gzipped(write)(encoder, s), encoder.Close())
	return packed.String(), err
}
