package race

import (
	"cmp"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/cuevent/cuevent/internal/text"
)

// An Access says who made some uses.
type Access struct {
	Site       Site
	Stream     string // as a report names it; "" for the host
	CapturedOn string // for work in a graph, the stream on which it was captured
	Context    uint64
	Replay     uint64 // for work in a graph, the number of the launch; otherwise 0

	number uint64 // in the order of the calls
}

// A Side is one of the two uses in a race.
type Side struct {
	Access
	Write bool
	Field string // as in Use
}

// Kind returns s without the fields that may differ each time that the same race is repeated.
func (s Side) Kind() Side {
	s.Context, s.Replay, s.number, s.Field = 0, 0, 0, ""
	return s
}

// Describe says on one line what raced, and which wait is missing.
func Describe(first, second Side, bytes uint64) string {
	const onStream = "with WaitStream, or WaitAsync of an event"
	var advice string
	switch {
	case second.Stream == "":
		advice = fmt.Sprintf("the host must first wait for %s, with its Wait or that of a fence or an event behind that work", first.Stream)
	case first.Replay != 0 && first.Replay == second.Replay:
		advice = fmt.Sprintf("in the capture, %s must wait for %s in between, %s", second.CapturedOn, first.CapturedOn, onStream)
	default:
		advice = fmt.Sprintf("%s must wait for %s in between, %s or a fence", second.Stream, first.Stream, onStream)
	}
	if field := cmp.Or(second.Field, first.Field); field != "" {
		advice += fmt.Sprintf("; the bytes are those of a struct's field %s, so if that is not used, give only the fields that are", field)
	}
	unit := "bytes"
	if bytes == 1 {
		unit = "byte"
	}
	return fmt.Sprintf("%s %s %d %s at %s that %s %s at %s, and nothing orders them: %s",
		second.who(), second.verb(), bytes, unit, second.Site, first.who(), first.verb(), first.Site, advice)
}

// DescribeUnchecked says on one line that a use could not be checked, and what to do about it.
func DescribeUnchecked(s Side, limits Limits) string {
	return fmt.Sprintf("%s %s bytes at %s that earlier work may still be using, but the simulator has dropped the details of that work: "+
		"look for a missing wait, or have the host wait before there are %d ranges, %d MiB or %d closed streams whose work it has not seen end",
		s.who(), s.verb(), s.Site, limits.Ranges, limits.Bytes>>20, limits.ClosedLines)
}

func (s Side) who() string {
	switch {
	case s.Stream == "":
		return "the host"
	case s.CapturedOn == "":
		return s.Stream
	case s.CapturedOn == s.Stream:
		return "a graph on " + s.Stream
	}
	return fmt.Sprintf("a graph on %s (captured on %s)", s.Stream, s.CapturedOn)
}

func (s Side) verb() string {
	if s.Write {
		return "writes"
	}
	return "reads"
}

// A Site is a line of code and its callers, since that line is often in a helper.
type Site [3]uintptr

// Caller returns the site of the call to the function that calls it.
func Caller() (s Site) {
	runtime.Callers(3, s[:])
	return s
}

// notTheProgram has the packages that are not the user's code. A site is printed only up to its first frame in one
// of them.
var notTheProgram = []string{"runtime.", "sync.", "testing.", "testing/synctest.", "github.com/cuevent/cuevent/internal/core."}

func (s Site) String() string {
	var lines []string
	frames := runtime.CallersFrames(s[:])
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		if f.File == "" || slices.ContainsFunc(notTheProgram, func(p string) bool { return strings.HasPrefix(f.Function, p) }) {
			break
		}
		lines = append(lines, fmt.Sprintf("%s:%d", text.Printable(path.Base(f.File)), f.Line))
	}
	if len(lines) < 2 {
		return strings.Join(lines, "")
	}
	return fmt.Sprintf("%s (from %s)", lines[0], strings.Join(lines[1:], ", "))
}
