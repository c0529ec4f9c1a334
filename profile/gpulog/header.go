package gpulog

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/logfile"
	"github.com/cuevent/cuevent/internal/text"
	"github.com/cuevent/cuevent/profile/internal/export"
)

// newHeader describes a new run. It leaves out the arguments, the environment and the flags of the build, any of which may hold a secret.
func newHeader() logfile.Header {
	host, _ := os.Hostname()
	h := logfile.Header{Run: fmt.Sprintf("%016x", rand.Uint64()), Started: time.Now(), Host: text.Printable(host), PID: os.Getpid(), Build: thisBuild()}
	if len(os.Args) > 0 {
		h.Program = text.Printable(text.Shorten(filepath.Base(os.Args[0]), text.MaxName))
	}
	return h
}

func thisBuild() logfile.Build {
	const cuevent = "github.com/cuevent/cuevent"
	b := logfile.Build{Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	info, found := debug.ReadBuildInfo()
	if !found {
		return b
	}
	b.Package, b.Version = info.Path, info.Main.Version
	for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if m.Path == cuevent {
			b.Cuevent = cmp.Or(m.Replace, m).Version
		}
	}
	for _, s := range info.Settings {
		switch s.Key {
		case "vcs.revision":
			b.Revision = s.Value
		case "vcs.modified":
			b.Modified = s.Value == "true"
		}
	}
	return b
}

func describeGPUs(gpus []export.GPU) (described []logfile.GPU) {
	for _, g := range gpus {
		d := logfile.GPU{Device: g.Ordinal, Name: text.Printable(g.Name), UUID: text.Printable(g.UUID), Compute: fmt.Sprintf("%d.%d", g.Major, g.Minor)}
		if g.DriverVersion > 0 {
			d.CUDA = cuda.FormatVersion(g.DriverVersion)
		}
		described = append(described, d)
	}
	return described
}
