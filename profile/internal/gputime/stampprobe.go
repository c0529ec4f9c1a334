package gputime

import (
	"cmp"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/core"
	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/stamp"
)

// A stampProbe's marks are readings of the clock that stamps use, which a kernel makes.
type stampProbe struct {
	c    *core.ContextState
	ring *ring
	word [1]uint64
	// Reading stamps makes no call, and so would never meet a fault. Querying this event does.
	canary atomic.Uintptr
}

func (p *stampProbe) open(stream uintptr) error {
	if p.canary.Load() != 0 {
		return nil
	}
	event, err := p.c.CreatePrivateEvent(cuda.EventDisableTiming)
	if err != nil {
		return err
	}
	_, err = p.c.Calls.EventRecord(event, stream)
	p.canary.Store(event)
	return err
}

func (p *stampProbe) queue(stream uintptr, _ [2]mark) error {
	p.ring.words.Store(stamp.NowWord, 0)
	return p.c.Calls.LaunchKernel(stream, p.ring.nowKernel, p.ring.words.Device+8*stamp.NowWord)
}

func (p *stampProbe) reached() (mark, error) {
	if !p.ring.words.Load(stamp.NowWord, p.word[:]) {
		return 0, p.c.Calls.Fault()
	}
	return mark(p.word[0]), nil
}

func (*stampProbe) between(from, to mark) (time.Duration, bool, error) {
	return stamp.Time(to).Sub(stamp.Time(from)), true, nil
}

// check returns the error of a fault or a reset, which is final, or else that of the query. It never stalls.
func (p *stampProbe) check() (final bool, err error) {
	if event := p.canary.Load(); event != 0 {
		_, err = p.c.Calls.EventQuery(event)
	}
	known := p.c.Calls.Fault()
	if p.c.Calls.WasReset() || errors.Is(known, driver.ErrDeviceFault) {
		return true, known
	}
	return false, cmp.Or(err, known)
}

func (p *stampProbe) close() error {
	if event := p.canary.Load(); event != 0 {
		return p.c.DestroyPrivateEvent(event)
	}
	return nil
}
