package profile

import (
	"slices"

	"github.com/cuevent/cuevent/internal/core"
)

// A program that is given a span's record knows that the span's work has ended, and may then use its buffers
// with no other wait. The simulator must be told so, or it would report a missing wait. See core.RaceDetector.

// addRaceDetector is called with p.mu held.
func (p *Profiler) addRaceDetector(d core.RaceDetector) {
	if known := p.knownRaceDetectors(); !slices.Contains(known, d) {
		known = append(slices.Clip(known), d)
		p.raceDetectors.Store(&known)
	}
}

func (p *Profiler) knownRaceDetectors() []core.RaceDetector {
	if known := p.raceDetectors.Load(); known != nil {
		return *known
	}
	return nil
}

// noteSpansSeen tells the simulators that the program may now act on the end of any span that has run.
func (p *Profiler) noteSpansSeen() {
	for _, d := range p.knownRaceDetectors() {
		d.NoteSpansSeen()
	}
}
