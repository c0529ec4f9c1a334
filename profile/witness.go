package profile

import (
	"slices"

	"github.com/cuevent/cuevent/internal/core"
)

// addWitness is called with p.mu held.
func (p *Profiler) addWitness(w core.Witness) {
	if known := p.knownWitnesses(); !slices.Contains(known, w) {
		known = append(slices.Clip(known), w)
		p.witnesses.Store(&known)
	}
}

func (p *Profiler) knownWitnesses() []core.Witness {
	if known := p.witnesses.Load(); known != nil {
		return *known
	}
	return nil
}

// revealSpans tells the simulators that the program may now act on the end of any span that has run.
func (p *Profiler) revealSpans() {
	for _, w := range p.knownWitnesses() {
		w.RevealSpans()
	}
}
