// Package stack records where a call came from.
package stack

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
)

// depth is the most frames that are kept.
const depth = 64

// A Trace is program counters, innermost first.
type Trace []uintptr

// Here returns the stack of its caller, without the innermost skip frames.
func Here(skip int) Trace {
	var pcs [depth]uintptr
	return slices.Clone(pcs[:runtime.Callers(skip+2, pcs[:])])
}

// Caller is Here for one frame alone, which is much cheaper.
func Caller(skip int) Trace {
	pcs := make(Trace, 1)
	return pcs[:runtime.Callers(skip+2, pcs)]
}

// places has what Where has returned for each program counter, so the program's size bounds it. Few places start many spans.
var places sync.Map

// Where returns the function, file and line of t's innermost frame, or "" if it has none.
func (t Trace) Where() string {
	if len(t) == 0 {
		return ""
	}
	if place, found := places.Load(t[0]); found {
		return place.(string)
	}
	frame, _ := runtime.CallersFrames(t[:1]).Next()
	if frame.File == "" {
		return ""
	}
	place := fmt.Sprintf("%s (%s:%d)", frame.Function, frame.File, frame.Line)
	places.Store(t[0], place)
	return place
}

// FormatError prints err as fmt would, and for %+v then prints t.
func (t Trace) FormatError(f fmt.State, verb rune, err error) {
	if verb != 'v' || !f.Flag('+') {
		_, _ = fmt.Fprintf(f, fmt.FormatString(f, verb), err.Error())
		return
	}
	_, _ = fmt.Fprint(f, err.Error())
	for frames, more := runtime.CallersFrames(t), len(t) > 0; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		_, _ = fmt.Fprintf(f, "\n%s\n\t%s:%d", frame.Function, frame.File, frame.Line)
	}
}
