package logfile

import (
	"time"

	"github.com/cuevent/cuevent/internal/restore"
	"github.com/cuevent/cuevent/profile"
)

// keptRecords is how many of the latest spans Load keeps, and how many kernels.
const keptRecords = 100_000

// Load reads logs, and folders of them, into a Recorder. An error in a file begins with its name and line.
func Load(paths []string, progress Progress) (*profile.Recorder, error) {
	l := loader{restore.New(keptRecords).(restore.Recorder[profile.Record, profile.KernelStats, profile.Losses])}
	r, err := read(paths, progress, l)
	if err != nil {
		return nil, err
	}
	l.AddLosses(r.losses())
	for _, note := range r.describe() {
		l.AddNote(note)
	}
	return l.Finish().(*profile.Recorder), nil
}

// A loader is the visitor that fills a Recorder.
type loader struct {
	restore.Recorder[profile.Record, profile.KernelStats, profile.Losses]
}

func (l loader) span(_ *run, rec *profile.Record)             { l.AddSpan(rec) }
func (l loader) kernel(rec *profile.Record)                   { l.AddKernel(rec) }
func (l loader) inFlight(rec *profile.Record, asOf time.Time) { l.AddInFlight(rec, asOf) }
func (loader) endRun(*run)                                    {}

func (l loader) sums(_ *run, s *Sums) {
	for i := range s.Kernels {
		l.AddKernelSums(&s.Kernels[i])
	}
}
