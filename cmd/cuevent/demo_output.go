package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpupprof"
	"github.com/cuevent/cuevent/profile/web"
)

// makeFolder creates a folder and returns its path.
func makeFolder(path string) (string, error) {
	path, err := expandHome(path)
	if err == nil {
		err = os.MkdirAll(path, 0o777)
	}
	if err != nil {
		return "", fmt.Errorf("-out: %w", err)
	}
	return path, nil
}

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
		if err := os.WriteFile(filepath.Join(folder, output.name), b.Bytes(), 0o666); err != nil {
			return err
		}
	}
	return nil
}
