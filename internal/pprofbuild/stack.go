package pprofbuild

import (
	"cmp"
	"encoding/binary"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/cuevent/cuevent/internal/text"
)

// maxDepth is the most spans in one stack.
const maxDepth = 64

// A function is a Go function, or with no file the name of a span or a kernel. A kernel's may be short for wholeName.
type function struct{ name, wholeName, file string }

// A place is a line of a function.
type place struct {
	function
	line int
}

// A stack is the name of a span or a kernel under the stack of its outer span. Spans with equal stacks share one.
type stack struct {
	stackKey
	depth   int     // how many spans it has
	callers []place // the Go stack that started the innermost span, outermost first
}

type stackKey struct {
	outer           *stack // nil for an outermost span
	name, wholeName string
	origin          // of a span, if callers are wanted
}

// An origin has the Stack of a record, packed, and its From.
type origin struct{ pcs, from string }

// A stackTable has the stacks so far.
type stackTable struct {
	withCallers bool
	stacks      map[stackKey]*stack
	callers     map[origin][]place
	shortened   int // counts the spans that were nested beyond maxDepth
}

// findOrAdd returns the stack of s, whose outer span must have its own already. Beyond
// maxDepth, s takes the place of that span.
func (t *stackTable) findOrAdd(s *span) *stack {
	key := stackKey{name: s.Name}
	if s.outer != nil {
		key.outer = s.outer.stack
		if key.outer.depth == maxDepth {
			key.outer = key.outer.outer
			t.shortened++
		}
	}
	if t.withCallers {
		key.origin = origin{pack(s.Stack), s.From}
	}
	if key.origin != (origin{}) && t.callers[key.origin] == nil {
		t.callers[key.origin] = placesOf(s.Stack, s.From)
	}
	return t.findOrAddKey(key)
}

// findOrAddKernel returns the stack of kernel k. If its span is not among the records, a frame at the root stands in for that.
func (t *stackTable) findOrAddKernel(k *span) *stack {
	key := stackKey{name: k.Name, wholeName: wholeName(k)}
	if k.outer != nil {
		key.outer = k.outer.stack
	} else {
		key.outer = t.findOrAddKey(stackKey{name: cmp.Or(k.ParentName, noSpan)})
	}
	return t.findOrAddKey(key)
}

func (t *stackTable) findOrAddKey(key stackKey) *stack {
	if found := t.stacks[key]; found != nil {
		return found
	}
	added := &stack{stackKey: key, depth: 1, callers: t.callers[key.origin]}
	if key.outer != nil {
		added.depth += key.outer.depth
	}
	t.stacks[key] = added
	return added
}

func pack(pcs []uintptr) string {
	var packed []byte
	for _, pc := range pcs {
		packed = binary.AppendUvarint(packed, uint64(pc))
	}
	return string(packed)
}

// placesOf returns the frames of a Go stack, outermost first. If there is none, it returns the one of from, such as "main.serve (/src/main.go:42)".
func placesOf(pcs []uintptr, from string) (places []place) {
	if len(pcs) == 0 {
		name, file, _ := strings.Cut(text.Printable(from), " (")
		colon := max(strings.LastIndexByte(file, ':'), 0)
		line, _ := strconv.Atoi(strings.Trim(file[colon:], ":)"))
		return []place{{function{name: name, file: file[:colon]}, line}}
	}
	for frames, more := runtime.CallersFrames(pcs), true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		if f.Function != "" && f.Function != "runtime.goexit" {
			places = append(places, place{function{name: f.Function, file: f.File}, f.Line})
		}
	}
	slices.Reverse(places)
	return places
}

// ownPlaces returns what s adds to its outer stack, innermost first: its name, and the Go functions that
// were entered between the start of the outer span and its own.
func (s *stack) ownPlaces() []place {
	shared := 0
	if s.outer != nil {
		for shared < min(len(s.callers), len(s.outer.callers)) && s.callers[shared].function == s.outer.callers[shared].function {
			shared++
		}
	}
	own := function{name: text.Name(s.name), wholeName: text.Printable(s.wholeName)}
	places := slices.Concat(s.callers[shared:], []place{{function: own}})
	slices.Reverse(places)
	return places
}
