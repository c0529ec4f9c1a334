package main

import (
	"bytes"
	"io"
	"os"

	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpupprof"
	"github.com/cuevent/cuevent/profile/web"
)

func writeOutputs(folder string, r *profile.Recorder) error {
	for _, output := range []struct {
		name  string
		write func(io.Writer) error
	}{
		{"trace.json", r.WriteTrace},
		{"gpu.pprof", func(w io.Writer) error { return gpupprof.Write(w, r.Records()) }},
		{"timeline.html", func(w io.Writer) error { return web.WriteHTML(w, r) }},
	} {
		var b bytes.Buffer
		if err := output.write(&b); err != nil {
			return err
		}
		if err := os.WriteFile(inFolder(folder, output.name), b.Bytes(), 0o666); err != nil {
			return err
		}
	}
	return nil
}
