package core

import (
	"github.com/cuevent/cuevent/internal/ccall"
	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/life"
)

// HotCalls are functions of a library's own Driver, bound to one context. The check for a reset, and after
// a record that for a capture, share the call's crossing. Through the table each check is a crossing of its
// own, which would double the time.
//
// Each Go call and each defer on the way adds about 1% to the cheapest of them. So an event's usual calls
// go straight to these, each from one function that spells out its steps.
type HotCalls struct {
	Query, Elapsed      ccall.Func
	Record, IsCapturing ccall.Func // for a created stream; both give its capture status
	RecordUncaptured    ccall.Func // Record, unless that status is not "none" beforehand
	Synchronize         ccall.Func // for a bell

	// Fail returns the error for a failure, or nil if the call must be made again through the table,
	// which learns whether the driver needs a current context.
	Fail func(*cuda.Symbol, ccall.Outcome) error
}

// Query answers for an open first holder that has recorded its event, outside a capture. It leaves any
// other case to otherwise.
func (e *Event) Query(otherwise func(*Event) (bool, error)) (complete bool, err error) {
	if !e.opened() || e.ev.c.hot == nil {
		return otherwise(e)
	}
	if _, entered := e.life.AddUnless(life.OneCall+oneQuery, life.ClosedBit|recordsActive|queriesFull); !entered {
		return otherwise(e)
	}
	ev, outcome := e.ev, ccall.NotMade
	if ev.History() != Stale && ev.Recording.capturedOn.Load() == nil {
		if outcome = ev.c.hot.Query.Call(ev.raw, 0); !outcome.Answered() {
			err = e.ev.c.hot.Fail(cuda.EventQuery, outcome)
		}
	}
	if word := e.life.Word.Add(life.Leave - oneQuery); word&life.ClosedBit != 0 {
		e.leftClosed(word)
	}
	if outcome.Answered() || err != nil {
		return outcome.Succeeded(), err
	}
	return otherwise(e)
}

// Elapsed asks for the time between two open timing events of one context that their holders have
// recorded. In any other case the outcome is neither an answer nor has an error.
func (e *Event) Elapsed(end *Event) (outcome ccall.Outcome, err error) {
	if !e.opened() || !end.opened() || e.ev.c != end.ev.c || e.ev.c.hot == nil || !e.life.Enter() {
		return ccall.NotMade, nil
	}
	if outcome = ccall.NotMade; end.life.Enter() {
		a, b := e.ev, end.ev
		if (a.Flags|b.Flags)&cuda.EventDisableTiming == 0 && a.History() == Recorded && b.History() == Recorded {
			if outcome = a.c.hot.Elapsed.Call(a.raw, b.raw); !outcome.Answered() {
				err = e.ev.c.hot.Fail(cuda.EventElapsedTime, outcome)
			}
		}
		if word := end.life.Word.Add(life.Leave); word&life.ClosedBit != 0 {
			end.leftClosed(word)
		}
	}
	if word := e.life.Word.Add(life.Leave); word&life.ClosedBit != 0 {
		e.leftClosed(word)
	}
	return outcome, err
}
