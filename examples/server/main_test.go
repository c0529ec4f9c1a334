package main

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpulog"
)

func TestLoadGetsRightAnswersAndLeavesItsOutputs(t *testing.T) {
	if runtime.GOARCH == "wasm" {
		t.Skip("needs a loopback socket")
	}
	opts := options{sim: sim.New(), requests: troubleEvery, outDir: filepath.Join(t.TempDir(), "new", "folder"), logDir: t.TempDir(), kernels: true}
	rec := profile.NewRecorder(10_000)
	var out strings.Builder
	// run fails on a wrong answer, and Check on a leaked handle or a missing wait.
	if err := errors.Join(run(t.Context(), &out, rec, opts), opts.sim.Check()); err != nil {
		t.Fatal(err)
	}
	if got := out.String(); strings.HasPrefix(got, "0 succeeded") || !strings.Contains(got, "increment") {
		t.Errorf("want successes and a table; got:\n%s", got)
	}
	for _, name := range []string{"timeline.html", "trace.json"} {
		if data, err := os.ReadFile(filepath.Join(opts.outDir, name)); err != nil || len(data) == 0 {
			t.Errorf("%s has %d bytes: %v", name, len(data), err)
		}
	}

	logged, err := gpulog.Read(opts.logDir)
	if err != nil || len(rec.Kernels()) == 0 || !slices.Equal(logged.Kernels(), rec.Kernels()) {
		t.Fatalf("want some kernels, and the same in the log; got %v and the error %v", rec.Kernels(), err)
	}

	all := records(rec.Records())
	inputs := map[int64]bool{}
	for _, req := range all.named("request") {
		inputs[attr(t, req, "n")] = true
		if attr(t, req, "status") == http.StatusOK {
			all.linked(t, req, "batch")
		}
	}
	if len(inputs) != troubleEvery {
		t.Errorf("the requests' spans have %d inputs, want %d", len(inputs), troubleEvery)
	}
	var slow, stalled bool
	for _, r := range all {
		slow = slow || r.Name == "increment" && r.Duration > troubleTime
		stalled = stalled || r.Name == "batch" && r.HostDelay() > troubleTime/2
	}
	if !slow || !stalled {
		t.Errorf("a slow kernel: %v, a stalled host: %v; want both", slow, stalled)
	}
}

func TestBadOutputFolderFailsBeforeServing(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	rec := profile.NewRecorder(10)
	err := run(t.Context(), io.Discard, rec, options{sim: sim.New(), requests: 1, outDir: file})
	if err == nil || !strings.Contains(err.Error(), file) || len(rec.Records()) > 0 {
		t.Errorf("got %v after %d spans, want an error that names the path, and none", err, len(rec.Records()))
	}
}
